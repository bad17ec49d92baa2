"""A study whose moves are random, or whose metric fails, loses nothing and passes for no result."""

import json
import tarfile
from pathlib import Path

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.folder import read_summary
from pokecoord_rl.evaluate.study.run import merge_shards
from pokecoord_rl.rollout.records import read_records
from tests.evaluate.studies import play, results
from tests.tiny import TEAMS


def mumbles(obs):
    return "hm"


@pytest.mark.parametrize(("role", "named"), [("team", "first seat"), ("partner", "second seat"), ("opponent",) * 2])
def test_a_study_of_random_moves_stops_early_with_the_cause_and_can_be_played_on(tmp_path, role, named):
    keys = {role: mumbles, "modes": ["no-chat"], "battles": 12, "concurrency": 1}
    for _ in range(2):
        with pytest.raises(PokecoordError, match=f"100% of the {named}'s .* most often no_command"):
            play(tmp_path, **keys)
        assert len(list(read_records(tmp_path))) == 10
    (result,) = play(tmp_path, options={"allow_fallbacks": True}, **keys)["results"]
    assert not result["valid"] and (result["opponent_fallback_share"] == 1) == (role == "opponent")


def test_a_training_run_s_evaluation_is_recorded_as_no_valid_result(tmp_path):
    (tmp_path / "recipe.json").write_text("{}")
    (result,) = play(tmp_path / "eval/checkpoint-0/max-damage", team=mumbles, battles=12, concurrency=1)["results"]
    assert (result["battles"], result["valid"], result["fallback_share"]) == (12, False, 1)


def test_draws_of_a_team_file_are_held_out_only_if_the_caller_says_so(tmp_path):
    (teams := tmp_path / "teams.txt").write_text(TEAMS)
    cases = {"random": {}, "train": {"stream": "train"}, "file": {"teams": teams}}
    found = [play(tmp_path / name, battles=2, **keys)["results"][0]["held_out"] for name, keys in cases.items()]
    play(tmp_path / "told", shard=(0, 1), options={"held_out": True}, teams=teams, battles=2)
    assert [*found, merge_shards(tmp_path / "told")["results"][0]["held_out"]] == [True, False, None, True]


@pytest.mark.parametrize("release", ["fa75aff", "728f5d1"])
def test_the_validity_of_an_earlier_release_s_summary_comes_from_its_records(tmp_path, release):
    with tarfile.open(Path(__file__).parents[1] / f"released/{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    bots = read_summary(tmp_path / "bots")["results"][0]
    assert (bots["valid"], bots["fallback_share"], bots["sight"], bots["held_out"]) == (True, 0, "blind", True)
    untaught = read_summary(tmp_path / "run/eval/checkpoint-0/max-damage")["results"][0]
    assert not untaught["valid"] and untaught["fallback_share"] > 0.9


def measuring(factor, last_draw=99):
    def length(episode):
        return factor * episode.turns // (episode.draw <= last_draw)

    return [length]


@pytest.mark.parametrize("shard", [None, (0, 1)])
def test_a_metric_that_raises_is_mended_and_computed_again_from_the_records(tmp_path, shard):
    with pytest.raises(PokecoordError, match=r"length raised ZeroDivisionError.*test_validity\.py, line"):
        play(tmp_path / "run", shard, metrics=measuring(1, last_draw=0), concurrency=1)
    play(tmp_path / "run", shard, metrics=measuring(2))
    merge_shards(tmp_path / "run")
    play(tmp_path / "whole", metrics=measuring(2))
    assert results(tmp_path / "run") == results(tmp_path / "whole")
    assert json.loads(results(tmp_path / "run")["summary.json"])["results"][0]["own_metrics"]["length"]["battles"] == 4


def test_a_million_shards_are_refused(tmp_path):
    with pytest.raises(PokecoordError, match="1,000,000 shards are too many for 2 draws"):
        play(tmp_path / "run", shard=(7, 1_000_000))
    assert not (tmp_path / "run").exists()
