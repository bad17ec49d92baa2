"""Wrote fa75aff.tar.xz. Run it as `python - OUT < make_fixtures.py` in a checkout of that commit."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

from tests.models.chat_server import serving

from pokecoord_rl import Study, run_study
from pokecoord_rl.cli import app
from tests.tiny import TEAMS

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
max_steps: 1
learning_rate: 0.01
evaluation: {battles: 2}
"""

os.makedirs(sys.argv[1])
sys.path[0] = os.getcwd()
os.chdir(sys.argv[1])
Path("teams.txt").write_text(TEAMS)
Path("recipe.yaml").write_text(RECIPE)
run_study(Study(team="bot:talker", sight="blind", controls=["none", "mute", "swap"], battles=4), "bots")
with serving() as server:
    run_study(Study(team=f"openai:m@{server.url}", modes=["free-chat", "central"], battles=2), "served")
app(["train", "--config", "recipe.yaml"], standalone_mode=False)
shutil.copytree("run/eval/checkpoint-1/max-damage", "played")
with tarfile.open("fa75aff.tar.xz", "w:xz") as archive:
    for name in ("teams.txt", "recipe.yaml", "bots", "served", "run", "played"):
        archive.add(name)
