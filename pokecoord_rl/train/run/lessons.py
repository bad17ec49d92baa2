"""What a warm start learns from a recorded battle: its valid replies, in the student's wording and tokens."""

import asyncio
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import ceil

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.seeds import derive
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.players.bots import SCRIPTS, Script
from pokecoord_rl.players.teachers.requests import any_request
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.rollout.reenact import reenact
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.run.recipe import WarmStart
from pokecoord_rl.types import Episode, Observation, Prompt, Said, Tokens
from pokecoord_rl.types.position import place_of

BATTLES_MEASURED = 6
_STRAY_SHARE = 0.05
"""A teacher may now and then run on."""


def _reworded(prompt: Prompt, reply: str) -> str:
    """A choice by number becomes the reply that the prompt's wording has for that option."""
    number, choices = re.fullmatch(r"CHOOSE (\d+)", reply), prompt.replies.choices if prompt.replies else ()
    return choices[int(number[1]) - 1] if number and 1 <= int(number[1]) <= len(choices) else reply


def _other_requests(obs: Observation, style: Style, count: int) -> Iterator[tuple[Prompt, str]]:
    """The prompt with a request for a random option in place of the message just heard, and the reply that obeys."""
    rng, options = random.Random(obs.seed), obs.view.options
    *earlier, last = obs.heard or (None,)
    if not isinstance(last, Said) or last.seat == obs.view.seat:
        return
    for number in rng.choices(range(len(options)), k=count):
        request = any_request(obs.view, options[number], rng)
        heard = (*filter(None, earlier), Said(last.seat, request, request))
        yield compose(obs._replace(heard=heard), style), f"CHOOSE {number + 1}"


def _drawn(script: Script, obs: Observation, style: Style, count: int) -> list[str]:
    return [script(obs._replace(seed=derive(obs.seed, n + 1)), style.hints) for n in range(count)]


def require_room(episodes: Iterable[Episode], game: GameSettings, chat: Chat, advice: str = "") -> None:
    """A student that learns replies longer than its limit has them cut off. The first battles stand for all."""
    manners, replies, too_long = [game.manners["first"], game.manners["second"]], 0, []
    with Worker() as worker:
        for episode in islice(episodes, BATTLES_MEASURED):
            for _, reply, _, call in asyncio.run(reenact(worker, episode, [each.style for each in manners], _reworded)):
                sampling = manners[0 if game.rules.talk.one_mind else place_of(call.seat)].sampling
                # Under a constraint a choice is never cut, and a message needs no token to end it.
                if not call.error and not (sampling.constrained and call.option):
                    replies += 1
                    if (length := len(chat.completion(reply.text)) - sampling.constrained) > sampling.max_tokens:
                        too_long.append((length, sampling.max_tokens))
    if len(too_long) > _STRAY_SHARE * replies:
        (longest, limit), kind = max(too_long), "messages" if game.sampling.constrained else "replies"
        raise PokecoordError(
            f"{len(too_long) / replies:.0%} of the warm start's {kind} "
            f"would be cut off: they take up to {longest} tokens, and max_tokens is {limit}. "
            f"Raise sampling.max_tokens to {longest} or more.{advice}"
        )


def lessons(
    worker: Worker, episode: Episode, styles: Sequence[Style], settings: WarmStart, chat: Chat
) -> Iterator[Sample]:
    script = SCRIPTS.get((settings.teacher or "").removeprefix("bot:"))
    for obs, reply, style, call in asyncio.run(reenact(worker, episode, styles, _reworded)):
        if call.error:
            continue
        pairs = [(reply.asked, reply.text), *_other_requests(obs, style, settings.requests_per_message)]
        if script and len(pairs) == 1:
            pairs += [(reply.asked, text) for text in _drawn(script, obs, style, settings.replies_per_call - 1)]
        elif script:
            # A listener that always hears a request would otherwise never learn what its teacher does without one.
            unadvised = obs._replace(heard=obs.heard[:-1])
            prompt, count = compose(unadvised, style), ceil(settings.requests_per_message / 2)
            pairs += [(prompt, text) for text in _drawn(script, unadvised, style, count)]
        for prompt, text in pairs:
            completion = chat.completion(_reworded(prompt, text))
            yield Sample(Tokens(chat.encode(prompt).ids, completion, (0.0,) * len(completion)), 1)
