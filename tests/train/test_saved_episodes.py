"""A run with a user's own parts, and the episodes that it keeps."""

import shutil

import pytest

from pokecoord_rl import PokecoordError, read_episodes, run_training
from pokecoord_rl.evaluate.decisions import decisions
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.run.saved_episodes import SavedEpisodes
from tests.tiny import save_tiny, tiny_recipe, turns


def bonus(amount):
    return lambda episode: amount * sum(call.option is not None and call.option.tera for call in episode.calls)


def first_option(obs):
    return "CHOOSE 1"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (home / "bold.txt").write_text("Win")
    own = {"seats": {"second": {"system": str(home / "bold.txt"), "sampling": {"max_tokens": 1}}}, "metrics": [turns]}
    own |= {"talk": {"opener": "second"}, "opponents": {f"py:{__name__}:first_option": 1}, "num_generations": 3}
    return tiny_recipe(save_tiny(home / "model"), home / "run", reward={"win": 1, "function": bonus(1)}, **own)


@pytest.fixture(scope="module")
def folder(keys):
    return RunFolder(run_training(keys))


def test_each_decision_is_saved_with_its_branches_rewards_and_advantages(folder):
    assert folder.episodes.steps() == [1, 2]
    team_turns = [each for episode in folder.episodes.read(1) for each in episode.team_turns]
    rewards = [[branch.reward for branch in each.branches] for each in team_turns]
    assert sum(map(sum, rewards)) / (3 * len(rewards)) == pytest.approx(folder.metrics()[0]["reward"])
    assert any(len(set(own)) > 1 for own in rewards)
    for team_turn, own in zip(team_turns, rewards, strict=True):
        for calls, reward in team_turn.branches:
            assert [call.advantage or 0 for call in calls] == pytest.approx([reward - sum(own) / 3] * len(calls))
    assert {sum(version.copies for version in each.versions) for each in decisions(folder.episodes.read(1))} == {3}


def test_own_parts_hold_in_training_in_evaluation_and_in_the_checkpoint(folder):
    for episodes in (folder.episodes.read(2), list(read_episodes(folder.evaluations()[-1].folder))):
        assert {episode.calls[0].seat for episode in episodes} == {"p3", "p4"}
        for call in (call for episode in episodes for call in episode.calls):
            second = call.seat in ("p3", "p4")
            assert call.reply.prompt.system.endswith("\n\nWin") == second
            assert call.reply.completion_tokens <= 2 - second
    assert folder.metrics()[1]["own/turns"] == sum(episode.turns for episode in folder.episodes.read(2)) / 2
    assert folder.evaluations()[-1].summary["results"][0]["own_metrics"]["turns"]["battles"] == 2
    specs = [parse_spec(f"hf:{folder.checkpoint(2)}", second=second) for second in (False, True)]
    assert [spec.style.system and spec.style.system.text for spec in specs] == [None, "Win"]


def test_a_changed_reward_is_another_run(folder, keys):
    folder.check(load_recipe(keys, {"reward.function": bonus(1)}))
    with pytest.raises(PokecoordError, match=r"code\.reward"):
        run_training(keys, {"reward.function": bonus(2)})


def test_a_trained_seat_cannot_sample_from_another_distribution(keys, tmp_path):
    with pytest.raises(PokecoordError, match="only max_tokens"):
        run_training(keys, {"output_dir": str(tmp_path / "run"), "seats.first.sampling.temperature": 0.5})


def test_episodes_of_steps_that_will_be_played_again_are_dropped(folder, keys, tmp_path):
    copy = RunFolder(shutil.copytree(folder.path, tmp_path / "run"))
    (copy.checkpoint(2) / "pokecoord.json").unlink()
    with copy.claimed(load_recipe(keys)):
        assert copy.episodes.steps() == [1]


def test_the_oldest_steps_make_room_and_the_bound_always_holds(tmp_path):
    saved = SavedEpisodes(tmp_path)
    for step, groups, kept in [(1, 1, [1]), (2, 1, [1, 2]), (3, 2, [2, 3]), (4, 9, [4])]:
        saved.add(step, [b"x" * 30] * groups, 100)
        assert saved.steps() == kept and sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100


def length(unit, breaks_at=None):
    def measured(episode):
        return unit * episode.turns / (episode.draw != breaks_at)

    return measured


def test_a_metric_that_raised_is_mended_and_computed_again_from_the_records(tmp_path):
    keys = tiny_recipe("nano", tmp_path / "run", nano={"width": 16}, draws_per_step=1)
    with pytest.raises(PokecoordError, match="measured raised ZeroDivisionError"):
        run_training(keys | {"metrics": [length(1, breaks_at=1)]})
    folder = RunFolder(run_training(keys | {"metrics": [length(100)]}))
    played = [episode for step in (1, 2) for episode in folder.episodes.read(step)]
    assert [line["own/measured"] for line in folder.metrics()] == [100 * episode.turns for episode in played]
    assert [episode.metrics["measured"] for episode in played] == [100 * episode.turns for episode in played]
    means = [each.summary["results"][0]["own_metrics"]["measured"]["mean"] for each in folder.evaluations()]
    assert len(means) == 3 and min(means) >= 100
