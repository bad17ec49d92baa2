"""Wrote 728f5d1.tar.xz. Run it as `python make_728f5d1.py OUT`, with a checkout of that commit on PYTHONPATH."""

import os
import sys
import tarfile
from pathlib import Path

from pokecoord_rl import Study, run_study, run_training
from pokecoord_rl.cli import app
from tests.tiny import TEAMS

# It leaves the forks, the value model and the prompt version to that release's defaults.
RECIPE = """model: nano
output_dir: run
nano: {layers: 1, width: 16}
lora: {r: 2}
teams: teams.txt
style: {wording: compact}
sampling: {max_tokens: 2}
credit: turn
num_generations: 2
draws_per_step: 1
max_steps: 2
learning_rate: 0.01
evaluation: {battles: 2}
"""

os.makedirs(Path(sys.argv[1], "run"))
os.chdir(sys.argv[1])
Path("teams.txt").write_text(TEAMS)
Path("recipe.yaml").write_text(RECIPE)
run_study(Study(team="bot:talker", sight="blind", controls=["none", "mute"], battles=2), "bots")
run_study(Study(team="bot:random", teams="teams.txt", battles=2), "reviewed")
app(["review", "reviewed"], standalone_mode=False)
Path("run/STOP").touch()  # so the run saves and leaves after its first step
run_training("recipe.yaml")
with tarfile.open("728f5d1.tar.xz", "w:xz") as archive:
    for name in ("teams.txt", "recipe.yaml", "bots", "reviewed", "run"):
        archive.add(name)
