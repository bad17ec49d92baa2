"""An episode as the viewer shows it: turn by turn, the field, the talk and what came of it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from pokecoord_rl.evaluate.review.decisions import Reviewed
from pokecoord_rl.evaluate.review.messages import MessageWorth
from pokecoord_rl.evaluate.review.run import BLUNDER
from pokecoord_rl.game.prompts.replies import REASONS
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import STAT_NAMES, STATUSES, WEATHER, Narrator, effect_name
from pokecoord_rl.game.state.tracked import Tracked
from pokecoord_rl.game.state.tracker import Tracker
from pokecoord_rl.report.showdown import showdown_replay
from pokecoord_rl.report.viewer.terms import explanations
from pokecoord_rl.rollout.records import result_name
from pokecoord_rl.types import Call, Episode
from pokecoord_rl.types.position import SIDES

_AIMS = {"left": "the left foe", "right": "the right foe", "partner": "the partner", "self": "itself"}
_AIMS |= {"foes": "both foes", "all": "foes and partner"}
_FACTS = ("draw", "side", "arm", "hp_margin", "prompt_tokens", "completion_tokens")
_NAME_LENGTH = 20
_NAMES_A_FORME = ("|switch|", "|drag|", "|detailschange|", "|-formechange|")
_CALL_FACTS = ("at", "seat", "kind", "fallback")


class _Member(NamedTuple):
    species: str
    ability: str


Rosters = dict[str, dict[str, _Member]]
"""By seat, then by the name that the log uses."""


def story(episode: Episode, review: Sequence[Reviewed] = (), worths: Sequence[MessageWorth] = ()) -> dict[str, Any]:
    """The last step is the field as the battle ended. Prompts are indices into `texts`, since they repeat."""
    team, foes, texts = SIDES[episode.side], SIDES[1 - episode.side], dict[str, int]()
    opening, *turns = _by_turn(episode.log, episode.turns)
    tracker, rosters = Tracker(), _rosters(episode.input_log)
    tracker.read(opening)
    opening_events = [line for line in Narrator(team[0]).lines(tracker.lines) if not line.endswith(" came in.")]
    steps: list[dict[str, Any]] = []
    for lines in [*turns, []]:
        start, step = len(tracker.lines), _field(tracker, rosters, episode.side)
        tracker.read(lines)
        events = Narrator(team[0]).lines(tracker.lines[start:])
        notes = list(_unseen_heals(step["seats"], tracker.lines[start:], rosters))
        steps.append(step | {"events": events, "notes": notes, "calls": [], "opponent_calls": []})
    steps[0]["events"][:0] = opening_events
    measured = {each.call: {"worth": each.worth, "unheard": each.unheard} for each in worths}
    for place, call in enumerate(episode.calls):
        steps[call.turn - 1]["calls"].append(_call(call, texts) | measured.get(place, {}))
    for call in episode.opponent_calls:
        steps[call.turn - 1]["opponent_calls"].append(_call(call, texts))
    for step in steps:
        step["terms"] = explanations(call.get(key, "") for call in step["calls"] for key in ("message", "choice"))
    facts = {key: getattr(episode, key) for key in _FACTS} | {
        "sight": episode.rules.sight,
        "result": result_name(episode),
    }
    return facts | {
        "team": team,
        "foes": foes,
        "steps": steps,
        "review": list(map(_judged, review)),
        "texts": list(texts),
        "replay": showdown_replay(episode),
    }


def _judged(decision: Reviewed) -> dict[str, Any]:
    """In whole percent, so that the figures on show add up. A plan that did no better when judged is none."""
    played, alone, best = (round(100 * each) for each in (decision.played, decision.best_alone, decision.best))
    better = decision.better if best > played else {}
    return {
        "at": decision.at,
        "turn": decision.turn,
        "played": played,
        "best": best if better else played,
        "better": better,
        "alone": alone if len(better) > 1 and played < alone < best else None,
        "blunder": decision.regret >= BLUNDER,
    }


def _unseen_heals(seats: dict[str, Any], lines: Sequence[str], rosters: Rosters) -> Iterator[str]:
    """The log does not tell of Regenerator. A Pokémon just comes back with more health than it left with."""
    for line in (line for line in lines if line.startswith(("|switch|", "|drag|"))):
        ident, _, health = line.split("|")[2:5]
        seat, name, now = ident[:2], ident.partition(": ")[2], int(health.partition("/")[0])
        if (
            name in rosters[seat]
            and rosters[seat][name].ability == "regenerator"
            and 0 < (before := seats[seat]["hp"][name]) < now
        ):
            yield (
                f"{name} was last seen at {before}% and came back at {now}%. Its ability, Regenerator, heals a third "
                "of its health whenever it leaves the field."
            )


def search_text(episode: Episode) -> str:
    """A line for each forme of the battle's Pokémon and for each message, so that no phrase runs across two."""
    formes = [member.species for roster in _rosters(episode.input_log).values() for member in roster.values()]
    changes = (line.split("|") for line in episode.log if line.startswith(_NAMES_A_FORME))
    formes += (parts[3].partition(",")[0] for parts in changes)
    chat = (text for call in episode.calls for text in (call.message, call.delivered) if text)
    lines = [*formes, *(forme.replace("-", " ") for forme in formes), *chat]
    return "\n".join(dict.fromkeys(" ".join(line.lower().split()) for line in lines))


