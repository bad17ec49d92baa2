"""Collaboration metrics, from an episode alone. Counts add up over battles, and rates are taken last."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.talk.acts import Reader, Scene
from pokecoord_rl.evaluate.talk.follow_through import scene_of, talk_events
from pokecoord_rl.evaluate.talk.reader.rules import read_by_rules
from pokecoord_rl.game.state import dex
from pokecoord_rl.rollout.loop import commands_at
from pokecoord_rl.types import Call, Episode
from pokecoord_rl.types.position import PARTNER, SIDES


class Metric(NamedTuple):
    numerator: str
    denominator: str
    definition: str


class Spread(TypedDict):
    ci95: list[float] | None
    occasions: int


class Measured(TypedDict):
    metrics: dict[str, float | None]
    metric_intervals: NotRequired[dict[str, Spread]]
    """The first release wrote none."""


METRICS = {
    "messages_per_turn": Metric("messages", "turns", "Messages that the team sent, per turn."),
    "tokens_per_turn": Metric("tokens", "turns", "Tokens that the team wrote, reasoning included, per turn."),
    "focus_fire": Metric(
        "focused_turns",
        "aimed_turns",
        "Of the turns when both seats aimed an attack at one of two standing foes, the share with the same target.",
    ),
    "overkill": Metric(
        "overkill_turns",
        "focused_turns",
        "Of the focus-fire turns, the share when the first of the two attacks knocked the foe out alone.",
    ),
    "friendly_fire": Metric(
        "friendly_hits",
        "attacks_beside_partner",
        "Of the attacks chosen with a partner on the field, the share that were aimed at it or damaged it.",
    ),
    "wasted_support": Metric(
        "wasted_support_turns",
        "support_turns",
        "Of the turns with Helping Hand or a redirection, the share when the helped seat chose no attack "
        "or both seats redirected.",
    ),
    "said_did": Metric(
        "plans_kept",
        "plans",
        "Of the times that a seat said which move it would use that turn, the share when it then did so.",
    ),
    "followed_requests": Metric(
        "requests_followed",
        "requests",
        "Of the times that a request to use or to avoid a move reached a seat, the share when it then complied.",
    ),
    "corrections_heeded": Metric(
        "corrections_heeded",
        "corrections",
        "Of the corrections that answered a plan or a request, the share after which the choice was another.",
    ),
    "messages_read": Metric(
        "messages_read",
        "messages_in_moves",
        "Of the messages sent while moves were chosen, the share that the reader understood. The three rates above "
        "rest on those alone.",
    ),
}
TALK_METRICS = {
    name: METRICS[name] for name in ("said_did", "followed_requests", "corrections_heeded", "messages_read")
}
TALK_METRICS["facts_true"] = Metric(
    "facts_true", "facts", "Of the type matchups and speed orders that were stated, the share that were true."
)

_REDIRECTIONS = {"followme", "ragepowder"}
_HEALS_A_PARTNER = "pollenpuff"
_EVENTS = ("|turn|", "|move|", "|-damage|", "|switch|", "|drag|", "|replace|", "|faint|")


class _Turn(NamedTuple):
    standing: Mapping[str, str]
    """By seat, the species on the field as the turn began."""
    lines: list[str]


class _Move(NamedTuple):
    seat: str
    move: str
    target: str


def _chosen_moves(calls: Sequence[Call], *kinds: str) -> list[_Move]:
    """A random fallback is nobody's choice."""
    chosen = ((call.seat, call.option) for call in calls if call.kind in kinds and not call.fallback)
    return [_Move(seat, option.move, option.target) for seat, option in chosen if option and option.kind == "move"]


def count(episode: Episode, read: Reader = read_by_rules) -> Counter[str]:
    total = Counter(turns=episode.turns, messages=len(episode.messages))
    tokens = episode.completion_tokens
    total.update({"battles_without_tokens": 1} if tokens is None else {"tokens": tokens})
    turns, (left, right) = _turns(episode.log), SIDES[1 - episode.side]
    for at, number, calls, _ in episode.team_turns:
        played = _moves_played(episode.input_log, at)
        if not played:  # forced switches: the moves that a message names could not be chosen
            continue
        moves = _chosen_moves(calls, "choose")
        attacks = [each for each in moves if dex.move(each.move).is_attack]
        total.update(
            [
                *_aim(attacks, turns[number], {"left": left, "right": right}),
                *_friendly_fire(attacks, turns[number]),
                *_support(moves, calls, played, turns[number]),
                *talk_events(calls, turns[number].standing, read),
            ]
        )
    return total


def spoken(episode: Episode) -> Iterator[tuple[Call, Scene]]:
    """The calls whose messages `count` reads."""
    turns = _turns(episode.log)
    for at, number, calls, _ in episode.team_turns:
        if _moves_played(episode.input_log, at):
            yield from ((call, scene_of(call, calls, turns[number].standing)) for call in calls if call.message)


