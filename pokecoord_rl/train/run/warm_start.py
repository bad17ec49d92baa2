"""Supervised training on recorded battles, a bot's or a larger model's, in the recipe's own wording."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.inference.local.loading import load_tokenizer
from pokecoord_rl.players.card import write_card
from pokecoord_rl.rl.rows import Row, build_rows
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.nano.muon import Muon
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.lessons import BATTLES_MEASURED, lessons, require_room
from pokecoord_rl.train.run.recipe import Recipe, WarmStart
from pokecoord_rl.train.trainer.adapter import load_trainable, with_adapter
from pokecoord_rl.train.trainer.launch import unsharded
from pokecoord_rl.train.trainer.packing.forward import Batch, backbone_of, collate, merging_for, score
from pokecoord_rl.train.trainer.saving import Saving
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.step_bar import StepBar

WARM_START = "warm-start"
UNFINISHED = "unfinished"
"""The folder of the checkpoints, inside the warm start's."""
_COMPLETE = "complete"


class _Trainer(Saving, SFTTrainer):
    def compute_loss(self, model: Any, inputs: Batch, *_: Any, **__: Any) -> torch.Tensor:
        return -score(model, backbone_of(self.model), inputs)[0].mean()


class _Resumable(TrainerCallback):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._folder.require_in_place()
        if state.global_step < state.max_steps and gather_object([self._folder.stop_file.exists()])[0]:
            control.should_save = control.should_training_stop = True

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        if state.is_world_process_zero:
            latest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            (latest / _COMPLETE).touch()
            for older in set(latest.parent.glob("checkpoint-*")) - {latest}:
                (older / _COMPLETE).unlink(missing_ok=True)
                shutil.rmtree(older)


def _teacher_study(teacher: str, battles: int, game: GameSettings, teams: Path | None) -> Study:
    rules = game.model_dump(include={"sight", "announce", "seed", "style", "talk"})
    return Study(team=teacher, modes=[game.mode], battles=battles, stream="teacher", teams=teams, **rules)


def _is_a_model(teacher: str | None) -> bool:
    return teacher is not None and not teacher.strip().startswith(("bot:", "py:"))


def check_teacher(recipe: Recipe) -> None:
    """Before a run begins, while its max_tokens can still be changed. A model's replies are known only later."""
    settings, game = recipe.warm_start, recipe.game
    if not settings or _is_a_model(settings.teacher) or RunFolder(recipe.trainer.output_dir).is_begun:
        return
    tokenizer = build_tokenizer(game.style.hints) if recipe.model == NANO else load_tokenizer(recipe.model)
    with tempfile.TemporaryDirectory() as scratch:
        if settings.teacher:
            teams, battles = Path(game.teams) if game.teams else None, min(settings.battles, BATTLES_MEASURED)
            run_study(_teacher_study(settings.teacher, battles, game, teams), scratch, progress=False)
        require_room(read_episodes(settings.records or scratch), game, Chat(tokenizer, game.sampling.thinking))


def warm_start(
    start: str, settings: WarmStart, game: GameSettings, training: TrainerSettings, folder: RunFolder
) -> str | None:
    """The folder of the taught model, or None if the run was asked to stop."""
    out = folder.path / WARM_START
    if (out / CARD).exists():
        return str(out)
    state, records = PartialState(), Path(settings.records or out.with_name("teacher"))
    if state.is_main_process and settings.teacher:
        with unsharded():
            run_study(
                _teacher_study(settings.teacher, settings.battles, game, folder.training_teams(game.teams)), records
            )
    state.wait_for_everyone()
    if _is_a_model(settings.teacher) and not (out / UNFINISHED).exists():
        advice = f" In a new output_dir, `warm_start: {{records: {records}}}` learns from the same battles."
        require_room(read_episodes(records), game, Chat(load_tokenizer(start), game.sampling.thinking), advice)
    model, tokenizer = load_trainable(start, training.bf16)
    base = None if settings.all_weights else model.name_or_path
    one_adapter = training.model_copy(update={"adapters": "shared"})  # both seats go on from it
    student = model if settings.all_weights else with_adapter(model, one_adapter)
    finished, state = _teach(student, tokenizer, records, settings, game, training, folder), PartialState()
    if finished and state.is_main_process:
        write_card(out, game.card, base)
        shutil.rmtree(out / UNFINISHED)
    state.wait_for_everyone()
    return str(out) if finished else None


def _teach(
    model: Any,
    tokenizer: Any,
    records: Path,
    settings: WarmStart,
    game: GameSettings,
    training: TrainerSettings,
    folder: RunFolder,
) -> bool:
    """Goes on from its last checkpoint, if it has one. False if it was asked to stop before the end."""
    out = folder.path / WARM_START
    chat, merging = Chat(tokenizer, game.sampling.thinking), merging_for(model.config, training.batch_tokens)
    if settings.replies_per_call == 1 and not settings.requests_per_message:
        # A row is then one conversation, so that `rows_per_step` of them fit in memory.
        merging = merging._replace(width=None)
    styles = [manner.style for place, manner in game.manners.items() if place != "opponent"]
    with Worker() as worker:
        chosen = (episode for episode in read_episodes(records) if episode.result == 1 or not settings.only_wins)
        by_battle = (build_rows(lessons(worker, episode, styles, settings, chat), merging) for episode in chosen)
        rows = [vars(row) for own in by_battle for row in own]
    if not rows:
        raise PokecoordError(f"{records} holds no valid reply to learn from.")
    steps = settings.epochs * len(rows) / settings.rows_per_step / PartialState().num_processes
    arguments = SFTConfig(
        output_dir=str(out / UNFINISHED),
        seed=training.seed,
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=settings.rows_per_step,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="warmup_stable_decay",
        lr_scheduler_kwargs={"num_decay_steps": int(steps // 2), "decay_type": "linear"},
        warmup_steps=0.01,
        bf16=training.bf16,
        use_cpu=not torch.cuda.is_available(),
        activation_checkpointing=training.gradient_checkpointing,
        ddp_find_unused_parameters=False,
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        train_sampling_strategy="group_by_length",
        save_steps=0.2,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    trainer = _Trainer(
        model,
        arguments,
        data_collator=lambda examples: collate([Row(*(example[key] for key in rows[0])) for example in examples]),
        train_dataset=Dataset.from_list([row | {"length": len(row["ids"])} for row in rows]),
        processing_class=tokenizer,
        optimizers=(Muon(model, settings.learning_rate) if settings.all_weights else None, None),
    )
    trainer.add_callback(_Resumable(folder))
    saved = gather_object([[str(mark.parent) for mark in (out / UNFINISHED).glob(f"*/{_COMPLETE}")]])[0]
    with StepBar(trainer, "warm start"):
        trainer.train(resume_from_checkpoint=saved[0] if saved else None)
    if trainer.state.global_step < trainer.state.max_steps:
        return False
    trainer.save_model(str(out))
    return True
