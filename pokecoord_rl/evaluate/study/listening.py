"""Listening: how much a seat's choice changes when the messages that it got are replaced."""

import asyncio
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.base.progress import progress_bar, working
from pokecoord_rl.base.seeds import derive
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.plan import Plan
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.prompts.replies import Choose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.game.talk import command_of
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.players.player import Player
from pokecoord_rl.players.seats import Seat
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.records import FORMAT_VERSION, read_episodes
from pokecoord_rl.rollout.reenact import Reenacted, reenact
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Episode, Observation, Reply, Said
from pokecoord_rl.types.position import place_of
from pokecoord_rl.types.rules import Talk

LISTENING = "listening.json"
Exchange = Sequence[tuple[Observation, Reply]]
"""A seat's calls in one team turn, the last being its choice."""
Sent = Sequence[tuple[int, str]]
"""Messages, each with its draw."""


class ArmListening(TypedDict):
    """The shares are None if no seat chose after a message had reached it."""

    arm: str
    battles: int
    decisions: int
    listening: float | None
    ci95: list[float] | None
    changed: float | None
    noise: float | None
    by_seat: list[float | None]


class Listening(TypedDict):
    format_version: int
    results: list[ArmListening]


def measure_listening(
    out: str | Path,
    *,
    battles: int = 100,
    overrides: Mapping[str, Any] = {},
    progress: bool = True,
) -> Listening:
    """On each arm's first `battles` battles. `overrides` are study keys, for a player that has moved."""
    out = Path(out)
    if battles < 4 or battles % 2:
        raise PokecoordError("Listening borrows messages from other draws, so it needs an even --battles of 4 or more.")
    plan = plan_to_ask_again(out, overrides)
    draws, arms = min(battles, plan.study.battles) // 2, [arm.name for arm in plan.study.arms]
    sent = _sent(episode for episode in read_episodes(out) if episode.draw < draws)
    # By arm, seat and draw: decisions, choices changed by other messages, and choices changed by a harmless edit.
    sums = {arm: np.zeros((2, draws, 3)) for arm in arms}
    with folder.sole_writer(out) as held, Worker() as worker:
        roster = Roster(plan.study.concurrency)
        with working("Starting the players", progress):
            seats = [(roster.player(spec), spec.style) for spec in (plan.team, plan.partner)]
        with progress_bar(2 * draws * len(arms), 0, lambda: "battles", progress) as advance:

            async def measure(episode: Episode) -> None:
                heard_something = any(call.delivered for call in episode.calls)
                reenacted = await reenact(worker, episode, [style for _, style in seats]) if heard_something else []
                for place, (player, style) in enumerate(seats):
                    others = [message for n, message in sent.get((episode.arm, 1 - place), ()) if n != episode.draw]
                    for exchange in _informed_choices(reenacted, place):
                        if replaced := _with_other_messages(exchange, others, style):
                            changes = await _changes(player, exchange[-1][0], replaced)
                            sums[episode.arm][place, episode.draw] += (1, *changes)
                advance()

            episodes = (episode for episode in read_episodes(out) if episode.draw < draws)
            asyncio.run(collect(episodes, measure, plan.study.concurrency))
        results = [_result(arm, sums[arm]) for arm in arms]
        listening: Listening = {"format_version": FORMAT_VERSION, "results": results}
        if (stored := read_listening(out)) and (larger := stored["results"][0]["battles"]) > 2 * draws:
            print(f"{out / LISTENING} stays as it is, since it covers {larger:,} battles an arm.", file=sys.stderr)
        else:
            held.write_json(LISTENING, listening)
    return listening


def read_listening(out: Path) -> Listening | None:
    return read_json(out / LISTENING) if (out / LISTENING).is_file() else None