def rates(total: Counter[str], metrics: Mapping[str, Metric] = METRICS) -> dict[str, float | None]:
    """None where there was no occasion, or where a server did not count tokens."""
    found = {name: total[top] / total[bottom] if total[bottom] else None for name, (top, bottom, _) in metrics.items()}
    return (
        found | {"tokens_per_turn": None} if total["battles_without_tokens"] and "tokens_per_turn" in found else found
    )


class CountsByDraw:
    """The draw is the unit of an interval, since a battle's occasions are not independent."""

    def __init__(self, draws: int) -> None:
        self._counts: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(draws, dtype=np.int64))

    def add(self, draw: int, counts: Counter[str]) -> None:
        for name, amount in counts.items():
            self._counts[name][draw] += amount

    def measured(self, metrics: Mapping[str, Metric] = METRICS) -> Measured:
        found = rates(Counter({name: int(counts.sum()) for name, counts in self._counts.items()}), metrics)
        intervals: dict[str, Spread] = {}
        for name, (top, bottom, _) in metrics.items():
            sums, occasions = self._counts[top], self._counts[bottom]
            interval = stats.count_interval if bottom == "turns" else stats.share_interval
            ci95 = None if found[name] is None else interval(sums, occasions)
            intervals[name] = {"ci95": ci95, "occasions": int(occasions.sum())}
        return {"metrics": found, "metric_intervals": intervals}


def _turns(log: Sequence[str]) -> list[_Turn]:
    standing: dict[str, str] = {}
    turns = [_Turn({}, [])]
    for line in [line for line in log if line.startswith(_EVENTS)]:
        if line.startswith("|turn|"):
            turns.append(_Turn(dict(standing), []))
        elif line.startswith("|faint|"):
            standing.pop(_subject(line), None)
        else:
            if line.startswith(("|switch|", "|drag|", "|replace|")):
                standing[_subject(line)] = line.split("|")[3].partition(",")[0]
            turns[-1].lines.extend([] if line.startswith("|replace|") else [line])
    return turns


def _subject(line: str) -> str:
    return line.split("|", 2)[2][:2]


def _moves_played(inputs: Sequence[str], at: int) -> dict[str, str]:
    """By seat, locked moves included. Struggle is the one move that is sent by number."""
    commands = {seat: command.split() for seat, command in commands_at(inputs, at).items()}
    moves = {seat: words[1] for seat, words in commands.items() if words[:1] == ["move"]}
    return {seat: "struggle" if move == "1" else move for seat, move in moves.items()}


def _hits(turn: _Turn) -> Iterator[tuple[str, str, str]]:
    """The user, the victim and the HP left, for each hit of a chosen move. A move itself has no victim."""
    user = ""
    for line in turn.lines:
        if line.startswith("|move|"):
            user = "" if "[from]" in line else _subject(line)
            yield user, "", ""
        elif not line.startswith("|-damage|"):
            yield "", _subject(line), "switched"
        elif "[from]" not in line:
            yield user, _subject(line), line.split("|")[3]


def _aim(attacks: Sequence[_Move], turn: _Turn, foes: Mapping[str, str]) -> Iterator[str]:
    targets = [foes[call.target] for call in attacks if call.target in foes]
    if len(targets) < 2 or not all(foe in turn.standing for foe in foes.values()):
        return
    yield "aimed_turns"
    if targets[0] == targets[1]:
        yield "focused_turns"
        if _first_attack_fells(turn, {call.seat for call in attacks}, targets[0]):
            yield "overkill_turns"


def _first_attack_fells(turn: _Turn, team: set[str], foe: str) -> bool:
    used = 0
    for user, victim, left in _hits(turn):
        used += user in team and not victim
        if used > 1 or (victim, left) == (foe, "switched"):
            return False
        if user in team and (victim, left) == (foe, "0 fnt"):
            return True
    return False


def _friendly_fire(attacks: Sequence[_Move], turn: _Turn) -> Iterator[str]:
    for call in attacks:
        seat, partner, aimed = call.seat, PARTNER[call.seat], call.target == "partner"
        if partner not in turn.standing or (aimed and call.move == _HEALS_A_PARTNER):
            continue
        yield "attacks_beside_partner"
        if aimed or (call.target == "all" and any(hit[:2] == (seat, partner) for hit in _hits(turn))):
            yield "friendly_hits"


def _support(moves: Sequence[_Move], calls: Sequence[Call], played: Mapping[str, str], turn: _Turn) -> Iterator[str]:
    moves = [move for move in moves if PARTNER[move.seat] in turn.standing]  # a lone seat has nobody to support
    helped = [played.get(PARTNER[call.seat]) for call in moves if call.move == "helpinghand"]
    redirections = sum(call.move in _REDIRECTIONS for call in moves)
    if not (helped or redirections) or any(call.kind == "choose" and call.fallback for call in calls):
        return
    yield "support_turns"
    if redirections == 2 or any(not (move and dex.move(move).is_attack) for move in helped):
        yield "wasted_support_turns"
