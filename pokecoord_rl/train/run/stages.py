"""A training run from start to finish: the base model, the warm start, then GRPO."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from transformers import logging

from pokecoord_rl.base.gpus import Shares
from pokecoord_rl.base.seeds import derive
from pokecoord_rl.game.prompts.full.asking import rules_text
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.inference.vllm.process import VllmProcess
from pokecoord_rl.players.card import write_card
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.processes import playing
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.sim.worker import available_cores
from pokecoord_rl.train.nano import nano
from pokecoord_rl.train.nano.settings import NANO, Nano
from pokecoord_rl.train.run.callback import RunCallback
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.train.run.reevaluation import measure_again
from pokecoord_rl.train.run.serving import serving
from pokecoord_rl.train.run.warm_start import check_teacher, warm_start
from pokecoord_rl.train.trainer.adapter import load_trainable, with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.launch import check_processes, restore_threads, unsharded
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import (
    PUBLISHED,
    Checkpoint,
    InProcess,
    OnServers,
    PickEarlier,
    Play,
    Source,
    none_earlier,
)
from pokecoord_rl.train.trainer.step_bar import StepBar
from pokecoord_rl.types.rules import TeamRules


def train(recipe: Recipe, collector: RolloutCollector, cards: Shares, on_progress: Callable[[], None]) -> None:
    """Runs on every rank, and resumes if it can. `on_progress` is called on the first, whenever the folder grows."""
    game, training, folder = recipe.game, recipe.trainer, RunFolder(recipe.trainer.output_dir)
    first_rank = join_ranks(training)
    check_teacher(recipe)
    load_players(collector)
    with _held(folder, recipe, first_rank):
        base = base_model(recipe.model, recipe.nano, game, folder)
        start = warm_start(base, recipe.warm_start, game, training, folder) if recipe.warm_start else base
        if start is None:
            return
        pick_earlier = partial(earlier_checkpoint, folder, training) if game.meets_earlier else none_earlier
        with (
            vllm_servers(recipe.model, game, training, cards, folder.path / "vllm.log") as servers,
            playing(collector, servers) as play,
            new_trainer(start, training, play, servers, pick_earlier) as trainer,
            StepBar(trainer, "GRPO"),
        ):
            keep = recipe.groups.keep_episodes_mb
            trainer.add_callback(RunCallback(trainer, folder, game, recipe.evaluation, keep, on_progress))
            step = folder.last_step
            trainer.train(resume_from_checkpoint=str(folder.checkpoint(step)) if step else None)


def earlier_checkpoint(folder: RunFolder, settings: TrainerSettings, now: int, first: int) -> Checkpoint | None:
    """One for a whole batch, so that the sampler's batches stay full. The first rank picks, for all.

    A checkpoint that was saved only because the run was stopped is passed over, so that stopping changes nothing.
    """
    steps = [step for step in folder.steps() if step <= now and step % settings.save_steps == 0]
    (step,) = broadcast_object_list([steps[derive("earlier", settings.seed, first) % len(steps)] if steps else None])
    return None if step is None else Checkpoint(step, folder.checkpoint(step))


def join_ranks(settings: TrainerSettings) -> bool:
    """Returns whether this is the first."""
    if not torch.cuda.is_available():
        os.environ.setdefault("DS_ACCELERATOR", "cpu")  # or DeepSpeed warns as it is imported, even if it is not used
    logging.get_logger("transformers.trainer_utils").setLevel("ERROR")  # it warns whenever it aligns a padding token
    arguments = grpo_config(settings)
    check_processes(arguments.world_size)
    if arguments.world_size == 1 and arguments.use_cpu:
        restore_threads(available_cores())
    return arguments.process_index == 0


def load_players(collector: RolloutCollector) -> None:
    """After `join_ranks`, when each rank has chosen its GPU."""
    with unsharded():
        collector.load_players()


@contextmanager
def _held(folder: RunFolder, recipe: Recipe, first_rank: bool) -> Iterator[None]:
    """The first rank claims the folder, and SIGUSR1 to any rank asks the run to save and leave."""
    with folder.claimed(recipe) if first_rank else nullcontext():
        if first_rank:
            measure_again(folder, recipe.game, recipe.evaluation)
        PartialState().wait_for_everyone()
        earlier = signal.signal(signal.SIGUSR1, lambda *_: folder.stop_file.touch())
        try:
            yield
        finally:
            signal.signal(signal.SIGUSR1, earlier)


def base_model(model: str, shape: Nano, game: GameSettings, folder: RunFolder) -> str:
    """nano is built in the run's folder, if it is not there yet."""
    if model != NANO:
        return model
    out, state = folder.path / "base", PartialState()
    with state.main_process_first(), unsharded():
        if state.is_main_process and not (out / CARD).exists():
            nano.build(out, shape.layers, shape.width, game.seed, game.style.hints)
            write_card(out, game.card, None)
    return str(out)


@contextmanager
def vllm_servers(
    model: str, game: GameSettings, training: TrainerSettings, cards: Shares, log: Path
) -> Iterator[list[VllmServer]]:
    """The recipe's, or one that the first rank starts, or none. Before the trainer: a server measures free memory."""
    settings, adapters = training.vllm, Path(training.output_dir) / PUBLISHED
    torch.cuda.empty_cache()
    if not settings.starts_own:
        yield [VllmServer(url, settings.concurrency, adapters) for url in settings.servers]
        return
    with ExitStack() as stack:
        own = None
        if PartialState().is_main_process:
            base, flags = serving(model, game, training, cards.shared)
            print(f"Starting vLLM. Its log is {log}.", file=sys.stderr)
            own = stack.enter_context(VllmProcess(base, flags, cards.sampling, log))
        url, key = broadcast_object_list([own.url, own.key] if own else ["", ""])
        yield [VllmServer(url, settings.concurrency, adapters, key, lambda: own.failure if own else None)]


@contextmanager
def new_trainer(
    start: str,
    settings: TrainerSettings,
    play: Play,
    servers: list[VllmServer],
    pick_earlier: PickEarlier = none_earlier,
) -> Iterator[RowTrainer]:
    arguments = grpo_config(settings)  # anew, since a warm start's trainer replaces Accelerate's state
    model, tokenizer = load_trainable(start, settings.bf16)
    source: Source = InProcess(play, pick_earlier)
    if servers:
        probe = rules_text(TeamRules(), "none")
        source = OnServers(play, settings, model, tokenizer, servers, probe, arguments.process_index == 0, pick_earlier)
    with closing(source):
        yield RowTrainer(with_adapter(model, settings), tokenizer, arguments, settings, source)
