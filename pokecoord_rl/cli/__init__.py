"""The `pokecoord` command. Commands import what they need inside their bodies, so that `--help` starts at once."""

import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pokecoord_rl.base.errors import PokecoordError

# Each has an `app = typer.Typer()` with its commands.
_MODULES = ("study", "analysis", "report", "train", "publish", "value", "yardsticks", "setup", "bench")
GROUPS = {
    "Start here": ("play", "eval", "report", "train"),
    "Look into a study": ("compare", "review", "listening", "annotate", "judge-accuracy", "replay"),
    "Write a paper": ("table", "plot", "export", "publish"),
    "Hold a team against others": ("leaderboard", "ceiling", "puzzles"),
    "Follow and tune training": ("eval-checkpoints", "dashboard", "value"),
    "Run on a cluster": ("setup", "check", "merge", "bench"),
}


class _ByPurpose(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with the first sentence of its docstring, which is never cut short."""
        lines = {name: each.get_short_help_str(sys.maxsize) for name, each in self.commands.items() if not each.hidden}
        width = max(map(len, lines))
        others = [name for name in lines if not any(name in names for names in GROUPS.values())]
        for title, names in [*GROUPS.items(), ("Other commands", others)]:
            if names:
                with formatter.section(title):
                    formatter.write_dl([(name.ljust(width), lines[name]) for name in names])


app = typer.Typer(
    help="Measure and train teamwork between language models in four-player Pokémon battles.",
    epilog="Try: pokecoord eval --team bot:talker --battles 20 --out runs/first",
    cls=_ByPurpose,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, an API key among them
)
for _module in _MODULES:
    app.add_typer(import_module(f"{__name__}.{_module}").app)


def _show_version(asked: bool) -> None:
    if asked:
        from pokecoord_rl.base.version import software

        version, commit = software()["version"], software()["commit"]
        typer.echo(f"pokecoord-rl {version} ({commit})" if commit else f"pokecoord-rl {version}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _with_home(word: str) -> str:
    """A shell leaves the `~` of `--out=~/runs` and of a quoted path alone."""
    flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    return flag + equals + (os.path.expanduser(value) if value.startswith("~/") else value)


def main() -> None:
    # Both are read when torch loads. Threads that spin while they wait starve each other beside another job,
    # and without huge pages a CPU spends much of a pass on page faults.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    try:
        app(args=[_with_home(word) for word in sys.argv[1:]], prog_name="pokecoord")
    except (PokecoordError, OSError) as error:
        # The message may quote a server or a file, and a terminal obeys control characters.
        line = "".join(char for char in " ".join(str(error).split()) if char.isprintable())
        print(f"Error: {line}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
