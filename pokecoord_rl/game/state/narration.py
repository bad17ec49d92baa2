"""Tells lines of the public log in English sentences, each of which names whom it is about."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.tracker import bare, tag
from pokecoord_rl.types.position import side_of

STATUSES = {"brn": "burned", "par": "paralyzed", "slp": "asleep", "frz": "frozen", "psn": "poisoned"}
STATUSES |= {"tox": "badly poisoned"}
STAT_NAMES = {"atk": "Atk", "def": "Def", "spa": "SpA", "spd": "SpD", "spe": "Spe"}
WEATHER = {"RainDance": "Rain", "SunnyDay": "Sun", "Snowscape": "Snow"}

# What a line says of its subject; {1} and {2} are the line's next fields.
_PHRASES = {
    "switch": "came in",
    "drag": "was dragged in",
    "replace": "was revealed behind an Illusion",
    "faint": "fainted",
    "detailschange": "became {1}",
    "-formechange": "became {1}",
    "-transform": "transformed into {1}",
    "-terastallize": "Terastallized to {1}",
    "-status": "is now {1}",
    "-curestatus": "is no longer {1}",
    "-boost": "gained {2} {1}",
    "-unboost": "lost {2} {1}",
    "-setboost": "maxed its {1}",
    "-copyboost": "copied the stat changes of {1}",
    "-swapboost": "swapped stat changes with {1}",
    "-invertboost": "had its stat changes inverted",
    "-clearboost": "lost its stat changes",
    "-clearnegativeboost": "lost its stat drops",
    "-supereffective": "took a super-effective hit",
    "-resisted": "resisted the hit",
    "-crit": "took a critical hit",
    "-immune": "was immune",
    "-notarget": "had no target",
    "-ability": "showed {1}",
    "-item": "holds {1}",
    "-enditem": "used or lost its {1}",
    "-activate": "was affected by {1}",
    "-block": "was shielded by {1}",
    "-start": "came under {1}",
    "-end": "is no longer under {1}",
    "-prepare": "began to charge {1}",
    "-hitcount": "was hit {1} times",
}
_BY_EFFECT = {
    ("-activate", "Protect"): "protected itself",
    ("-activate", "confusion"): "is confused",
    ("-activate", "Skill Swap"): "swapped abilities",
    ("-activate", "trapped"): "can no longer switch out",
    ("-start", "confusion"): "became confused",
    ("-start", "typechange"): "changed its type",
    ("-start", "typeadd"): "gained a type",
    ("-start", "Substitute"): "put up a Substitute",
    ("-end", "Substitute"): "lost its Substitute",
    ("-end", "confusion"): "is no longer confused",
    **{("-start", move): f"set {move} to strike in two turns" for move in ("Future Sight", "Doom Desire")},
    **{("-end", move): f"was struck by {move}" for move in ("Future Sight", "Doom Desire")},
    ("cant", "par"): "was too paralyzed to move",
    ("cant", "slp"): "stayed asleep",
    ("cant", "frz"): "stayed frozen",
    ("cant", "flinch"): "flinched",
    ("cant", "recharge"): "had to recharge",
    ("cant", "nopp"): "had no PP left",
}
_CAUSES = {"brn": "its burn", "psn": "poison", "Recoil": "recoil", "drain": "draining", "stealeat": "a theft"}
_CAUSES |= {"lockedmove": "", "partiallytrapped": "being bound"}
_AT_END_OF_TURN = {"brn", "psn", "Leftovers", "Black Sludge", "Sandstorm", "Leech Seed", "Grassy Terrain", "Salt Cure"}
_AT_END_OF_TURN |= {"Curse", "Wish", "Poison Heal", "Rain Dish", "Ice Body", "Flame Orb", "Toxic Orb", "Bad Dreams"}
_COUNTED = re.compile(r"(perish|stockpile|fallen|protosynthesis|quarkdrive) ?(\w+)")
_ACTIONS = ("move", "switch", "cant", "-terastallize", "upkeep")
_IDENT = re.compile(r"p[1-4][ab]?: ")


class Event(NamedTuple):
    subject: str
    """Empty for what befalls the field, whose phrase is a whole sentence."""
    phrase: str
    has_cause: bool = False
    starts_line: bool = False


def effect_name(effect: str) -> str:
    """In English, where Showdown gives an id and a count, as in `quarkdrivespa`."""
    if not (counted := _COUNTED.fullmatch(effect)):
        return dex.showdown_tables()["moves"].get(effect, {"name": effect})["name"]
    id, amount = counted.groups()
    if amount in STAT_NAMES:
        return f"{dex.name_of('abilities', id)} on its {STAT_NAMES[amount]}"
    return {"perish": "a perish count of {}", "stockpile": "Stockpile {}", "fallen": "the might of {} fallen"}[
        id
    ].format(amount)


class Narrator(NamedTuple):
    """From `seat`. Of the seats in `hidden` it tells only that they acted."""

    seat: str
    hidden: tuple[str, ...] = ()

    def who(self, ident: str) -> str:
        own = "your" if ident[:2] == self.seat else "ally"
        place = own if side_of(ident) == side_of(self.seat) else "left" if ident[1] in "12" else "right"
        if ident[:2] in self.hidden:
            return "a foe" if len(self.hidden) > 1 else f"the {place} foe"
        return f"{place} {ident.partition(': ')[2]}"

    def lines(self, log: Iterable[str]) -> list[str]:
        """One for each action, and one for each effect at the end of a turn."""
        groups: list[list[Event]] = [[]]
        for event in self.events(log):
            groups += [[]] * event.starts_line
            groups[-1].append(event)
        return [" ".join(_sentences(group)) for group in groups if group]

    def events(self, log: Iterable[str]) -> Iterator[Event]:
        mover, pending_break = "", False
        for line in log:
            _, kind, *parts = line.split("|")
            mover = parts[0] if kind == "move" else mover
            pending_break |= kind in _ACTIONS or bare(tag(parts, "[from]")) in _AT_END_OF_TURN or "[upkeep]" in parts
            about_a_pokemon = bool(parts and _IDENT.match(parts[0])) and not kind.startswith("-side")
            if about_a_pokemon and parts[0][:2] in self.hidden:
                if kind == "move":
                    yield Event(self.who(parts[0]), "acted", starts_line=True)
                    pending_break = False
            elif about_a_pokemon and self._betrays_a_hidden_foe(kind, parts):
                continue
            elif phrase := self._of_pokemon(kind, parts, mover) if about_a_pokemon else self._of_field(kind, parts):
                cause = self._cause(kind, parts)
                yield Event(self.who(parts[0]) if about_a_pokemon else "", phrase + cause, bool(cause), pending_break)
                pending_break = False

    def _has_hidden_cause(self, parts: list[str]) -> bool:
        owner = tag(parts, "[of]")
        return owner[:2] in self.hidden if owner else bool(self.hidden) and tag(parts, "[from]").startswith("move: ")

    def _betrays_a_hidden_foe(self, kind: str, parts: list[str]) -> bool:
        """An activation may name a foe's move, as Poltergeist's does."""
        names_a_move = kind == "-activate" and parts[1].startswith("move: ") and bare(parts[1]) != "Protect"
        return bool(self.hidden) and (
            names_a_move or (kind in ("-activate", "-ability") and self._has_hidden_cause(parts))
        )

    def _plain(self, field: str) -> str:
        if _IDENT.match(field):
            return self.who(field)
        text = bare(field).partition(",")[0]
        return STATUSES.get(text) or STAT_NAMES.get(text) or WEATHER.get(text) or effect_name(text)

    def _cause(self, kind: str, parts: list[str]) -> str:
        source, owner = tag(parts, "[from]"), tag(parts, "[of]")
        name = _CAUSES[source] if source in _CAUSES else self._plain(source)
        if not name or self._has_hidden_cause(parts):
            return ""
        if source.startswith(("item: ", "ability: ")):
            # On a heal or a change of item, `[of]` names the other party and not the owner.
            is_own = not owner or owner == parts[0] or kind in ("-heal", "-item", "-enditem", "-ability")
            is_own = is_own and name not in ("Hospitality", "Frisk") and bool(_IDENT.match(parts[0]))
            name = f"its {name}" if is_own else f"{self.who(owner)}'s {name}" if owner else name
        return f" {'from' if kind in ('-damage', '-heal') else 'through'} {name}"

    def _of_field(self, kind: str, parts: list[str]) -> str | None:
        if kind in ("-sidestart", "-sideend"):
            side = "your side" if side_of(parts[0]) == side_of(self.seat) else "the foes' side"
            return f"{self._plain(parts[1])} {'was set' if kind == '-sidestart' else 'ended'} on {side}"
        if kind == "-weather" and "[upkeep]" not in parts:
            return "the weather cleared" if parts[0] == "none" else f"{self._plain(parts[0])} began"
        if kind in ("-fieldstart", "-fieldend"):
            return f"{self._plain(parts[0])} {'began' if kind == '-fieldstart' else 'ended'}"
        return {"-clearallboost": "all stat changes ended", "-swapsideconditions": "the sides' effects swapped"}.get(
            kind
        )

    def _of_pokemon(self, kind: str, parts: list[str], mover: str) -> str | None:
        effect = bare(parts[1]) if parts[1:] else ""
        if kind == "move":
            is_aimed = dex.move(dex.to_id(effect)).target in ("normal", "any", "adjacentFoe", "adjacentAlly")
            target = parts[2] if parts[2:] and _IDENT.match(parts[2]) and parts[2] != parts[0] else ""
            return f"used {effect}" + (
                f" on {self.who(target)}" if is_aimed and target and not tag(parts, "[spread]") else ""
            )
        if kind in ("-damage", "-heal", "-sethp"):
            if effect == "0 fnt":
                return "lost its last HP" if tag(parts, "[from]") else None
            verb = {"-heal": "rose", "-damage": "fell"}.get(kind, "went")
            return f"{verb} to {effect.partition('/')[0]}%"
        if ("[silent]" in parts and not (kind == "-start" and effect.startswith("perish"))) or effect == "Illusion":
            return None
        if kind == "-miss":
            return f"missed {self.who(parts[1])}" if parts[1:] and _IDENT.match(parts[1]) else "missed"
        if kind == "-fail":
            return "kept its stats" if effect == "unboost" else "failed" if parts[0] == mover else "was not affected"
        if (kind, effect) in _BY_EFFECT:
            return _BY_EFFECT[kind, effect]
        if kind == "cant":
            blocked = tag(parts, "[of]")
            return (
                f"blocked {self.who(blocked)} with {effect}" if blocked else f"was held back by {self._plain(effect)}"
            )
        if kind in ("-boost", "-unboost") and parts[2] == "0":
            return f"was at the limit of its {self._plain(effect)}"
        if kind == "-activate" and parts[1].startswith(("ability: ", "item: ")):
            return f"activated {effect}"
        return _PHRASES[kind].format(*map(self._plain, parts)) if kind in _PHRASES else None


def _sentences(events: Iterable[Event]) -> Iterator[str]:
    """What befalls one Pokémon in a row is one sentence, but whatever has a cause of its own stands alone."""
    numbered = enumerate(events)
    for (subject, _), run in groupby(
        numbered, lambda pair: (pair[1].subject, pair[0] if pair[1].has_cause or not pair[1].subject else None)
    ):
        *others, last = (event.phrase for _, event in run)
        sentence = f"{subject} {', '.join(others)}{' and ' * bool(others)}{last}.".strip()
        yield sentence[0].upper() + sentence[1:]
