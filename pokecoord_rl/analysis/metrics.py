"""Collaboration metrics, from an episode alone. Counts add up over battles, and rates are taken last."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pokecoord_rl.game.prompts.mentions import Mention, mentions
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.view import PARTNER, SIDES
from pokecoord_rl.rollout.loop import commands_at
from pokecoord_rl.types import Call, Episode


class Metric(NamedTuple):
    numerator: str
    denominator: str
    definition: str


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
        "Of the times that a seat named a move of its own in a message, the share when it then chose that move.",
    ),
    "followed_requests": Metric(
        "requests_followed",
        "requests",
        "Of the times that a message reached a seat naming one of its moves, the share when it then chose that move.",
    ),
}

_REDIRECTIONS = {"followme", "ragepowder"}
_HEALS_A_PARTNER = "pollenpuff"
_EVENTS = ("|turn|", "|move|", "|-damage|", "|switch|", "|drag|", "|faint|")


class _Turn(NamedTuple):
    standing: frozenset[str]
    """The seats with a Pokémon on the field as the turn began."""
    lines: list[str]


class _Move(NamedTuple):
    seat: str
    move: str
    target: str


def _chosen_moves(calls: Sequence[Call], *kinds: str) -> list[_Move]:
    """A random fallback is nobody's choice."""
    chosen = ((call.seat, call.option) for call in calls if call.kind in kinds and not call.fallback)
    return [_Move(seat, option.move, option.target) for seat, option in chosen if option and option.kind == "move"]


def count(episode: Episode) -> Counter[str]:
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
                *_support(moves, calls, played),
                *_talk(calls),
            ]
        )
    return total


def rates(total: Counter[str]) -> dict[str, float | None]:
    """None where there was no occasion, or where a server did not count tokens."""
    found = {name: total[top] / total[bottom] if total[bottom] else None for name, (top, bottom, _) in METRICS.items()}
    return found | {"tokens_per_turn": None} if total["battles_without_tokens"] else found


def _turns(log: Sequence[str]) -> list[_Turn]:
    standing: set[str] = set()
    turns = [_Turn(frozenset(), [])]
    for line in [line for line in log if line.startswith(_EVENTS)]:
        if line.startswith("|turn|"):
            turns.append(_Turn(frozenset(standing), []))
        elif line.startswith("|faint|"):
            standing.discard(_subject(line))
        else:
            if line.startswith(("|switch|", "|drag|")):
                standing.add(_subject(line))
            turns[-1].lines.append(line)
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
    if len(targets) < 2 or not turn.standing.issuperset(foes.values()):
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


def _support(moves: Sequence[_Move], calls: Sequence[Call], played: Mapping[str, str]) -> Iterator[str]:
    helped = [played.get(PARTNER[call.seat]) for call in moves if call.move == "helpinghand"]
    redirections = sum(call.move in _REDIRECTIONS for call in moves)
    if not (helped or redirections) or any(call.kind == "choose" and call.fallback for call in calls):
        return
    yield "support_turns"
    if redirections == 2 or any(not (move and dex.move(move).is_attack) for move in helped):
        yield "wasted_support_turns"


def _talk(calls: Sequence[Call]) -> Iterator[str]:
    """A seat is held to its last plan and the last request to it. A choice that the simulator refused still counts."""
    known = {call.seat: call.moves for call in calls}
    pending: dict[tuple[str, str, str], tuple[Mention, int]] = {}
    for n, call in enumerate(calls):
        if not call.message:
            continue
        seat, partner = call.seat, PARTNER[call.seat]
        plan, request = _read(call.message, known[seat], known.get(partner, ()))
        if call.delivered != call.message:
            request = _read(call.delivered or "", known[seat], known.get(partner, ()))[1]
        if plan:
            pending[seat, "plans", "plans_kept"] = plan, n
        if request:
            pending[partner, "requests", "requests_followed"] = request, n
    for (seat, occasion, success), (mention, n) in pending.items():
        tried = [call for call in calls[n:] if call.seat == seat and call.option and not call.fallback]
        if tried:
            yield occasion
        if any(mention.matches(each.move, each.target) for each in _chosen_moves(tried, "choose", "refused")):
            yield success


def _read(message: str, own: Sequence[str], partners: Sequence[str]) -> tuple[Mention | None, Mention | None]:
    """Most moves are not in a message at all, and ruling them out first is several times quicker."""
    letters = message.lower().replace(" ", "").replace("-", "").replace("'", "")
    own, partners = ([move for move in moves if move in letters] for moves in (own, partners))
    return mentions(message, own, partners) if own or partners else (None, None)
