"""How options are named and hinted, in each wording."""

from bisect import bisect_left

from pokecoord_rl.game.prompts.replies import DAMAGE_WORDS, GUARD_WORD, PLAIN_WORD, name_key
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import attacks_of_partner, expected, net, partner_attacks
from pokecoord_rl.game.state.simulated_damage import SIMULATED, hits
from pokecoord_rl.game.state.tactics import partner_tactics, tactics
from pokecoord_rl.game.state.threats import blocked, surely_guards
from pokecoord_rl.types.position import Option, Target, View

_TOP_BUCKET = 15
_WORD_LIMITS = (-1e-9, 0, 0.2, 0.35, 0.5, 0.7)
"""The most damage that each of `DAMAGE_WORDS` stands for. The last word is kept for a knock-out."""


def place_name(view: View, target: Target, partners: bool = False) -> str:
    """`partners` says that the move is the partner's, so that its partner is the reader."""
    if target in ("left", "right"):
        return f"{target} {foe.name if (foe := view.at(target)) else 'foe'}"
    if target == "partner":
        return "you" if partners else "your partner"
    return {"self": "itself", "foes": "both foes", "all": "foes and ally"}[target]


def full_name(view: View, option: Option, newcomer: str | None = None) -> str:
    """`newcomer` is given for a choice of the partner's."""
    if option.kind != "move":
        verb = "Revive" if option.kind == "revive" else "Switch to"
        return f"{verb} {newcomer or view.own.members[option.member].species}"
    aim = "" if option.target == "none" else f" on {place_name(view, option.target, newcomer is not None)}"
    return f"{'Tera + ' * option.tera}{dex.move(option.move).name}{aim}"


def short_name(view: View, option: Option) -> str:
    """For an option that the seat has already read in full."""
    if option.kind != "move":
        return full_name(view, option)
    aim = f" {option.target}" * (option.target in ("left", "right", "partner", "self"))
    return f"{'Tera ' * option.tera}{dex.move(option.move).name}{aim}"


def word(name: str) -> str:
    return name.replace(" ", "")


def compact_name(view: View, option: Option, newcomer: str | None = None) -> str:
    """Always two words."""
    if option.kind != "move":
        return f"{option.kind} {word(newcomer or view.own.members[option.member].species)}"
    return f"{word(dex.move(option.move).name)} {'tera-' * option.tera}{option.target.replace('none', 'now')}"


def brief_name(view: View, option: Option, newcomer: str | None = None) -> str:
    if option.kind != "move":
        return f"{option.kind} {newcomer or view.own.members[option.member].species}"
    return short_name(view, option._replace(tera=False)) + " Tera" * option.tera


def option_numbers(view: View) -> dict[str, int]:
    numbered = list(enumerate(view.options, 1))
    namings = (brief_name, short_name, full_name, compact_name)
    return {name_key(name(view, option)): n for name in namings for n, option in numbered}


def _matchups(view: View, option: Option) -> dict[Target, float]:
    return {place: hit.factor for place, hit in hits(view, option, view.me).items() if view.at(place)}


def full_damage(dealt: dict[Target, float]) -> str:
    return ", ".join(f"{place} {share:.0%}" if len(dealt) > 1 else f"{share:.0%}" for place, share in dealt.items())


def full_label(view: View, option: Option, hints: Hints) -> str:
    hint = ""
    if hints == "types":
        hint = ", ".join(f"x{factor:g} on {place}" for place, factor in _matchups(view, option).items())
    elif hints == "tactics" and (share := blocked(view, option, SIMULATED)):
        hint = f"blocks about {share:.0%}"
    elif hints != "none" and option.kind == "move":
        hint = full_damage(SIMULATED.by_place(view, option, view.me, view.partner.active))
    elif hints != "none":
        hint = f"its best attack {expected(view, option, SIMULATED):.0%}"
    # Each Tera option repeats a plain one that has named its target.
    return (short_name if option.tera else full_name)(view, option) + (f" ({hint})" if hint else "")


def _bucket(share: float) -> str:
    return f"{max(-5, min(_TOP_BUCKET, round(share * 10))) * 10}%"


def _knocks_out(view: View, dealt: dict[Target, float]) -> bool:
    foes = ((view.at(place), share) for place, share in dealt.items() if place != "partner")
    return any(foe and share >= foe.health for foe, share in foes)


def _compact_damage(view: View, dealt: dict[Target, float]) -> str:
    return _bucket(net(dealt)) + "KO" * _knocks_out(view, dealt)


def type_hint(view: View, option: Option) -> str:
    factors = _matchups(view, option)
    return f"x{max(factors.values()):g} " if factors else ""


def brief_label(view: View, option: Option, hints: Hints) -> str:
    """A damage hint is one word, where a number would take four tokens. It comes first, as in `compact_label`."""
    name = brief_name(view, option)
    if hints == "tactics":
        return f"{tactics(view, SIMULATED).get(option, '')} {name}".lstrip()
    if hints != "damage":
        return type_hint(view, option) * (hints == "types") + name
    if option.kind != "move" and "active" in view.request:
        return name
    if surely_guards(view, option, view.seat):
        return f"{GUARD_WORD} {name}"
    share = expected(view, option, SIMULATED)
    dealt = SIMULATED.by_place(view, option, view.me, view.partner.active) if option.kind == "move" else {}
    lethal = share > 0 and _knocks_out(view, dealt)
    return f"{DAMAGE_WORDS[-1 if lethal else bisect_left(_WORD_LIMITS, share)]} {name}"


def compact_label(view: View, option: Option, hints: Hints) -> str:
    """The hint comes first, so that a tiny model can pick a hint and then copy the name that follows it."""
    name = compact_name(view, option)
    if hints == "types":
        return type_hint(view, option) + name
    if hints == "tactics":
        return f"{tactics(view, SIMULATED).get(option, PLAIN_WORD)} {name}"
    if hints == "damage" and option.kind == "move":
        return f"{_compact_damage(view, SIMULATED.by_place(view, option, view.me, view.partner.active))} {name}"
    return f"next{_bucket(expected(view, option, SIMULATED))} {name}" if hints == "damage" else name


def compact_partner_labels(view: View, hints: Hints) -> list[str]:
    if hints == "tactics":
        marks = partner_tactics(view, SIMULATED).items()
        return [f"({mark or PLAIN_WORD}) {compact_name(view, option)}" for option, mark in marks]
    if hints != "damage":
        return [compact_name(view, option) for option in dict.fromkeys(attacks_of_partner(view, with_tera=True))]
    return [
        f"({_compact_damage(view, dealt)}) {compact_name(view, option)}"
        for option, dealt in partner_attacks(view, SIMULATED, with_tera=True).items()
    ]
