"""Where the trainer's battles are sampled: in its own process, or on vLLM servers, ahead of training."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from accelerate.utils import broadcast_object_list
from transformers import AutoConfig
from trl.models import unwrap_model_for_generation

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.game.prompts.full import rules_text
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.local import LocalModel, stop_ids
from pokecoord_rl.inference.vllm import VllmModel, VllmServer
from pokecoord_rl.pipeline.recipe import Recipe
from pokecoord_rl.players.llm import Model
from pokecoord_rl.rl.collector import Experience, RolloutCollector
from pokecoord_rl.train.publisher import Publisher

_PROBE_TOKENS = 64
"""To score a prompt vLLM holds logits for every token, outside the memory that it has set aside."""


class Played(NamedTuple):
    steps: Sequence[Experience]
    sampled_at: int
    """The number of updates that the sampling policy had had."""
    tokens_run: int


class Source(Protocol):
    """Every rank calls each method at the same point."""

    def batch(self, trainer: Any, step: int) -> Played: ...

    def policy(self, trainer: Any) -> AbstractContextManager[Model]: ...

    def close(self) -> None: ...


class InProcess:
    def __init__(self, collector: RolloutCollector) -> None:
        self._playground = collector

    @contextmanager
    def policy(self, trainer: Any) -> Iterator[LocalModel]:
        # Under ZeRO-3 this gathers the weights once, so that ranks that finish apart wait on no collective.
        options = {"gradient_checkpointing_kwargs": trainer.args.gradient_checkpointing_kwargs}
        with unwrap_model_for_generation(trainer.model_wrapped, trainer.accelerator, **options) as model:
            yield LocalModel(model.eval(), trainer.processing_class)
            model.train()
        torch.cuda.empty_cache()

    def batch(self, trainer: Any, step: int) -> Played:
        with self.policy(trainer) as model:
            steps = self._playground.play([model], step, trainer.args.process_index, trainer.args.world_size)
            return Played(steps, step, model.tokens_run)

    def close(self) -> None:
        pass


class OnServers:
    def __init__(
        self, collector: RolloutCollector, recipe: Recipe, model: Any, tokenizer: Any, first_rank: bool
    ) -> None:
        self._playground, self._recipe = collector, recipe
        self._servers = [VllmServer(url, recipe.vllm.concurrency) for url in recipe.vllm.servers]
        self._chat = Chat(tokenizer, recipe.sampling.thinking, stop_ids(model))
        self._folder = Path(recipe.output_dir) / "published"
        self._player = ThreadPoolExecutor(1)
        self._ahead: dict[int, tuple[str, int, Future[list[Experience]]]] = {}
        self._publisher = None
        if first_rank:
            config = AutoConfig.from_pretrained(model.name_or_path)
            probe = self._chat.ids(rules_text(TeamRules(), "none"))[:_PROBE_TOKENS]
            for server in self._servers if recipe.sampling.temperature != 1 else ():
                server.require_processed_logprobs(probe)
            self._publisher = Publisher(self._servers, self._folder, config.get_text_config() is not config, probe)

    def _publish(self, trainer: Any) -> list[VllmModel]:
        saved, name = self._folder / "latest", [""]
        trainer.save_model(str(saved), _internal_call=True)
        trainer.accelerator.wait_for_everyone()  # no rank is still playing a batch that it has taken
        if self._publisher:
            name[0] = self._publisher.publish(saved, trainer.state.global_step)
            self._publisher.keep_only([*name, *(adapter for adapter, _, _ in self._ahead.values())])
        return [VllmModel(server, broadcast_object_list(name)[0], self._chat) for server in self._servers]

    @contextmanager
    def policy(self, trainer: Any) -> Iterator[Model]:
        yield self._publish(trainer)[trainer.args.process_index % len(self._servers)]

    def batch(self, trainer: Any, step: int) -> Played:
        recipe, models = self._recipe, self._publish(trainer)
        # A batch is started only if its last step will still be within the limit.
        horizon = step + max(0, recipe.vllm.max_staleness - recipe.steps_per_batch + 1)
        for first in range(step, min(horizon + 1, recipe.max_steps), recipe.steps_per_batch):
            if first not in self._ahead:
                place = first, trainer.args.process_index, trainer.args.world_size
                self._ahead[first] = models[0].adapter, step, self._player.submit(self._playground.play, models, *place)
        _, sampled_at, playing = self._ahead.pop(step)
        steps = playing.result()
        return Played(steps, sampled_at, sum(experience.counts["call_tokens"] for experience in steps))

    def close(self) -> None:
        for server in self._servers:
            server.threads.shutdown(wait=False, cancel_futures=True)
        self._player.shutdown(cancel_futures=True)
        if self._publisher:
            with suppress(PokecoordError):  # a server that is down has been reported already
                self._publisher.keep_only(())
