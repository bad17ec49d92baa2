import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pokecoord_rl

ROOT = Path(__file__).parents[1]


def test_every_public_name_resolves():
    assert [getattr(pokecoord_rl, name).__name__ for name in pokecoord_rl.__all__] == pokecoord_rl.__all__


def test_the_wheel_plays_battles_and_finds_its_recipes_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "elsewhere").mkdir()
    script = (
        "from pathlib import Path; import pokecoord_rl as p; from pokecoord_rl.base.config import read_recipe;"
        "from pokecoord_rl.sim.install import ENV; from pokecoord_rl.evaluate.puzzles.scoring import SUITES;"
        "from pokecoord_rl.cli import main; import sys;"
        "p.run_study(p.Study(team='bot:random', battles=2), 'out');"
        "print(ENV, read_recipe(Path('recipes/nano/grpo.yaml'))['model'], *SUITES);"
        "from pokecoord_rl.players.specs import parse_spec; print(parse_spec('hf:checkpoints/smollm2-135m').name);"
        "sys.argv = ['pokecoord', 'report', 'out']; main()"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    out = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "elsewhere", env=environment, text=True
    )
    assert f"{tmp_path}/site/pokecoord_rl/_bundled/env nano coordination-v1" in out
    assert (Path(out.splitlines()[1]) / "adapter_model.safetensors").is_relative_to(tmp_path / "site")
    assert (Path(out.splitlines()[1]) / "adapter_model.safetensors").stat().st_size < 10**7
    assert json.loads((tmp_path / "elsewhere/out/summary.json").read_text())["results"][0]["battles"] == 2
    assert (tmp_path / "elsewhere/out/report.html").exists()
