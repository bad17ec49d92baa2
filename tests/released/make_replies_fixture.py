"""Wrote fa75aff-replies.tar.xz. Run it as `python - OUT < make_replies_fixture.py` in a checkout of that commit."""

import os
import sys
import tarfile
from pathlib import Path

from tests.models.chat_server import completion, serving

from pokecoord_rl import Study, run_study
from tests.tiny import TEAMS


def answer(request):
    may_speak = "SAY" in request["messages"][-1]["content"].splitlines()[-1]
    both = ["SAY I take the left one.\n\nCHOOSE 2", "CHOOSE 2\nSAY Going for the right one."][request["seed"] % 2]
    return completion(both if may_speak else "CHOOSE 1")


os.makedirs(sys.argv[1])
sys.path[0] = os.getcwd()
os.chdir(sys.argv[1])
Path("teams.txt").write_text(TEAMS)
with serving(answer) as server:
    study = Study(team=f"openai:m@{server.url}", modes=["one-message"], teams="teams.txt", battles=2)
    run_study(study, "two-commands")
with tarfile.open("fa75aff-replies.tar.xz", "w:xz") as archive:
    archive.add("two-commands")
