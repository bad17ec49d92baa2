"""What happens around the steps: logging, marking checkpoints complete, evaluating them, and stopping on request."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback

from pokecoord_rl.evaluate.own_metrics import metric_name
from pokecoord_rl.evaluate.study.run import merge_shards, run_study
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.players.card import write_card
from pokecoord_rl.rl.figures import figures as play_figures
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Evaluation
from pokecoord_rl.train.run.reevaluation import as_player, checkpoint_studies, unfinished
from pokecoord_rl.train.trainer.grpo import RowTrainer
from pokecoord_rl.train.trainer.launch import unsharded
from pokecoord_rl.types import Prompt, Reply

_FROM_TRL = ("loss", "grad_norm", "learning_rate", "entropy", "kl", "clip_ratio/region_mean")
_RUNNING_TOTALS = ("model_tokens", "call_tokens")


@dataclass
class _Checkpointed:
    """The weights in memory, which are those of the checkpoint that a study names."""

    model: Model
    identity = None

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await self.model.complete(prompt, sampling, seed)


class RunCallback(TrainerCallback):
    def __init__(
        self,
        trainer: RowTrainer,
        folder: RunFolder,
        game: GameSettings,
        evaluation: Evaluation,
        keep_episodes_mb: float,
        on_progress: Callable[[], None],
    ) -> None:
        self._trainer, self._folder, self._game, self._evaluation = trainer, folder, game, evaluation
        self._episode_bytes, self._on_progress = 1e6 * keep_episodes_mb, on_progress
        self._first_rank = trainer.is_world_process_zero()
        last = (folder.metrics() or [{}])[-1]
        self._totals = {key: last.get(key, 0) for key in _RUNNING_TOTALS}
        self._evaluation_seconds = 0.0
        self._stopping = False

    def _agreed(self, value: Any) -> Any:
        """The first rank's value: on a network file system the others may see the folder late."""
        return gather_object([value])[0]

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.save_steps = args.save_steps  # a resumed state holds the old value
        if not self._agreed(self._folder.steps()):
            self._trainer.save_model(str(self._folder.checkpoint(0)))
        self.on_save(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._first_rank:
            self._on_progress()  # another process may have added evaluations

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._folder.require_in_place()
        between_batches = state.global_step % self._trainer.settings.steps_per_batch == 0
        if between_batches and state.global_step < state.max_steps and self._agreed(self._folder.stop_file.exists()):
            self._stopping = control.should_save = control.should_training_stop = True

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if not self._first_rank or "loss" not in logs:
            return
        experiences, step = self._trainer.step_experiences, {"step": state.global_step}
        figures = self._trainer.step_figures | play_figures(experiences, map(metric_name, self._game.metrics))
        self._folder.append("draws.jsonl", step | {"draws": sorted(n for each in experiences for n in each.draws)})
        groups = (group for each in experiences for group in each.episodes)
        self._folder.episodes.add(state.global_step, groups, self._episode_bytes)
        self._totals = {key: total + figures[key] for key, total in self._totals.items()}
        figures |= {key: logs.get(key) for key in _FROM_TRL} | {"time/evaluate": self._evaluation_seconds}
        if figures["sampler_gap"] is None:  # no token was trained on, and TRL calls the mean of nothing 0
            figures |= dict.fromkeys(("entropy", "kl", "clip_ratio/region_mean"))
        self._folder.append("metrics.jsonl", step | figures | self._totals)
        self._evaluation_seconds = 0
        self._on_progress()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer, step = self._trainer, state.global_step
        trainer.accelerator.wait_for_everyone()
        if self._first_rank:
            write_card(self._folder.checkpoint(step), self._game.card, trainer.model.name_or_path)
        if self._evaluation.inline and not self._stopping:
            started = time.perf_counter()
            self._evaluate(step)
            self._evaluation_seconds += time.perf_counter() - started

    def _evaluate(self, step: int) -> None:
        trainer = self._trainer
        shard = (trainer.rank, trainer.ranks) if trainer.ranks > 1 else None
        studies = checkpoint_studies(self._folder, self._game, self._evaluation, step)
        for out in self._agreed(unfinished(studies)):
            self._folder.require_in_place()
            study = studies[out]
            with trainer.source.policy(trainer) as model, unsharded():
                models, held_out = {as_player(self._folder, step): _Checkpointed(model)}, self._folder.held_out
                run_study(study, out, models=models, shard=shard, progress=self._first_rank, held_out=held_out)
            trainer.accelerator.wait_for_everyone()
            self._folder.require_in_place()
            if self._first_rank:
                if shard:
                    merge_shards(out)
                self._on_progress()
