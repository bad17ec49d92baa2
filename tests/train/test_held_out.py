"""Which teams a run is evaluated on, and what it then calls its evaluations."""

import pytest

from pokecoord_rl import PokecoordError, read_episodes, run_training
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.sim.teams import read_teams, split_teams
from pokecoord_rl.train.run.folder import RunFolder, open_run
from tests.tiny import TEAMS, tiny_recipe


def teams_file(path, levels):
    """A team is known by its level."""
    path.write_text("\n".join(f"=== {n} ===\n{TEAMS.replace('Level: 5', f'Level: {n}')}\n" for n in levels))
    return str(path)


def levels(episodes):
    switches = (line for episode in episodes for line in episode.log if line.startswith("|switch|"))
    return {line.split("|")[3].split(", ")[1] for line in switches}


def test_one_file_is_split_between_evaluation_and_all_that_is_learned_from(tmp_path):
    keys = {"teams": teams_file(tmp_path / "teams.txt", range(2, 10)), "nano": {"width": 16}, "max_steps": 1}
    keys |= {"warm_start": {"teacher": "bot:random", "battles": 2}, "sampling": {"constrained": True, "max_tokens": 2}}
    folder = RunFolder(run_training(tiny_recipe("nano", tmp_path / "run", mode="no-chat", **keys)))
    learned = levels([*folder.episodes.read(1), *read_episodes(folder.path / "teacher")])
    judged = levels(read_episodes(folder.evaluations()[-1].folder))
    assert len(learned) == len(judged) == 4 and not learned & judged
    assert [each.summary["results"][0]["held_out"] for each in folder.evaluations()] == [True, True]


def test_a_team_that_is_listed_again_under_other_names_stays_on_one_side(worker, tmp_path):
    pool = read_teams(worker, tmp_path.joinpath(teams_file(tmp_path / "teams.txt", range(2, 10))))
    again = ["]".join(reversed(team.replace("Voltorb|", "Ball|Voltorb").split("]"))) for team in pool]
    training, evaluation = split_teams(pool + again, 0)
    assert len(training) == len(evaluation) == 8
    assert all((one in training) == (other in training) for one, other in zip(pool, again, strict=True))


def claimed(home, **keys):
    recipe, folder, _ = open_run({"model": "nano", "output_dir": str(home / "run")} | keys)
    with folder.claimed(recipe):
        return recipe, folder


@pytest.mark.parametrize(("others", "held_out"), [(None, False), ([7, 8], True), ([3, 8], False)])
def test_a_file_too_small_to_split_is_held_out_only_from_other_teams(tmp_path, others, held_out):
    own, named = teams_file(tmp_path / "own.txt", [2, 3, 4]), others and teams_file(tmp_path / "others.txt", others)
    _, folder = claimed(tmp_path, teams=own, evaluation={"teams": named})
    assert folder.held_out is held_out
    assert folder.evaluation_teams(own).read_text() == tmp_path.joinpath(named or own).read_text()


def test_other_evaluation_teams_are_another_run(tmp_path):
    claimed(tmp_path, evaluation={"teams": teams_file(tmp_path / "others.txt", [7])})
    with pytest.raises(PokecoordError, match="not those now in"):
        claimed(tmp_path, evaluation={"teams": teams_file(tmp_path / "others.txt", [8])})


def test_a_run_from_before_these_keys_keeps_all_its_teams_and_its_unbounded_ratio(tmp_path):
    own = teams_file(tmp_path / "own.txt", range(2, 10))
    recipe, folder = claimed(tmp_path, teams=own, evaluation={"teams": own})
    stored = read_json(folder.path / "recipe.json")
    del stored["evaluation"]["teams"], stored["held_out"], stored["delta"]
    write_json(folder.path / "recipe.json", stored)
    assert folder.held_out is False and recipe.trainer.delta == 4
    for _ in range(2):  # the first resumption writes recipe.json anew
        recipe, folder = claimed(tmp_path, teams=own)
        assert (recipe.split_by, recipe.trainer.delta, folder.held_out) == (None, None, False)
        assert folder.training_teams(own) == folder.evaluation_teams(own) == folder.teams_file
