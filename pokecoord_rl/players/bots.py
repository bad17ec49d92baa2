"""Scripted players. They know what their seat knows."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pokecoord_rl.game.prompts.labels import (
    brief_label,
    compact_partner_labels,
    full_name,
    option_numbers,
)
from pokecoord_rl.game.prompts.mentions import mentions
from pokecoord_rl.game.prompts.replies import name_key
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import Estimate, expected, net, partner_attacks
from pokecoord_rl.game.state.rough_damage import ROUGH
from pokecoord_rl.game.state.simulated_damage import SIMULATED
from pokecoord_rl.game.state.tactics import Tactic, partner_tactics, tactics
from pokecoord_rl.players.search.talking import search
from pokecoord_rl.players.teachers.apprentice import apprentice, reckoner
from pokecoord_rl.players.teachers.babbler import babbler
from pokecoord_rl.types import Observation, Reply
from pokecoord_rl.types.position import Option, View

Script = Callable[[Observation, Hints], str]


def _plain_options(view: View) -> list[Option]:
    """Bots do not Terastallize, aim at their partner or switch unless they must."""
    moves = [o for o in view.options if o.kind == "move" and not o.tera]
    return [option for option in moves if option.target != "partner"] or moves or list(view.options)


def _choose(view: View, option: Option) -> str:
    return f"CHOOSE {view.options.index(option) + 1}"


def hardest_hit(view: View) -> Option:
    return max(_plain_options(view), key=lambda option: expected(view, option, ROUGH))


def max_damage(obs: Observation, hints: Hints) -> str:
    return _choose(obs.view, hardest_hit(obs.view))


def max_power(obs: Observation, hints: Hints) -> str:
    powers = {option: dex.move(option.move).power if option.move else 0 for option in _plain_options(obs.view)}
    strongest = [option for option, power in powers.items() if power == max(powers.values())]
    return _choose(obs.view, strongest[obs.seed % len(strongest)])


def any_option(obs: Observation, hints: Hints) -> str:
    return f"CHOOSE {obs.seed % len(obs.view.options) + 1}"


def talker(obs: Observation, hints: Hints) -> str:
    """Says what it sees and plans, tells its partner its best attack, and does what it is asked."""
    view = obs.view
    if obs.may_speak and not obs.sent and "active" in view.request:
        if view.blind:
            return "SAY I cannot see the foes. What should I use?"
        seen = (f"{place} {foe.name} at {foe.health:.0%}" for place in view.foes if (foe := view.at(place)))
        message = f"SAY I see {' and '.join(seen)}. I will use {full_name(view, hardest_hit(view))}."
        if attacks := partner_attacks(view, ROUGH):
            message += f" You use {full_name(view, max(attacks, key=lambda option: net(attacks[option])), '')}."
        return message
    partners = view.partner.members[0].moves
    for message in reversed(obs.received):
        if request := mentions(message, partners, view.me.moves)[1]:
            for option in _plain_options(view):
                if request.matches(option.move, option.target):
                    return _choose(view, option)
    return max_damage(obs, hints)


def _with_any_mark(marks: Mapping[Option, Tactic | None], rng: random.Random) -> Option:
    """Few options have a mark. Drawing a mark or none first lets a student see each as often."""
    mark = rng.choice(list(dict.fromkeys(marks.values())))
    return rng.choice([option for option in marks if marks[option] == mark])


def novice(obs: Observation, hints: Hints) -> str:
    """Random legal play in the brief wording. One time in eight it first says which option it will take."""
    view, rng = obs.view, random.Random(obs.seed)
    marks = dict.fromkeys(view.options) | tactics(view, SIMULATED) if hints == "tactics" else {}
    label = brief_label(view, _with_any_mark(marks, rng) if marks else rng.choice(view.options), hints)
    if obs.sent and name_key(obs.sent[-1]) in option_numbers(view):
        return f"Choose {obs.sent[-1]}"
    return f"{'Say' if obs.may_speak and rng.random() < 1 / 8 else 'Choose'} {label}"


def hardest_hit_with_tera(view: View) -> Option:
    with_tera = [option for option in view.options if option.tera and option.target != "partner"]
    return max(with_tera, key=lambda option: expected(view, option, ROUGH), default=hardest_hit(view))


def eager_tera(obs: Observation, hints: Hints) -> str:
    """Max-damage, with Tera at once."""
    return _choose(obs.view, hardest_hit_with_tera(obs.view))


def _wariest(marks: Mapping[Option, Tactic | None]) -> Option | None:
    """A safe guard if there is one, else the hardest hit, with Tera if it can."""
    for wanted in ("safe", "hardest"):
        if marked := [option for option, mark in marks.items() if mark == wanted]:
            return max(marked, key=lambda option: option.tera == (wanted == "hardest"))
    return None


def _warily(view: View, estimate: Estimate) -> str:
    return _choose(view, _wariest(tactics(view, estimate)) or hardest_hit(view))


def wary(obs: Observation, hints: Hints) -> str:
    return _warily(obs.view, ROUGH)


def _advising(obs: Observation, hints: Hints, advice: Option | None, follows: bool) -> str:
    """In the compact wording, a seat that sees advises one that does not. Otherwise both follow the hints' marks."""
    view = obs.view
    if obs.may_speak and not obs.sent and "active" in view.request:
        if view.blind and not obs.received:
            return "SAY help"
        if view.guides_partner and advice:
            labels = zip(partner_tactics(view, SIMULATED), compact_partner_labels(view, "tactics"), strict=True)
            return f"SAY {dict(labels)[advice]}"
    if follows and obs.received and name_key(obs.received[-1]) in option_numbers(view):
        return f"CHOOSE {obs.received[-1]}"
    return _warily(view, SIMULATED)


def guide(obs: Observation, hints: Hints) -> str:
    return _advising(obs, hints, _wariest(partner_tactics(obs.view, SIMULATED)), follows=True)


def chatter(obs: Observation, hints: Hints) -> str:
    """Plays well and talks nonsense: its advice is random, and it takes four in five pieces of advice."""
    rng, marks = random.Random(obs.seed), partner_tactics(obs.view, SIMULATED)
    advice = _with_any_mark(marks, rng) if marks and rng.random() < 0.9 else None
    return _advising(obs, hints, advice, follows=rng.random() < 0.8)


SCRIPTS: dict[str, Script] = {
    "max-damage": max_damage,
    "max-power": max_power,
    "random": any_option,
    "talker": talker,
    "babbler": babbler,
    "novice": novice,
    "apprentice": apprentice,
    "reckoner": reckoner,
    "eager-tera": eager_tera,
    "wary": wary,
    "guide": guide,
    "chatter": chatter,
    "search": search,
}
READ_HINTS = ("babbler", "novice")


@dataclass(frozen=True)
class Bot:
    script: Script
    hints: Hints = "none"

    async def reply(self, obs: Observation) -> Reply:
        return Reply(self.script(obs, self.hints))
