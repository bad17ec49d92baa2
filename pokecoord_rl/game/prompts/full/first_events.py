"""Events as prompt version 1 words them. A version's text is fixed; later ones and the viewer use `narration`."""

import re
from collections.abc import Iterable

from pokecoord_rl.game.state.narration import STAT_NAMES, STATUSES
from pokecoord_rl.game.state.tracker import bare, tag
from pokecoord_rl.sim.worker import SEATS
from pokecoord_rl.types.position import View, side_of

# What a line says of its subject; {1} and {2} are the line's next fields.
_PHRASES = {
    "switch": "came in",
    "drag": "was dragged in",
    "replace": "was revealed behind an Illusion",
    "faint": "fainted",
    "cant": "could not move ({1})",
    "detailschange": "became {1}",
    "-formechange": "became {1}",
    "-transform": "transformed",
    "-terastallize": "Terastallized to {1}",
    "-status": "is {1}",
    "-curestatus": "is no longer {1}",
    "-boost": "{1} +{2}",
    "-unboost": "{1} -{2}",
    "-setboost": "{1} maxed",
    "-clearboost": "lost its stat changes",
    "-clearnegativeboost": "lost its stat drops",
    "-supereffective": "was weak to it",
    "-resisted": "resisted",
    "-crit": "took a crit",
    "-immune": "was immune",
    "-miss": "missed",
    "-fail": "failed",
    "-ability": "has {1}",
    "-item": "holds {1}",
    "-enditem": "used or lost {1}",
    "-activate": "triggered {1}",
    "-block": "was shielded by {1}",
    "-start": "is under {1}",
    "-end": "is out of {1}",
    "-prepare": "is charging",
    "-hitcount": "was hit {1} times",
}
_FIELD_PHRASES = {"-fieldstart": "{0} began", "-fieldend": "{0} ended", "-clearallboost": "all stat changes ended"}
_NAMED_TWICE = re.compile(r" on ([^;,]+); \1 ")
_ACTIONS = ("move", "switch", "cant", "-terastallize")


def _who(view: View, ident: str) -> str | None:
    """None for a foe that the seat cannot see."""
    name = ident.partition(": ")[2]
    if side_of(ident) == side_of(view.seat):
        return f"your {name}" if ident[:2] == view.seat else f"ally {name}"
    return None if not view.sees(ident[:2]) else f"{'left' if ident[1] in '12' else 'right'} {name}"


def _plain(field: str) -> str:
    text = bare(field).partition(",")[0]
    return STATUSES.get(text) or STAT_NAMES.get(text) or text


def _phrase(view: View, kind: str, parts: list[str]) -> str | None:
    source, cause = tag(parts, "[of]"), _plain(tag(parts, "[from]"))
    hidden = view.hidden_places and (
        _who(view, source) is None if source else tag(parts, "[from]").startswith("move: ")
    )
    if view.hidden_places and kind == "-activate" and parts[1].startswith("move: "):
        return None  # it may name a foe's move, as Poltergeist does
    if kind == "move":
        aimed = len(parts) > 2 and parts[2][:1] == "p" and parts[2] != parts[0] and not tag(parts, "[spread]")
        return f"used {parts[1]}" + (f" on {_who(view, parts[2]) or 'a foe'}" if aimed else "")
    if kind in ("-damage", "-heal", "-sethp"):
        if parts[1] == "0 fnt" and not cause:
            return None
        phrase = f"{'fell' if kind == '-damage' else 'went'} to {parts[1].split('/')[0].split()[0]}%"
    elif kind == "-start" and parts[1] == "typechange":
        phrase = "changed type"
    elif kind in _PHRASES and "[silent]" not in parts and not (hidden and kind in ("-activate", "-ability")):
        phrase = _PHRASES[kind].format(*map(_plain, parts))
    else:
        return None
    return f"{phrase} ({cause})" if cause and not hidden else phrase


def narrate(view: View, lines: Iterable[str]) -> list[str]:
    """One line for each action, with its consequences gathered by whom they befell."""
    actions: list[dict[str, list[str]]] = [{}]
    for line in lines:
        _, kind, *parts = line.split("|")
        if kind in _FIELD_PHRASES:
            actions[-1].setdefault("the field:", []).append(_FIELD_PHRASES[kind].format(*map(_plain, parts)))
        elif kind == "turn" or (kind == "-weather" and "[upkeep]" in parts):
            actions.append({})
        elif parts and parts[0][:2] in SEATS and kind != "player":
            who, phrase = _who(view, parts[0]), _phrase(view, kind, parts)
            if who is None and kind == "move":
                who, phrase = "a foe", "acted"
            if kind in _ACTIONS:
                actions.append({})
            if who and phrase:
                actions[-1].setdefault(who, []).append(phrase)
    told = ("; ".join(f"{who} {', '.join(what)}" for who, what in action.items()) for action in actions if action)
    return [_NAMED_TWICE.sub(r" on \1: it ", line) for line in told]
