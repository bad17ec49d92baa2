"""Finds Node and installs the pinned simulator, once, into a cache folder."""

import os
import shutil
import subprocess
from functools import cache
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import bundled, read_json

ENV = bundled("env")
SHOWDOWN_VERSION: str = read_json(ENV / "package.json")["dependencies"]["pokemon-showdown"]
_NEEDED = "Node.js 20 or newer is needed to run Showdown"


def find_node() -> str:
    wanted = os.environ.get("POKECOORD_NODE")
    node = shutil.which(wanted or "node")
    if node is None:
        where = f"at {wanted}" if wanted else "on PATH"
        raise PokecoordError(f"{_NEEDED}; found none {where}. Install it or set POKECOORD_NODE.")
    version = _version(node)
    major = version.removeprefix("v").partition(".")[0]
    if not major.isdigit() or int(major) < 20:
        raise PokecoordError(f"{_NEEDED}; {node} is {version or 'not Node'}. Update it or set POKECOORD_NODE.")
    return node


@cache
def _version(node: str) -> str:
    return subprocess.run([node, "--version"], capture_output=True, text=True).stdout.strip()


def install() -> Path:
    """The folder that holds `node_modules` and `dex.json`."""
    digest = sha256((ENV / "package-lock.json").read_bytes() + (ENV / "dex.js").read_bytes()).hexdigest()[:12]
    root = Path(os.environ.get("POKECOORD_CACHE") or user_cache_path("pokecoord-rl")).absolute()
    home = root / f"showdown-{SHOWDOWN_VERSION}-{digest}"
    dex = home / "dex.json"
    if dex.exists():
        return home
    node = find_node()
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "install.lock"):
        if not dex.exists():
            _npm_install(node, home)
            draft = dex.with_suffix(".draft")
            draft.write_bytes(subprocess.check_output([node, ENV / "dex.js"], env=_environment(home)))
            draft.replace(dex)  # last, so that it marks a whole install
    return home


def _npm_install(node: str, home: Path) -> None:
    path = f"{Path(node).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    npm = shutil.which("npm", path=path)
    if npm is None:
        raise PokecoordError(f"npm is needed to install Showdown; found none beside {node} or on PATH.")
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(ENV / name, home / name)
    command = [npm, "ci", "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund"]
    done = subprocess.run(command, cwd=home, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    if done.returncode:
        cause = " ".join(done.stderr.split())[:200]
        raise PokecoordError(f"Could not install Showdown ({cause}). Run `pokecoord setup` where there is internet.")


def _environment(home: Path) -> dict[str, str]:
    return os.environ | {"NODE_PATH": str(home / "node_modules")}


def node_command(script: Path) -> tuple[list[str], dict[str, str]]:
    """The arguments and environment that run a script beside the installed simulator."""
    # Battles die young: a larger nursery spares most of them a trip to the old heap.
    return [find_node(), "--max-semi-space-size=32", "--single-threaded-gc", str(script)], _environment(install())
