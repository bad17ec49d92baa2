import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
import typer
from typer.testing import CliRunner

from pokecoord_rl.cli import app
from pokecoord_rl.evaluate.puzzles.scoring import SUITES
from pokecoord_rl.game.settings import Hints, Memory, Wording
from pokecoord_rl.report.paper.figures import KINDS
from pokecoord_rl.types.rules import Control, Mode, Sight

HEAVY = {"torch", "transformers", "trl", "numpy", "scipy", "poke_env", "openai", "pydantic", "wandb", "pettingzoo"}
COMMANDS = typer.main.get_command(app).commands


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "pokecoord_rl.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "eval" in done.stdout and "typer" in imported and not HEAVY & imported


def test_every_command_is_in_a_group_with_a_whole_sentence_on_one_line():
    shown = CliRunner().invoke(app, ["--help"], terminal_width=78).stdout
    lines = [line.split(maxsplit=1) for line in shown.splitlines()]
    cut = [
        name
        for name, command in COMMANDS.items()
        if not command.hidden and [name, " ".join(command.help.partition(".")[0].split()) + "."] not in lines
    ]
    assert not cut and "Other commands" not in shown


@pytest.mark.parametrize(
    ("command", "flag", "values"),
    [
        ("eval", "mode", get_args(Mode)),
        ("eval", "control", get_args(Control)),
        ("eval", "hints", get_args(Hints)),
        ("eval", "wording", get_args(Wording)),
        ("eval", "memory", get_args(Memory)),
        ("play", "sight", get_args(Sight)),
        ("plot", "kind", KINDS),
    ],
)
def test_a_flags_help_names_every_value_that_it_takes(command, flag, values):
    (told,) = (each.help for each in COMMANDS[command].params if each.name == flag)
    assert set(values) <= set(told.replace(",", "").replace(".", "").split())


def test_puzzles_are_scored_on_the_newest_suite_by_default():
    score = typer.main.get_command(app).commands["puzzles"].commands["score"]
    assert next(flag.default for flag in score.params if flag.name == "suite") == max(SUITES)


def test_the_readmes_study_sets_heard_against_muted_where_a_seat_lacks_what_its_partner_sees():
    readme = (Path(__file__).parents[2] / "README.md").read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"^pokecoord eval (.*)", readme, re.MULTILINE)[1], comments=True)
    flags = typer.main.get_command(app).commands["eval"].make_context("eval", words).params
    assert (list(flags["control"]), flags["sight"]) == (["none", "mute"], "split")
