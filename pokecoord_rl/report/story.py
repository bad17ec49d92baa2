"""An episode as the viewer shows it: turn by turn, the field, the talk and what came of it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from pokecoord_rl.evaluate.review.decisions import Reviewed
from pokecoord_rl.evaluate.review.run import BLUNDER
from pokecoord_rl.game.prompts.replies import REASONS
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import STAT_NAMES, STATUSES, WEATHER, Narrator, effect_name
from pokecoord_rl.game.state.tracked import Tracked
from pokecoord_rl.game.state.tracker import Tracker
from pokecoord_rl.report.showdown import showdown_replay
from pokecoord_rl.rollout.records import result_name
from pokecoord_rl.types import Call, Episode
from pokecoord_rl.types.position import SIDES, Option

_AIMS = {"left": "the left foe", "right": "the right foe", "partner": "the partner", "self": "itself"}
_AIMS |= {"foes": "both foes", "all": "foes and partner"}
_FACTS = ("draw", "side", "arm", "hp_margin", "prompt_tokens", "completion_tokens")
_CALL_FACTS = ("at", "seat", "kind", "fallback")


def story(episode: Episode, review: Sequence[Reviewed] = ()) -> dict[str, Any]:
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
        steps.append(
            step | {"events": Narrator(team[0]).lines(tracker.lines[start:]), "calls": [], "opponent_calls": []}
        )
    steps[0]["events"][:0] = opening_events
    for whose in ("calls", "opponent_calls"):
        for call in getattr(episode, whose):
            steps[call.turn - 1][whose].append(_call(call, texts))
    if review:
        _add_review(steps, episode, review)
    facts = {key: getattr(episode, key) for key in _FACTS} | {
        "sight": episode.rules.sight,
        "result": result_name(episode),
    }
    return facts | {
        "team": team,
        "foes": foes,
        "steps": steps,
        "texts": list(texts),
        "replay": showdown_replay(episode),
    }


def _add_review(steps: list[dict[str, Any]], episode: Episode, review: Sequence[Reviewed]) -> None:
    """A turn's chance is that before its first decision. A turn without one has none."""
    for decision in review:
        step = steps[decision.turn - 1]
        step.setdefault("win_chance", decision.win_chance)
        verdict = {"regret": decision.regret, "alone": decision.regret_alone, "blunder": decision.regret >= BLUNDER}
        step.setdefault("verdicts", []).append(verdict | {"better": decision.better})
    steps[-1]["win_chance"] = episode.win_chance


def search_words(episode: Episode) -> str:
    """The battle's Pokémon and the words of the team's chat, each once."""
    names = (name for roster in _rosters(episode.input_log).values() for name in roster)
    return " ".join(dict.fromkeys(re.findall(r"[^\W_]+", " ".join([*names, *episode.messages]).lower())))


def _by_turn(log: Sequence[str], turns: int) -> list[Sequence[str]]:
    """The opening, then each turn. A battle stopped at the cap has announced one turn more than it played."""
    starts = [n for n, line in enumerate(log) if line.startswith("|turn|")][:turns]
    return [log[start:end] for start, end in zip([0, *starts], [*starts, len(log)], strict=True)]


def _rosters(inputs: Sequence[str]) -> dict[str, list[str]]:
    players = (line.split(" ", 2)[1:] for line in inputs if line.startswith(">player "))
    return {seat: [packed.split("|")[0] for packed in orjson.loads(data)["team"].split("]")] for seat, data in players}


def _field(tracker: Tracker, rosters: dict[str, list[str]], side: int) -> dict[str, Any]:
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
        told["choice"] = f"{call.switch_to} from the bench" if call.switch_to else _move(call.option)
    if call.error:
        told["error"] = REASONS[call.error]
    if reply.prompt:
        told["shown"] = [(m["role"], texts.setdefault(m["content"], len(texts))) for m in reply.prompt.messages()]
    return told


def _move(option: Option) -> str:
    aim = f" on {_AIMS[option.target]}" if option.target in _AIMS else ""
    return "Tera + " * option.tera + dex.move(option.move).name + aim