def on_the_field(episode: Episode) -> dict[str, str]:
    """By seat, the Pokémon that starts the battle."""
    return {seat: next(iter(roster.values())).species for seat, roster in _rosters(episode.input_log).items()}


def _by_turn(log: Sequence[str], turns: int) -> list[Sequence[str]]:
    """The opening, then each turn. A battle stopped at the cap has announced one turn more than it played."""
    starts = [n for n, line in enumerate(log) if line.startswith("|turn|")][:turns]
    return [log[start:end] for start, end in zip([0, *starts], [*starts, len(log)], strict=True)]


def _member(name: str, species: str, ability: str) -> tuple[str, _Member]:
    """Showdown calls a Pokémon that has no nickname by its species, without the forme."""
    known = dex.species(species or name)
    logged = name if species else dex.species(known["baseSpecies"])["name"]
    return logged[:_NAME_LENGTH], _Member(known["name"], dex.to_id(ability))


def _rosters(inputs: Sequence[str]) -> Rosters:
    rosters: Rosters = {}
    for seat, data in (line.split(" ", 2)[1:] for line in inputs if line.startswith(">player ")):
        members = (packed.split("|") for packed in orjson.loads(data)["team"].split("]"))
        rosters[seat] = dict(_member(name, species, ability) for name, species, _, ability, *_ in members)
    return rosters


def _field(tracker: Tracker, rosters: Rosters, side: int) -> dict[str, Any]:
    seats = {}
    for seat, roster in rosters.items():
        seen, active = tracker.teams[seat], tracker.active[seat]
        health = {name: seen[name].current_hp if name in seen else 100 for name in roster}
        seats[seat] = {
            "name": active.name,
            "species": active.forme,
            "types": active.type_names,
            "notes": list(_notes(active)),
            "hp": health | {active.name: active.current_hp},
        }
    places = {"": tracker.field, "Team's side: ": tracker.sides[side], "Foes' side: ": tracker.sides[1 - side]}
    effects = [
        place + WEATHER.get(condition.name, condition.name) + (f" ×{condition.layers}" if condition.layers > 1 else "")
        for place, conditions in places.items()
        for condition in conditions.values()
    ]
    return {"seats": seats, "effects": effects}


def _notes(pokemon: Tracked) -> Iterator[str]:
    if pokemon.is_terastallized:
        yield "Terastallized"
    if pokemon.status and not pokemon.fainted:
        yield STATUSES[pokemon.status.name.lower()]
    yield from (f"{STAT_NAMES.get(stat, stat)} {stage:+}" for stat, stage in pokemon.boosts.items() if stage)
    yield from map(effect_name, pokemon.volatiles.values())


def _call(call: Call, texts: dict[str, int]) -> dict[str, Any]:
    reply = call.reply
    told = {key: getattr(call, key) for key in _CALL_FACTS} | {"reply": reply.text}
    if reply.reasoning:
        told["reasoning"] = reply.reasoning
    if call.message:
        told |= {"message": call.message, "delivered": call.delivered}
    if call.option:
        told["choice"] = choice_text(call)
    if call.error:
        told["error"] = REASONS[call.error]
    if reply.prompt:
        told["shown"] = [(m["role"], texts.setdefault(m["content"], len(texts))) for m in reply.prompt.messages()]
    return told


def choice_text(call: Call) -> str:
    """Empty if the call chose nothing."""
    if call.switch_to:
        return f"{call.switch_to} from the bench"
    if not (option := call.option):
        return ""
    aim = f" on {_AIMS[option.target]}" if option.target in _AIMS else ""
    return "Tera + " * option.tera + dex.move(option.move).name + aim
