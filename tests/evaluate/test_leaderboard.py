import shutil
from itertools import combinations, product

import numpy as np
import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate.leaderboard.board import ANCHOR, read_leaderboard
from pokecoord_rl.evaluate.leaderboard.ratings import Meeting, rate
from pokecoord_rl.evaluate.leaderboard.round_robin import play_round_robin
from pokecoord_rl.evaluate.leaderboard.settings import Tournament
from pokecoord_rl.evaluate.leaderboard.suites import SUITES
from pokecoord_rl.report.leaderboard.terminal import print_leaderboard
from tests.evaluate.studies import play

TRUTH = {"anchor": 1000, "strong": 1150, "weak": 600}


def simulated(rng, draws):
    return [
        Meeting(a, b, rng.binomial(2, 1 / (1 + 10 ** ((TRUTH[b] - TRUTH[a]) / 400)), draws))
        for a, b in combinations(TRUTH, 2)
    ]


def test_ratings_recover_known_strengths():
    ratings = rate(simulated(np.random.default_rng(0), 5000), "anchor", resamples=100)
    assert {name: rating.rating for name, rating in ratings.items()} == pytest.approx(TRUTH, abs=12)
    assert ratings["anchor"] == (1000, [1000, 1000])


@pytest.mark.full
def test_rating_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    runs = [rate(simulated(rng, 200), "anchor", resamples=200) for _ in range(100)]
    coverage = np.mean([run[n].ci95[0] <= TRUTH[n] <= run[n].ci95[1] for run in runs for n in ("strong", "weak")])
    print(f"coverage {coverage:.3f}")
    assert 0.9 <= coverage < 0.99


def test_player_that_never_won_has_a_finite_rating_and_a_wide_interval():
    rating, (low, high) = rate([Meeting("hopeless", "anchor", np.zeros(200))], "anchor", resamples=200)["hopeless"]
    assert -3000 < low < rating < high < 400 and high - low > 500


def test_player_cut_off_from_the_anchor_is_named():
    with pytest.raises(PokecoordError, match="links a to anchor"):
        rate([Meeting("a", "b", np.ones(4))], "anchor")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    out = tmp_path_factory.mktemp("leaderboard")
    return out, play_round_robin(Tournament(players=["bot:random"], suite="smoke-v1"), out, progress=False)


def test_round_robin_is_rated_and_read_back(played, capsys):
    board = read_leaderboard([played[0]])
    assert board == read_leaderboard(played[1]) and board["suite"] == "smoke-v1"
    assert [row["player"] for row in board["ratings"]] == [ANCHOR, "bot:random"]
    partners = {(row["first"], row["second"]) for row in board["cross_play"]}
    assert partners == set(product(["bot:random", ANCHOR], repeat=2))
    print_leaderboard(board)
    assert "with 2" in capsys.readouterr().out


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 5},
        {"prompt_version": 0},
        {"showdown_version": "0.1.0"},
        {"sight": "blind"},
        {"team": {"spec": "bot:random", "weights": "other"}},
    ],
)
def test_runs_that_differ_are_not_pooled(played, tmp_path, change):
    other = shutil.copytree(played[1][0], tmp_path / "other")
    summary = read_json(other / "summary.json")
    write_json(other / "summary.json", summary | {"settings": summary["settings"] | change})
    with pytest.raises(PokecoordError, match=f"cannot be pooled.*{'weights' if 'team' in change else min(change)} is"):
        read_leaderboard([played[0], other])


def test_copy_of_a_run_adds_no_evidence(played, tmp_path):
    copy = shutil.copytree(played[1][0], tmp_path / "copy")
    assert read_leaderboard([played[0], copy])["ratings"] == read_leaderboard([played[0]])["ratings"]


def test_handicapped_team_is_not_rated(tmp_path):
    play(tmp_path, **SUITES["smoke-v1"], sight="blind")
    with pytest.raises(PokecoordError, match="same rules"):
        read_leaderboard([tmp_path])