def plan_to_ask_again(out: Path, overrides: Mapping[str, Any]) -> Plan:
    """The records hold the teams and what arrived, so only the team's players need be at hand."""
    study, settings = folder.read_finished(out)
    overrides = {**_own_checkpoint(out, study.team), **overrides}
    unneeded: dict[str, Any] = {"teams": None, "opponent": "bot:max-damage", "metrics": [], "talk": Talk()}
    seats = study.seats.model_copy(update={"opponent": Seat()})
    plan = Plan.of(study.model_copy(update={**overrides, **unneeded, "seats": seats}))
    now = plan.settings() | {key: settings.get(key) for key in (*unneeded, "channel")}
    if changed := differences(folder.wherever_kept(settings), folder.wherever_kept(now)):
        raise PokecoordError(f"Only the players that played can be asked again. In {out}, {'; '.join(changed)}.")
    return plan


def _own_checkpoint(out: Path, team: object) -> dict[str, str]:
    """A training run's evaluation is in RUN/eval/checkpoint-N/OPPONENT, wherever the run has been moved."""
    name = out.resolve().parent.name
    checkpoint = (out / "../../.." / name).resolve()
    return {"team": f"hf:{checkpoint}"} if str(team).endswith(f"/{name}") and (checkpoint / CARD).exists() else {}


def _sent(episodes: Iterable[Episode]) -> dict[tuple[str, int], Sent]:
    """By arm, and by the sender's place in its team."""
    sent: dict[tuple[str, int], list[tuple[int, str]]] = {}
    for episode in episodes:
        for call in episode.calls:
            if call.message:
                sent.setdefault((episode.arm, place_of(call.seat)), []).append((episode.draw, call.message))
    return dict(sent)


def _informed_choices(reenacted: Iterable[Reenacted], place: int) -> Iterator[Exchange]:
    exchange: Exchange = ()
    for obs, reply, _, call in reenacted:
        if place_of(call.seat) == place:
            exchange = [*(earlier for earlier in exchange if earlier[0].at == obs.at), (obs, reply)]
            if call.kind == "choose" and not call.fallback and obs.received:
                yield exchange


def _with_other_messages(exchange: Exchange, others: Sequence[str], style: Style) -> Observation | None:
    """The last question, had the partner said other things. The seat's own earlier replies stay as they were."""
    last = exchange[-1][0]
    if not (others := [message for message in others if message not in last.received]):
        return None
    rng = random.Random(derive(last.seed, "listening"))
    heard = tuple(
        event._replace(delivered=rng.choice(others))
        if isinstance(event, Said) and event.seat != last.view.seat
        else event
        for event in last.heard
    )
    # The earlier prompts quote the messages too.
    conversation = exchange[0][0].conversation
    for obs, reply in exchange[:-1]:
        prompt = compose(obs._replace(heard=heard[: len(obs.heard)], conversation=conversation), style)
        conversation = Reply(reply.text, prompt).conversation
    return last._replace(heard=heard, conversation=conversation)


async def _changes(player: Player, original: Observation, replaced: Observation) -> tuple[float, float]:
    """Each question is asked again with a space added, since any change to a prompt may change a server's luck."""
    kept, moved = [
        [await _outcome(player, obs._replace(respaced=respaced)) for respaced in (False, True)]
        for obs in (original, replaced)
    ]
    return sum(a != b for a, b in product(kept, moved)) / 4, sum(a != b for a, b in (kept, moved)) / 2


async def _outcome(player: Player, obs: Observation) -> Choose | type:
    """All messages count as one outcome, and all invalid replies as another."""
    command = command_of(obs, await player.reply(obs))
    return Choose(command.number) if isinstance(command, Choose) else type(command)


def _result(arm: str, sums: np.ndarray) -> ArmListening:
    decisions, changed, noise = sums.sum(axis=0).T
    total = int(decisions.sum())
    estimate = stats.ratio_estimate(changed - noise, decisions) if total else None
    return {
        "arm": arm,
        "battles": 2 * len(decisions),
        "decisions": total,
        "listening": estimate.mean if estimate else None,
        "ci95": estimate.ci95 if estimate else None,
        "changed": float(changed.sum() / total) if total else None,
        "noise": float(noise.sum() / total) if total else None,
        "by_seat": [float((moved - anyway) / n) if n else None for n, moved, anyway in sums.sum(axis=1)],
    }
