"""Where the trainer's samples come from: its own process, or vLLM servers, which run ahead of training."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from accelerate.utils import broadcast_object_list
from transformers import AutoConfig, PreTrainedModel, PreTrainedTokenizerBase

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.checkpoints import SEATS, seats_of
from pokecoord_rl.inference.local.model import LocalModel, stop_ids
from pokecoord_rl.inference.model import Model, WithEarlier, as_one
from pokecoord_rl.inference.vllm.client import VllmModel, VllmServer
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.train.trainer.publisher import Publisher
from pokecoord_rl.train.trainer.settings import TrainerSettings

PUBLISHED = "published"
_PROBE_TOKENS = 64
"""To score a prompt vLLM holds logits for every token, outside the memory that it has set aside."""
Play = Callable[[Sequence[Model], range, int, int], list[Experience]]
"""Given copies of the policy, the steps, a rank and the number of ranks, that rank's experience for each step."""


class Checkpoint(NamedTuple):
    step: int
    folder: Path


PickEarlier = Callable[[int, int], Checkpoint | None]
"""Given the present step and a batch's first, the checkpoint that plays as `earlier` in that batch, if any does."""


def none_earlier(now: int, first: int) -> None:
    return None


class Learner(Protocol):
    """What a source needs of the trainer."""

    rank: int
    ranks: int

    @property
    def step(self) -> int: ...

    def local_model(self) -> AbstractContextManager[LocalModel]: ...

    def seated(self, local: LocalModel) -> Model:
        """`local` has the first seat's adapter. This answers each seat with its own."""

    def save_adapters(self, folder: Path) -> None:
        """It returns once all ranks have come this far."""


class Played(NamedTuple):
    steps: Sequence[Experience]
    sampled_at: int
    """The number of updates that the sampling policy had had."""
    tokens_run: int


class Source(Protocol):
    """Every rank calls each method at the same point."""

    def batch(self, learner: Learner, steps: range) -> Played: ...

    def policy(self, learner: Learner) -> AbstractContextManager[Model]: ...

    def close(self) -> None: ...


class InProcess:
    def __init__(self, play: Play, pick_earlier: PickEarlier = none_earlier) -> None:
        self._play, self._pick_earlier = play, pick_earlier

    @contextmanager
    def policy(self, learner: Learner) -> Iterator[Model]:
        with learner.local_model() as local:
            yield learner.seated(local)

    def batch(self, learner: Learner, steps: range) -> Played:
        earlier = self._pick_earlier(steps.start, steps.start)
        with learner.local_model() as local:
            model = learner.seated(local)
            if earlier:
                folders = seats_of(str(earlier.folder)) or [str(earlier.folder)]
                model = WithEarlier(model, as_one([local.with_saved(folder) for folder in folders]))
            return Played(self._play([model], steps, learner.rank, learner.ranks), steps.start, local.tokens_run)

    def close(self) -> None:
        pass


class _Ahead(NamedTuple):
    adapters: Sequence[str]
    sampled_at: int
    playing: Future[list[Experience]]


class OnServers:
    def __init__(
        self,
        play: Play,
        settings: TrainerSettings,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        servers: Sequence[VllmServer],
        probe_text: str,
        first_rank: bool,
        pick_earlier: PickEarlier = none_earlier,
    ) -> None:
        self._play, self._settings, self._pick_earlier = play, settings, pick_earlier
        self._servers = servers
        self._chat = Chat(tokenizer, settings.sampling.thinking, stop_ids(model))
        self._folder = Path(settings.output_dir) / PUBLISHED
        self._player = ThreadPoolExecutor(1)
        self._ahead: dict[int, _Ahead] = {}
        self._publisher = None
        if first_rank:
            config = AutoConfig.from_pretrained(model.name_or_path)
            probe = self._chat.ids(probe_text)[:_PROBE_TOKENS]
            for server in self._servers if settings.sampling.temperature != 1 else ():
                server.require_processed_logprobs(probe)
            for server in self._servers if settings.sampling.constrained else ():
                server.require_same_masks(self._chat)
            self._publisher = Publisher(self._servers, self._folder, config.get_text_config() is not config, probe)

    def _publish(self, step: int, folder: Path) -> list[str]:
        """The name of its adapter on the servers, or that of each seat's."""
        names = []
        if self._publisher:
            by_seat = dict(zip(SEATS, seats_of(str(folder)), strict=False)) or {"": str(folder)}
            names = [self._publisher.publish(Path(saved), step, seat) for seat, saved in by_seat.items()]
        return broadcast_object_list([names])[0]

    def _publish_latest(self, learner: Learner) -> list[str]:
        saved = self._folder / "latest"
        learner.save_adapters(saved)  # after it, no rank is still playing a batch that it has taken
        names = self._publish(learner.step, saved)
        if self._publisher:
            self._publisher.keep_only([*names, *(name for ahead in self._ahead.values() for name in ahead.adapters)])
        return names

    def _served(self, names: Sequence[str]) -> list[Model]:
        """A copy on each server."""
        return [as_one([VllmModel(server, name, self._chat) for name in names]) for server in self._servers]

    @contextmanager
    def policy(self, learner: Learner) -> Iterator[Model]:
        yield self._served(self._publish_latest(learner))[learner.rank % len(self._servers)]

    def batch(self, learner: Learner, steps: range) -> Played:
        settings, latest, size = self._settings, self._publish_latest(learner), len(steps)
        # A batch is started only if its last step will still be within the limit.
        horizon = steps.start + max(0, settings.vllm.max_staleness - size + 1)
        for first in range(steps.start, min(horizon + 1, settings.max_steps), size):
            if first not in self._ahead:
                models, frozen = self._served(latest), []
                if earlier := self._pick_earlier(steps.start, first):
                    frozen = self._publish(*earlier)
                    models = list(map(WithEarlier, models, self._served(frozen)))
                playing = self._player.submit(
                    self._play, models, range(first, first + size), learner.rank, learner.ranks
                )
                self._ahead[first] = _Ahead([*latest, *frozen], steps.start, playing)
        due = self._ahead.pop(steps.start)
        played = due.playing.result()
        return Played(played, due.sampled_at, int(sum(experience.sums["call_tokens"] for experience in played)))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        self._player.shutdown(cancel_futures=True)
        if self._publisher:
            with suppress(PokecoordError):  # a server that is down has been reported already
                self._publisher.keep_only(())
