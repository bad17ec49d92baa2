"""Keeps a name or a model's words as text in the file formats of a paper."""

import re

from pokecoord_rl.game.prompts.quoting import printable

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {char: f"\\{char}" for char in "&%$#_{}"}


def for_csv(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(cell, str):
        return cell
    text = cell if cell.replace("\n", " ").isprintable() else printable(cell)  # the first test is far quicker
    return f"'{text}" if re.match(r"\s*[=+\-@]|\t", text) else text


def for_latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in _one_line(text))


def for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
