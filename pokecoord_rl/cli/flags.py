"""The flags that several commands share, and how they become a study's keys."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError

WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
"""For a command that takes any key of its recipe as `--KEY VALUE`."""

# For flags whose number or default differs from command to command.
MODELS = "hf:ID_OR_FOLDER or openai:MODEL@BASE_URL"
PLAYERS = f"bot:NAME, py:MODULE:FUNCTION, {MODELS}."
MODES = "free-chat, one-message, no-chat or central."
SIGHTS = "full, field, blind or split."

Finished = Annotated[Path, Argument(help="A finished study.")]
Folders = Annotated[list[Path], Argument(help="Studies or training runs.")]

Partner = Annotated[str | None, Option(help="Another player for the second seat.")]
Opponent = Annotated[str | None, Option(help="The player of both foes. Default bot:max-damage.")]
Sight = Annotated[str | None, Option(help=f"What each seat sees: {SIGHTS} Default full, or a checkpoint's.")]
Teams = Annotated[Path | None, Option(help="Teams in Showdown's export format, in place of random ones.")]
Seed = Annotated[int, Option(help="Picks the draws.")]

Hints = Annotated[
    str | None,
    Option(help="Notes beside the options: none, types, damage or tactics. Default none, or a checkpoint's."),
]
System = Annotated[Path | None, Option(help="A file with a persona or instructions, for the team's two seats.")]
Template = Annotated[Path | None, Option(help="A Jinja file that words the team's prompts.")]
Metrics = Annotated[list[str] | None, Option(metavar="MODULE:FUNCTION", help="Your own metric. Repeatable.")]

Temperature = Annotated[float | None, Option(help="Default 1, or a checkpoint's.")]
MaxTokens = Annotated[
    int | None, Option(help="The longest reply, thinking included. Default 1024, or a checkpoint's; for a judge 2048.")
]
Thinking = Annotated[
    bool | None, Option("--thinking/--no-thinking", help="Default: as the chat template has it, or a checkpoint's.")
]
Constrained = Annotated[
    bool | None,
    Option(
        "--constrained/--no-constrained",
        help="A reply can only be a message or an option. Default off, or a checkpoint's.",
    ),
]
Extra = Annotated[
    list[str] | None, Option("--sampling", metavar="KEY=VALUE", help="Passed to the model as it is. Repeatable.")
]

Concurrency = Annotated[int | None, Option(help="Battles, and so requests, at once. Default 32.")]
Workers = Annotated[int | None, Option(help="Processes when only bots play. Default: up to one per core.")]
ValueModel = Annotated[str, Option(help="builtin, builtin-v2, builtin-v1, or a file from `pokecoord value fit`.")]


def given(**flags: Any) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None}


def sampling_flags(
    temperature: float | None,
    max_tokens: int | None,
    thinking: bool | None,
    extra: list[str] | None,
    constrained: bool | None = None,
) -> dict[str, Any]:
    """As dotted overrides of a study's keys."""
    from pokecoord_rl.base.yaml_text import parse_yaml

    flags = given(temperature=temperature, max_tokens=max_tokens, thinking=thinking, constrained=constrained)
    for pair in extra or ():
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise PokecoordError(f"--sampling takes KEY=VALUE, not {pair!r}.")
        flags[f"extra.{key}"] = parse_yaml(text, f"The value of --sampling {key}")
    return {f"sampling.{key}": value for key, value in flags.items()}


def require_new(path: Path | None) -> None:
    if path and path.exists():
        raise PokecoordError(f"{path} already exists. Choose another --out.")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
