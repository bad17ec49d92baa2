"""Explains the words of the game and of our hints, for a page to show beside the replies that use them."""

import re
from collections.abc import Iterable

from pokecoord_rl.game.prompts.replies import DAMAGE_WORDS, GUARD_WORD, PLAIN_WORD

_MARKS = {
    "hardest": "the attack that is expected to do the most damage",
    "reckless": "an attack that would hurt the partner",
    GUARD_WORD: "a guard, such as Protect, that is likely to block a heavy hit",
    PLAIN_WORD: "an option with nothing to note",
}
_GRADES = [word for word in DAMAGE_WORDS if word not in _MARKS]
_BEFORE_A_MOVE = r"(?m)(?:^|(?i:say|choose) |\d\. )\(?(?:{})\)? (?:[A-Z]|switch)"
_TERMS = {
    **{
        _BEFORE_A_MOVE.format(mark): f"“{mark}” is a mark from the prompt’s hints, for {meaning}."
        for mark, meaning in _MARKS.items()
    },
    _BEFORE_A_MOVE.format("|".join(_GRADES)): (
        f"A word from “{_GRADES[0]}” to “{_GRADES[-1]}” is a mark from the prompt’s hints, for an option’s damage."
    ),
    r"\d%(?:KO)?\)? (?:use )?[A-Z]": (
        "A percentage before a move has the form of the prompt’s hints: the share of full health that an attack "
        "would take, or that a guard would save."
    ),
    r"\b[Tt]era\b|Terastalliz": (
        "Tera, or Terastallizing, changes a Pokémon’s type and strengthens its attacks of that type. Each seat may use "
        "it once a battle."
    ),
}


def explanations(texts: Iterable[str]) -> list[str]:
    """A sentence for each term that the texts use."""
    text = "\n".join(texts)
    return [sentence for pattern, sentence in _TERMS.items() if re.search(pattern, text)]
