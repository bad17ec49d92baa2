"""poke-env playing doubles on a local Showdown server. Run as a module, it prints CPU seconds a battle.

The server calls outside hosts, so it is only ever started in a network namespace with nothing but loopback.
"""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from pokecoord_rl.sim.install import find_node, install

_ISOLATE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_CONFIG = "module.exports = {...require('./config-example.js'), bindaddress: '127.0.0.1', repl: false};\n"


def cpu_seconds_a_battle(battles: int) -> float | None:
    """None where the namespace cannot be made."""
    if not shutil.which("unshare") or subprocess.run([*_ISOLATE, "true"], capture_output=True).returncode:
        return None
    return float(subprocess.check_output([*_ISOLATE, sys.executable, "-m", __name__, str(battles)]).split()[-1])


def _cpu_seconds() -> float:
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in family)


async def _play(battles: int) -> float:
    from poke_env.player import MaxBasePowerPlayer

    one, other = (
        MaxBasePowerPlayer(battle_format="gen9randomdoublesbattle", max_concurrent_battles=16, log_level=50)
        for _ in range(2)
    )
    await one.battle_against(other, n_battles=16)  # the server loads its data on the first battles
    before = _cpu_seconds()
    await one.battle_against(other, n_battles=battles)
    return (_cpu_seconds() - before) / battles


def _main(battles: int) -> None:
    if set(psutil.net_if_addrs()) - {"lo"}:
        sys.exit("This runs only in a network namespace of its own.")
    with tempfile.TemporaryDirectory() as scratch:
        home = shutil.copytree(install() / "node_modules", Path(scratch) / "node_modules") / "pokemon-showdown"
        (home / "logs" / "repl").mkdir(parents=True)
        (home / "config" / "config.js").write_text(_CONFIG)
        command = [find_node(), "pokemon-showdown", "start", "--skip-build", "--no-security"]
        with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout
                if not any(b"listening on" in line for line in server.stdout):
                    sys.exit("The Showdown server did not start.")
                print(asyncio.run(asyncio.wait_for(_play(battles), 120 + battles)))
            finally:
                for process in psutil.Process().children(recursive=True):
                    process.kill()


if __name__ == "__main__":
    _main(int(sys.argv[1]))
