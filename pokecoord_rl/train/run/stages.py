"""A training run from start to finish: the base model, the warm start, then GRPO."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from transformers import logging

from pokecoord_rl.base.gpus import Shares
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.game.prompts.full.asking import rules_text
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.inference.checkpoints import CARD, base_of
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.inference.vllm.process import VllmProcess
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.sim.worker import available_cores
from pokecoord_rl.train.nano import nano
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.callback import RunCallback, write_card
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Recipe, WarmStart
from pokecoord_rl.train.run.warm_start import UNFINISHED, WARM_START, warm_up
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.launch import check_processes, restore_threads, unsharded
from pokecoord_rl.train.trainer.sources import PUBLISHED, InProcess, OnServers, Play, Source
from pokecoord_rl.train.trainer.step_bar import StepBar


def _load(name: str, recipe: Recipe) -> tuple[Any, Any]:
    return load_model(name, torch.bfloat16 if recipe.bf16 else torch.float32, trainable=True)


def starting_point(recipe: Recipe, folder: RunFolder) -> str | None:
    """Builds what is not there yet. The model that GRPO starts from, or None if the run was asked to stop."""
    start, state = recipe.model, PartialState()
    if start == NANO:
        start = str(folder.path / "base")
        with state.main_process_first(), unsharded():
            if state.is_main_process and not (Path(start) / CARD).exists():
                nano.build(Path(start), recipe.nano.layers, recipe.nano.width, recipe.seed, recipe.style.hints)
                write_card(Path(start), recipe, None)
    if recipe.warm_start is None:
        return start
    out = folder.path / WARM_START
    return str(out) if (out / CARD).exists() or _warm_start(start, recipe, recipe.warm_start, folder) else None


def _warm_start(start: str, recipe: Recipe, settings: WarmStart, folder: RunFolder) -> bool:
    out = folder.path / WARM_START
    state, records = PartialState(), Path(settings.records or out.with_name("teacher"))
    if state.is_main_process and settings.teacher:
        rules = recipe.model_dump(include={"sight", "announce", "teams", "seed", "style", "talk"})
        study = Study(team=settings.teacher, modes=[recipe.mode], battles=settings.battles, stream="teacher", **rules)
        with unsharded():
            run_study(study, records)
    state.wait_for_everyone()
    model, tokenizer = _load(start, recipe)
    base = None if settings.all_weights else model.name_or_path
    student = model if settings.all_weights else with_adapter(model, recipe)
    finished, state = warm_up(student, tokenizer, recipe, settings, records, folder), PartialState()
    if finished and state.is_main_process:
        write_card(out, recipe, base)
        shutil.rmtree(out / UNFINISHED)
    state.wait_for_everyone()
    return finished


def join_ranks(recipe: Recipe) -> bool:
    """Returns whether this is the first."""
    if not torch.cuda.is_available():
        os.environ.setdefault("DS_ACCELERATOR", "cpu")  # or DeepSpeed warns as it is imported, even if it is not used
    logging.get_logger("transformers.trainer_utils").setLevel("ERROR")  # it warns whenever it aligns a padding token
    arguments = grpo_config(recipe)
    check_processes(arguments.world_size)
    if arguments.world_size == 1 and arguments.use_cpu:
        restore_threads(available_cores())
    return arguments.process_index == 0


def load_players(collector: RolloutCollector) -> None:
    """After `join_ranks`, when each rank has chosen its GPU."""
    with unsharded():
        collector.load_players()


@contextmanager
def _servers(recipe: Recipe, cards: Shares, log: Path) -> Iterator[list[VllmServer]]:
    """The recipe's, or one that the first rank starts, or none."""
    settings, adapters = recipe.vllm, Path(recipe.output_dir) / PUBLISHED
    if not settings.starts_own:
        yield [VllmServer(url, settings.concurrency, adapters) for url in settings.servers]
        return
    with ExitStack() as stack:
        own = None
        if PartialState().is_main_process:
            flags = recipe.vllm_flags() + ["--gpu-memory-utilization", str(settings.shared_card)] * cards.shared
            print(f"Starting vLLM. Its log is {log}.", file=sys.stderr)
            own = stack.enter_context(VllmProcess(base_of(recipe.model) or recipe.model, flags, cards.sampling, log))
        url, key = broadcast_object_list([own.url, own.key] if own else ["", ""])
        yield [VllmServer(url, settings.concurrency, adapters, key, lambda: own.failure if own else None)]


@contextmanager
def new_trainer(recipe: Recipe, start: str, play: Play, cards: Shares, server_log: Path) -> Iterator[RowTrainer]:
    arguments = grpo_config(recipe)  # anew, since a warm start's trainer replaces Accelerate's state
    torch.cuda.empty_cache()
    # The server comes first: it measures a card's free memory as it starts.
    with _servers(recipe, cards, server_log) as servers:
        model, tokenizer = _load(start, recipe)
        source: Source = InProcess(play)
        if servers:
            probe = rules_text(TeamRules(), "none")
            source = OnServers(play, recipe, model, tokenizer, servers, probe, arguments.process_index == 0)
        with closing(source):
            yield RowTrainer(with_adapter(model, recipe), tokenizer, arguments, recipe, source)


def train(recipe: Recipe, collector: RolloutCollector, cards: Shares, on_progress: Callable[[], None]) -> None:
    """Runs on every rank, and resumes if it can. `on_progress` is called on the first, whenever the folder grows."""
    folder, first_rank = RunFolder(recipe.output_dir), join_ranks(recipe)
    load_players(collector)
    with ExitStack() as stack:
        if first_rank:
            stack.enter_context(folder.claimed(recipe))
        PartialState().wait_for_everyone()
        stack.callback(
            signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, lambda *_: folder.stop_file.touch())
        )
        if (start := starting_point(recipe, folder)) is None:
            return
        trainer = stack.enter_context(new_trainer(recipe, start, collector.play, cards, folder.path / "vllm.log"))
        stack.enter_context(StepBar(trainer, "GRPO"))
        trainer.add_callback(RunCallback(trainer, recipe, folder, on_progress))
        trainer.train(resume_from_checkpoint=str(folder.checkpoint(step)) if (step := folder.last_step) else None)
