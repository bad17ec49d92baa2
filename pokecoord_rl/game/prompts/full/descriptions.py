"""What an ability, an item or a move does, in Showdown's words. From prompt version 3 on they are abridged."""

import re
from functools import cache

from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.game.state import dex
from pokecoord_rl.types.position import Pokemon

_NO_EFFECT = "No additional effect."
_ABRIDGED = {
    f"{_NO_EFFECT} ": "",
    r"Sp\. ?Atk|Special Attack": "SpA",
    r"Sp\. ?Def|Special Defense": "SpD",
    r"(?<!Multi-)(?<!Tri )\bAttack\b(?! depends)": "Atk",
    r"(?<!Iron )\bDefense\b": "Def",
    r"\bSpeed\b": "Spe",
    "This Pokemon's": "Its",
    "this Pokemon's": "user's",
    "This Pokemon": "It",
    r"\b(If|if|While|while|When|when|switch-in,|chance) this Pokemon": r"\1 it",
    r"(^|\. )(\d+%) chance to ": r"\1\2 to ",
    "Prevents moves from affecting": "Blocks moves against",
    ", (?:and|but) it (loses|can only) ": r"; \1 ",
    "HP when at ": "HP at ",
    " critical hit ratio": " crit rate",
    r"\bthe (?=user|target|foe|holder|attack|end of|damage|first)": "",
}
"""Stats get the names that they have in the rest of the prompt. No number, name or condition is lost."""


def _worded(text: str, version: PromptVersion) -> str:
    for long, short in _ABRIDGED.items() if version > 2 else ():
        text = re.sub(long, short, text)
    return text


@cache
def describe(table: str, id: str, version: PromptVersion) -> str:
    """`table` is `abilities` or `items`."""
    return f"{dex.name_of(table, id)}: {_worded(dex.showdown_tables()[table][id]['text'], version)}"


@cache
def move_text(id: str, version: PromptVersion) -> str:
    move = dex.move(id)
    facts = [f"{move.type} {move.category.lower()}" + (f" {move.power}" if move.power else "")]
    facts += [f"{move.accuracy}% accurate"] * (move.accuracy not in (None, 100))
    facts += [f"priority {move.priority:+}"] * bool(move.priority)
    return f"{move.name} ({', '.join(facts)})" + ("" if move.text == _NO_EFFECT else f": {_worded(move.text, version)}")


def listed(text: str, version: PromptVersion) -> str:
    """An indent costs no token of its own, as a dash does."""
    return f" {text}" if version > 2 else f"- {text}"


def descriptions(pokemon: Pokemon, version: PromptVersion) -> dict[str, str]:
    """By name, of its ability, item and moves as far as they are known."""
    kit = (("Ability", "abilities", pokemon.ability), ("Item", "items", pokemon.item))
    described = {
        f"{kind} {dex.name_of(table, id)}": f"{kind} {describe(table, id, version)}" for kind, table, id in kit if id
    }
    return described | {dex.move(move).name: move_text(move, version) for move in pokemon.moves}
