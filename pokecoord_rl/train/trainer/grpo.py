"""TRL's GRPOTrainer, fed with rows of token ids. It keeps TRL's loss, optimiser, logging and checkpoints."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer
from trl.models import unwrap_model_for_generation

from pokecoord_rl.inference.checkpoints import seats_of
from pokecoord_rl.inference.grammar import ANY_TEXT
from pokecoord_rl.inference.local.model import LocalModel
from pokecoord_rl.inference.local.other_weights import adapter_weights
from pokecoord_rl.inference.masks import masks_of
from pokecoord_rl.inference.model import Model, as_one
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.rows import Row, Sample, bucket, build_rows
from pokecoord_rl.train.trainer.adapter import (
    answering,
    complete_references,
    load_seats,
    reference_adapters,
    trained_adapters,
)
from pokecoord_rl.train.trainer.agreement import gap_and_count, require_agreement, rounding, without_noise
from pokecoord_rl.train.trainer.packing.forward import Batch, backbone_of, collate, merging_for, score
from pokecoord_rl.train.trainer.saving import Saving
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import Played, Source

_SHARED_KEYS = {"output_dir", "seed", "max_steps", "learning_rate", "lr_scheduler_type", "warmup_steps", "bf16"}
_SHARED_KEYS |= {"max_grad_norm", "beta", "epsilon", "epsilon_high", "save_steps"}
_FILLER = Row([0, 0], [0, 1], [2, 2], [0, 1], [0, 0], [0, 0], [0, 0])


def grpo_config(settings: TrainerSettings) -> GRPOConfig:
    return GRPOConfig(
        **settings.model_dump(include=_SHARED_KEYS),
        # Below the clip's upper end, delta would also hold back tokens with a positive advantage.
        delta=settings.delta and max(settings.delta, 1 + (settings.epsilon_high or settings.epsilon)),
        disable_dropout=True,
        activation_checkpointing=settings.gradient_checkpointing,
        temperature=settings.sampling.temperature,
        loss_type="dapo",  # the mean over all ranks' sampled tokens, however they are split into rows
        # TRL's data loader only counts the steps; a step's draws follow from its number.
        num_generations=2,
        per_device_train_batch_size=2,
        ignore_data_skip=True,
        use_cpu=not torch.cuda.is_available(),
        ddp_find_unused_parameters=False,
        ddp_timeout=6 * 3600,  # a rank waits for the others' slowest battle
        logging_steps=1,
        disable_tqdm=True,
        report_to="none",
    )


class RowTrainer(Saving, GRPOTrainer):
    def __init__(
        self, model: Any, tokenizer: Any, arguments: GRPOConfig, settings: TrainerSettings, source: Source
    ) -> None:
        # Exactly one epoch, so that a finished run which is resumed takes no further step.
        steps = Dataset.from_dict({"prompt": [""] * settings.max_steps * arguments.world_size})
        super().__init__(model, _no_reward, arguments, steps, processing_class=tokenizer)
        complete_references(model)
        without_noise(model)
        self.settings, self.source = settings, source
        self.largest_gap = rounding(settings, self.accelerator.mixed_precision != "no")
        self.rank, self.ranks = arguments.process_index, arguments.world_size
        self.step_figures: dict[str, float | None] = {}
        self.step_experiences: list[Experience] = []
        """Of all ranks in the last step, without their samples."""
        self._played: Played
        self._batch: Batch
        self._scored: torch.Tensor
        self._masks = masks_of(tokenizer) if settings.sampling.constrained else None
        self._filler = _FILLER
        if self._masks:
            self._filler = replace(_FILLER, targets=[self._masks.end] * 2, lengths=[1, 1], grammars=[ANY_TEXT] * 2)

    @property
    def step(self) -> int:
        return self.state.global_step

    @contextmanager
    def local_model(self) -> Iterator[LocalModel]:
        # Under ZeRO-3 this gathers the weights once, so that ranks that finish apart wait on no collective.
        options = {"gradient_checkpointing_kwargs": self.args.gradient_checkpointing_kwargs}
        with unwrap_model_for_generation(self.model_wrapped, self.accelerator, **options) as model:
            local = LocalModel(model.eval(), self.processing_class)
            yield local
            local.sampler.release()
            model.train()
        torch.cuda.empty_cache()

    def seated(self, local: LocalModel) -> Model:
        _, *others = trained_adapters(self.model)
        return as_one([local, *(local.with_weights(adapter_weights(self.model, name)) for name in others)])

    def save_adapters(self, folder: Path) -> None:
        self.write_adapters(folder)
        self.accelerator.wait_for_everyone()

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        if seats_of(resume_from_checkpoint):
            load_seats(self.model, resume_from_checkpoint)
        else:
            super()._load_from_checkpoint(resume_from_checkpoint, model)

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        step, size, started = self.step, self.settings.steps_per_batch, time.perf_counter()
        within = step % size
        if within == 0:
            self._played = self.source.batch(self, range(step, step + size))
        played, experience = time.perf_counter(), self._played.steps[within]
        loss = self.learn(model, experience.samples, experience.spare, fresh=self._played.sampled_at == step)
        self.step_experiences = gather_object([replace(experience, samples=[], spare=[])])
        self.step_figures |= {
            "model_tokens": sum(gather_object([0 if within else self._played.tokens_run])),
            "staleness": step - self._played.sampled_at,
            "time/play": played - started,
            "time/train": time.perf_counter() - played,
        }
        return loss

    def learn(
        self, model: Any, samples: Sequence[Sample], spare: Sequence[Sample] = (), fresh: bool = False
    ) -> torch.Tensor:
        """Accumulates one step's gradient. Ranks make equally many passes, with weightless filler if need be.

        `fresh` samples are of the present weights, and must be scored as they were sampled. A rank with no sample
        fills its pass with `spare`, so that even a step with nothing to learn compares the two.
        """
        buckets = self._buckets(samples)
        sizes = gather_object([(len(buckets), sum(len(sample.tokens.completion) for sample in samples))])
        passes, tokens = max(1, *(count for count, _ in sizes)), sum(count for _, count in sizes)
        compared = buckets or self._buckets(spare)
        total, gaps, gap = torch.zeros((), device=self.args.device), torch.zeros(2, device=self.args.device), 0.0
        model.train()
        for n in range(passes):
            last, real = n == passes - 1, n < len(buckets)
            self.accelerator.gradient_state._set_sync_gradients(last)
            place, rows = compared[n] if n < len(compared) else (0, [self._filler])
            inputs = self._loss_inputs(rows, real, tokens, place)
            with (
                nullcontext() if last or self.is_deepspeed_enabled else self.accelerator.no_sync(model),
                answering(self.model, trained_adapters(self.model), place),
            ):
                loss = self._compute_loss(model, inputs)
                if n < len(compared):
                    gaps += gap_and_count(self._batch["logprobs"], self._scored)
                if last:  # DeepSpeed updates within the last backward pass
                    gap = self._mean_gap(gaps, fresh)
                self.accelerator.backward(loss, **({"scale_wrt_gas": False} if self.is_deepspeed_enabled else {}))
            total += loss.detach()
        self.step_figures = {"sampler_gap": gap if tokens else None}
        return total

    def _buckets(self, samples: Sequence[Sample]) -> list[tuple[int, list[Row]]]:
        """The rows of each pass, after the number of the adapter that sampled them all."""
        limit, adapters = self.settings.batch_tokens, len(trained_adapters(self.model))
        merging = merging_for(self.model.config, limit)
        return [
            (place, rows)
            for place in range(adapters)
            for rows in bucket(build_rows((each for each in samples if each.place % adapters == place), merging), limit)
        ]

    def _mean_gap(self, gaps: torch.Tensor, fresh: bool) -> float:
        """Over all ranks, so that they all stop or none does."""
        summed, tokens = self.accelerator.reduce(gaps, "sum").tolist()
        gap = summed / max(1, tokens)
        if fresh:
            require_agreement(gap, tokens, self.largest_gap, self.settings.vllm.in_use)
        return gap

    def _loss_inputs(self, rows: Sequence[Row], real: bool, tokens: int, place: int = 0) -> Batch:
        """To TRL's loss the sampled tokens look like one completion with an advantage for each token."""
        batch = self._batch = {name: each.to(self.args.device) for name, each in collate(rows, self._masks).items()}
        targets = batch["targets"]
        batch["mask"] = torch.full_like(targets, real)
        inputs = {
            "prompt_ids": targets[:, :0],
            "prompt_mask": targets[:, :0],
            "completion_ids": targets,
            "completion_mask": batch["mask"],
            "advantages": batch["advantages"],
            # The ratio is then to the policy that sampled, which corrects for staleness and for a server's rounding.
            "old_per_token_logps": batch["logprobs"],
            "num_items_in_batch": torch.tensor(float(tokens), device=targets.device),
        }
        if self.beta:
            reference = answering(self.model, reference_adapters(self.model), place)
            with torch.no_grad(), reference, self.accelerator.autocast():
                inputs["ref_per_token_logps"] = score(self.model, backbone_of(self.model), batch)[0]
        return inputs

    def _get_per_token_logps_and_entropies(self, model: Any, *_: Any, **__: Any) -> tuple[Any, Any, None]:
        with self.accelerator.autocast():
            logprobs, entropies = score(model, backbone_of(self.model), self._batch)
        self._scored = logprobs.detach()
        return logprobs, entropies, None


def _no_reward(**_: Any) -> list[float]:
    """TRL insists on a reward function. Rewards reach it as advantages, so this is never called."""
    raise NotImplementedError
