"""Follows the public log, which is the same for all four seats, so that no view built on it can leak.

poke-env's DoubleBattle knows two players, so lines are routed to its Pokémon here.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.tracked import Tracked, parse_details
from pokecoord_rl.types.position import Pending, side_of

_COUNTED = re.compile(r"(perish|stockpile|fallen|protosynthesis|quarkdrive)(\w+)")
_ONE_OFF = {"typechange", "Future Sight", "Doom Desire", "Mimic"}
_DELAYS = {"Wish": 1, "Future Sight": 2, "Doom Desire": 2}
_BINDING = {"Bind", "Fire Spin", "Infestation", "Magma Storm", "Sand Tomb", "Whirlpool", "Wrap", "Thunder Cage"}


def public_lines(log: Iterable[str]) -> Iterator[str]:
    """The log without the private half of each `|split|` pair."""
    lines = iter(log)
    for line in lines:
        if line.startswith("|split|"):
            next(lines)
        elif len(line) > 1:
            yield line


def tag(parts: list[str], name: str) -> str:
    """The value of a tag such as `[from] item: Leftovers`."""
    for part in parts[1:]:
        if part.startswith(name):
            return part[len(name) :].strip()
    return ""


def bare(effect: str) -> str:
    return effect.rpartition(": ")[2]


@dataclass
class Condition:
    """Weather, terrain, a room, a screen or a hazard."""

    name: str
    setter: Tracked | None
    setter_item: str | None
    age: int = 0
    layers: int = 1


class Tracker:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.turn = 0
        self.turn_starts = [0]
        self.teams: dict[str, dict[str, Tracked]] = {seat: {} for seat in ("p1", "p2", "p3", "p4")}
        self.active: dict[str, Tracked] = {}
        self.left = dict.fromkeys(self.teams, 3)
        self.tera_used: set[str] = set()
        self.field: dict[str, Condition] = {}
        self.sides: list[dict[str, Condition]] = [{}, {}]
        self.pending: dict[Pending, str] = {}
        """Each with the seat that set it."""
        self._mover: Tracked | None = None
        self._on_entry: dict[str, tuple[str, tuple[str, ...], str | None] | None] = {}

    def read(self, log: Iterable[str]) -> None:
        for line in public_lines(log):
            self.lines.append(line)
            _, kind, *parts = line.split("|")
            if "[from] ability:" in line or "[from] item:" in line:
                self._note_cause(kind, parts)
            if handler := _HANDLERS.get(kind):
                handler(self, parts)

    def find(self, ident: str) -> Tracked | None:
        if ident[:2] not in self.teams:
            return None
        return self.active.get(ident[:2]) if ident[2] != ":" else self.teams[ident[:2]].get(ident[4:])

    def _note_cause(self, kind: str, parts: list[str]) -> None:
        category, _, name = tag(parts, "[from]").partition(": ")
        subject, other = self.find(parts[0]), self.find(tag(parts, "[of]"))
        if category == "item":
            holder = other if other and kind == "-damage" else subject
            # A berry that takes effect is gone, and may have been another's.
            if holder and holder.shown_item is None and not name.endswith("Berry"):
                holder.shown_item = dex.to_id(name)
            return
        id = dex.to_id(name)
        is_subjects = kind in ("-heal", "-item", "-enditem", "-ability") and id not in ("hospitality", "frisk")
        owner = subject if is_subjects or not other else other
        if owner and owner.could_have(id):
            owner.reveal_ability(id)

    def _enter(self, ident: str, details: str) -> Tracked:
        seat, name = ident[:2], ident[5:]
        known = self.teams[seat].get(name)
        self._on_entry[seat] = (known.condition, known.shown_moves, known.shown_item) if known else None
        pokemon = self.active[seat] = self.teams[seat][name] = known or Tracked(seat, name, details)
        forme, _, tera = parse_details(details)
        if forme != pokemon.forme:
            pokemon.change_forme(forme, lasting=True)
        if tera:
            pokemon.terastallize(tera)
        else:
            pokemon.lose_tera()  # what was seen to Terastallize may have been an Illusion
        return pokemon

    def _switch(self, parts: list[str]) -> None:
        outgoing, by = self.active.get(parts[0][:2]), tag(parts, "[from]")
        passer = copy.deepcopy(outgoing) if by in ("Baton Pass", "Shed Tail") else None
        if outgoing:
            outgoing.leave()
        pokemon = self._enter(parts[0], parts[1])
        pokemon.set_hp_status(parts[2])
        if passer:
            pokemon.inherit(passer, by)

    def _replace(self, parts: list[str]) -> None:
        """An Illusion breaks: what was seen since the disguise came in belongs to the real Pokémon."""
        seat = parts[0][:2]
        disguise, before = self.active[seat], self._on_entry[seat]
        real = self._enter(parts[0], parts[1])
        if real is disguise:
            return
        condition, moves, item = before or ("100/100", (), None)
        real.set_hp_status(disguise.condition)
        real.copy_boosts(disguise)
        if disguise.is_terastallized and disguise.tera_type:
            real.terastallize(disguise.tera_type.name)
            disguise.lose_tera()
        real.volatiles, real.has_acted, real.own_ability = disguise.volatiles, disguise.has_acted, "illusion"
        real.last_pick, real.guarded_in = disguise.last_pick, disguise.guarded_in
        real.shown_moves = tuple(dict.fromkeys(real.shown_moves + disguise.shown_moves[len(moves) :]))
        if disguise.shown_item != item:
            real.shown_item = disguise.shown_item
        disguise.leave()
        disguise.set_hp_status(condition)
        disguise.shown_moves, disguise.shown_item = moves, item
        if before is None:
            del self.teams[seat][disguise.name]

    def _move(self, parts: list[str]) -> None:
        user = self._mover = self.active[parts[0][:2]]
        id, cause = dex.to_id(parts[1]), bare(tag(parts, "[from]"))
        user.has_acted = True
        user.last_pick = user.last_pick if cause or id == "struggle" else id
        user.volatiles.pop("charging", None)
        user.volatiles.pop("Glaive Rush", None)
        user.volatiles.pop("Destiny Bond", None)
        # Sleep Talk calls the user's own moves; every other caller borrows.
        own = cause in ("", "Sleep Talk") and not user.copied and id != "struggle" and id != user.volatiles.get("Mimic")
        if own and id not in user.shown_moves:
            user.shown_moves += (id,)
        # The line of a move that fails is marked.
        if parts[1] in _DELAYS and parts[2][:2] in self.teams and "[still]" not in parts:
            self.pending[Pending(parts[1], parts[2][:2], self.turn + _DELAYS[parts[1]])] = user.seat

    def _cant(self, parts: list[str]) -> None:
        subject = self.active[parts[0][:2]]
        if parts[1].startswith("ability: "):
            subject.reveal_ability(dex.to_id(bare(parts[1])))
        blocked = self.find(tag(parts, "[of]")) or subject
        blocked.has_acted = True
        for ended in ("recharging", "charging", "Glaive Rush", "Destiny Bond"):
            blocked.volatiles.pop(ended, None)

    def _faint(self, parts: list[str]) -> None:
        pokemon = self.active[parts[0][:2]]
        pokemon.leave()
        pokemon.faint()
        pokemon.lose_tera()
        self.left[pokemon.seat] -= 1

    def _hp(self, parts: list[str]) -> None:
        if tag(parts, "[from]") == "move: Revival Blessing":
            self.left[parts[0][:2]] += 1
        if pokemon := self.find(parts[0]):
            pokemon.set_hp_status(parts[1])

    def _ability(self, parts: list[str]) -> None:
        pokemon, id = self.active[parts[0][:2]], dex.to_id(parts[1])
        if tag(parts, "[from]"):
            pokemon.gained_ability = id
            if bare(tag(parts, "[from]")) == "Trace" and (traced := self.find(tag(parts, "[of]"))):
                traced.reveal_ability(id)
        elif pokemon.gained_ability is None and not pokemon.could_have(id):
            pokemon.gained_ability = id
        else:
            pokemon.reveal_ability(id)

    def _item(self, parts: list[str]) -> None:
        if holder := self.find(parts[0]):
            holder.shown_item = dex.to_id(parts[1])
        if bare(tag(parts, "[from]")) != "Frisk" and (giver := self.find(tag(parts, "[of]"))):
            giver.shown_item = ""

    def _activate(self, parts: list[str]) -> None:
        subject, other = self.find(parts[0]), self.find(tag(parts, "[of]"))
        if subject is None:
            return
        name = bare(parts[1])
        if name in ("Skill Swap", "Wandering Spirit", "Mummy", "Lingering Aroma"):
            traded = [each and each.likely_ability for each in (other, subject)]
            for involved in (subject, other, self.find(parts[2]) if parts[2:] else None):
                if involved:
                    involved.gained_ability = involved.traded_ability = ""
            if other and name == "Skill Swap" and len(parts) > 4:
                subject.gained_ability, other.gained_ability = dex.to_id(parts[2]), dex.to_id(parts[3])
                subject.traded_ability, other.traded_ability = (ability or "" for ability in traded)
        elif parts[1].startswith("ability: ") and subject.could_have(dex.to_id(name)):
            subject.reveal_ability(dex.to_id(name))
        elif parts[1].startswith("item: ") and subject.shown_item is None:
            subject.shown_item = dex.to_id(name)
        if name == "Poltergeist":
            subject.shown_item = dex.to_id(parts[2])
        elif name == "Symbiosis" and other:
            subject.shown_item, other.shown_item = "", dex.to_id(parts[2])
        elif name in _BINDING:
            subject.volatiles[name] = f"bound by {name}"

    def _start(self, parts: list[str]) -> None:
        pokemon, name = self.active[parts[0][:2]], bare(parts[1])
        if parts[1].startswith("ability: "):
            pokemon.reveal_ability(dex.to_id(name))
        if name == "typechange":
            mirrored = self.find(tag(parts, "[of]")) if parts[2].startswith("[") else None
            pokemon.start_effect(name, "/".join(mirrored.type_names) if mirrored else parts[2])
        elif counted := _COUNTED.fullmatch(name):
            pokemon.volatiles[counted[1]] = f"{counted[1]} {counted[2]}"
        elif name == "Mimic":
            pokemon.volatiles[name] = dex.to_id(parts[2])
        elif name not in _ONE_OFF:
            pokemon.volatiles[name] = f"{name} ({parts[2]})" if name in ("Disable", "typeadd") else name

    def _end(self, parts: list[str]) -> None:
        if pokemon := self.find(parts[0]):
            name = bare(parts[1])
            pokemon.volatiles.pop(name, None)
            pokemon.volatiles.pop(dex.to_id(name), None)
            if name == "typechange":
                pokemon.end_effect(name)

    def _single_turn(self, parts: list[str]) -> None:
        if pokemon := self.find(parts[0]):
            pokemon.roosting |= parts[1] == "move: Roost"
            pokemon.guarded_in = self.turn if bare(parts[1]) == "Protect" else pokemon.guarded_in

    def _condition(self, name: str, parts: list[str]) -> Condition:
        setter = self.find(tag(parts, "[of]")) or self._mover
        return Condition(name, setter, setter.shown_item if setter else None)

    def _weather(self, parts: list[str]) -> None:
        if parts[0] == "none":
            self.field.pop("weather", None)
        elif "[upkeep]" not in parts:
            self.field["weather"] = self._condition(parts[0], parts)

    def _field_start(self, parts: list[str]) -> None:
        self.field[_field_key(parts[0])] = self._condition(bare(parts[0]), parts)

    def _side_start(self, parts: list[str]) -> None:
        side, name = self.sides[side_of(parts[0])], bare(parts[1])
        if name in side:
            side[name].layers += 1
        else:
            side[name] = self._condition(name, parts)

    def _upkeep(self, _: list[str]) -> None:
        for conditions in (self.field, *self.sides):
            for condition in conditions.values():
                condition.age += 1
        for pokemon in self.active.values():
            pokemon.roosting = False
        self.pending = {pending: setter for pending, setter in self.pending.items() if pending.turn > self.turn}

    def _turn(self, parts: list[str]) -> None:
        self.turn = int(parts[0])
        self.turn_starts.append(len(self.lines))

    def _terastallize(self, parts: list[str]) -> None:
        pokemon = self.active[parts[0][:2]]
        pokemon.terastallize(parts[1])
        if pokemon.forme == "Morpeko-Hangry":  # which then stays so on the bench
            pokemon.lasting_forme = pokemon.forme
        self.tera_used.add(parts[0][:2])

    def _swap_boosts(self, parts: list[str]) -> None:
        one, other = (self.active[ident[:2]].boosts for ident in parts[:2])
        for stat in list(one) if parts[2].startswith("[") else parts[2].split(", "):
            one[stat], other[stat] = other[stat], one[stat]

    def _clear_all_boosts(self, _: list[str]) -> None:
        for pokemon in self.active.values():
            pokemon.clear_boosts()


def _field_key(effect: str) -> str:
    return "terrain" if effect.endswith("Terrain") else bare(effect)


_Handler = Callable[[Tracker, list[str]], object]


def _on_subject(change: Callable[[Tracked, list[str]], object]) -> _Handler:
    return lambda tracker, parts: (pokemon := tracker.find(parts[0])) and change(pokemon, parts)


_HANDLERS: dict[str, _Handler] = {
    "switch": Tracker._switch,
    "drag": Tracker._switch,
    "replace": Tracker._replace,
    "move": Tracker._move,
    "cant": Tracker._cant,
    "faint": Tracker._faint,
    "turn": Tracker._turn,
    "upkeep": Tracker._upkeep,
    "-damage": Tracker._hp,
    "-heal": Tracker._hp,
    "-sethp": Tracker._hp,
    "-ability": Tracker._ability,
    "-item": Tracker._item,
    "-activate": Tracker._activate,
    "-start": Tracker._start,
    "-end": Tracker._end,
    "-weather": Tracker._weather,
    "-fieldstart": Tracker._field_start,
    "-sidestart": Tracker._side_start,
    "-terastallize": Tracker._terastallize,
    "-swapboost": Tracker._swap_boosts,
    "-clearallboost": Tracker._clear_all_boosts,
    "-fieldend": lambda t, parts: t.field.pop(_field_key(parts[0]), None),
    "-sideend": lambda t, parts: t.sides[side_of(parts[0])].pop(bare(parts[1]), None),
    "-swapsideconditions": lambda t, _: t.sides.reverse(),
    "-copyboost": lambda t, parts: t.active[parts[0][:2]].copy_boosts(t.active[parts[1][:2]]),
    "-transform": lambda t, parts: t.active[parts[0][:2]].copy(t.active[parts[1][:2]]),
    "detailschange": _on_subject(lambda p, parts: p.change_forme(parse_details(parts[1])[0], lasting=True)),
    "-formechange": _on_subject(lambda p, parts: p.change_forme(parts[1], lasting=False)),
    "-status": _on_subject(lambda p, parts: setattr(p, "status", parts[1])),
    "-curestatus": _on_subject(lambda p, _: p.cure_status()),
    "-enditem": _on_subject(lambda p, _: setattr(p, "shown_item", "")),
    "-boost": _on_subject(lambda p, parts: p.boost(parts[1], int(parts[2]))),
    "-unboost": _on_subject(lambda p, parts: p.boost(parts[1], -int(parts[2]))),
    "-setboost": _on_subject(lambda p, parts: p.set_boost(parts[1], max(-6, min(6, int(parts[2]))))),
    "-clearboost": _on_subject(lambda p, _: p.clear_boosts()),
    "-clearnegativeboost": _on_subject(lambda p, _: p.clear_negative_boosts()),
    "-clearpositiveboost": _on_subject(lambda p, _: p.clear_positive_boosts()),
    "-invertboost": _on_subject(lambda p, _: p.invert_boosts()),
    "-mustrecharge": _on_subject(lambda p, _: p.volatiles.update(recharging="must recharge")),
    "-prepare": _on_subject(lambda p, parts: p.volatiles.update(charging=f"charging {parts[1]}")),
    "-anim": _on_subject(lambda p, _: p.volatiles.pop("charging", None)),
    "-singleturn": Tracker._single_turn,
    "-singlemove": _on_subject(lambda p, parts: p.volatiles.update({bare(parts[1]): bare(parts[1])})),
}
