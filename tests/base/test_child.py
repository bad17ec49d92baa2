"""A child process against a parent that is killed."""

import subprocess
import sys
import time

import psutil

BUSY = """
from pokecoord_rl.base.child import connect_to_parent

with connect_to_parent() as parent:
    parent.send("busy")
    while True:
        pass
"""
PARENT = """
import time
from pokecoord_rl.base.child import Child

with Child("busy") as child:
    child.connection.recv()
    print(child.process.pid, flush=True)
    time.sleep(600)
"""


def runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_child_ends_in_the_middle_of_its_work_when_its_parent_is_killed(tmp_path):
    (tmp_path / "busy.py").write_text(BUSY)
    (tmp_path / "parent.py").write_text(PARENT)
    with subprocess.Popen([sys.executable, tmp_path / "parent.py"], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    while runs(child) and time.monotonic() < deadline:
        time.sleep(0.05)
    if orphaned := runs(child):
        child.kill()
    assert not orphaned
