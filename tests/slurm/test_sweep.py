"""The array of trials on a real Slurm."""

import pytest

from pokecoord_rl.train.run.folder import RunFolder
from tests.slurm.test_jobs import cluster, model  # noqa: F401
from tests.tiny import tiny_recipe
from tests.train.forked import write_recipe

pytestmark = pytest.mark.slurm


def test_a_task_trains_its_own_line_in_its_own_folder_and_one_too_many_fails(cluster, model, tmp_path):  # noqa: F811
    recipe = write_recipe(tiny_recipe(model, tmp_path / "unused", max_steps=1, evaluation={"battles": 0}))
    (trials := tmp_path / "trials.txt").write_text('# Two\n--seed 0\n\n--seed=5 --wandb_project "$(id) x"\r\n')
    words = "slurm/sweep.sbatch", tmp_path / "a sweep", trials, "--config", recipe, "--seed", 9
    last, beyond = cluster.submit("--array=1", *words), cluster.submit("--array=2", *words)
    cluster.finish(beyond, "FAILED")
    assert "has 2 trials, so give sbatch --array=0-1." in cluster.log(beyond)
    cluster.finish(last)
    (folder,) = map(RunFolder, (tmp_path / "a sweep").iterdir())
    assert folder.path.name == "trial-1" and folder.finished
    assert (folder.recipe().game.seed, folder.recipe().wandb_project) == (5, "$(id) x")
