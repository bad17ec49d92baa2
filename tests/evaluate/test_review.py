import asyncio
import json

import pytest

from pokecoord_rl import PokecoordError, Study, run_study
from pokecoord_rl.evaluate.ceiling import CONDITIONS, ceiling_for, measure_ceiling
from pokecoord_rl.evaluate.leaderboard.ladder import LADDER, ladder_board
from pokecoord_rl.evaluate.review import run as reviewing
from pokecoord_rl.evaluate.review.decisions import review_battle
from pokecoord_rl.evaluate.review.run import read_regrets, read_reviews, review_study
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.report.yardsticks import print_ceiling, print_review
from pokecoord_rl.rollout.loop import Dictated, play
from pokecoord_rl.sim.forks import Scorer
from pokecoord_rl.sim.value import read_value_model
from tests.game.playing import mon, opening
from tests.tiny import TEAMS


def first_decision(worker, teams, **commands):
    both = Dictated(lambda _: {"p2": "move 1", "p4": "move 1"} | commands)
    episode = asyncio.run(
        play(Battle(worker, opening(**teams)), 0, both, both, 0, until=lambda now: len(now.sim.inputs) > 5)
    )
    with Scorer(1) as scorer:
        return asyncio.run(review_battle(worker, scorer, episode, read_value_model()))[0]


def test_a_missed_knock_out_is_regret_that_one_seat_could_have_mended(worker):
    teams = {"p1": [mon("Machamp", "splash,brickbreak")]}
    missed = first_decision(worker, teams, p1="move splash", p3="move splash")
    assert "Brick Break on left Blissey" in missed.better["p1"]
    assert missed.regret > 0.1 and missed.regret_alone > 0.7 * missed.regret


def test_a_plan_that_pays_only_if_both_change_is_regret_that_needed_both(worker):
    """Alone, Earthquake kills the partner and Protect does nothing."""
    teams = {"p1": [mon("Garchomp", "splash,earthquake")], "p3": [mon("Heatran", "splash,protect")]}
    teams["p3"] += [mon("Raichu"), mon("Arcanine")]
    teams |= {"p2": [mon("Magnezone")], "p4": [mon("Shuckle")]}
    decision = first_decision(worker, teams, p1="move splash", p3="move splash")
    assert "Earthquake" in decision.better["p1"] and "Protect" in decision.better["p3"]
    assert decision.regret - decision.regret_alone > 0.1


def test_two_separate_mistakes_are_not_a_joint_one(worker):
    """Each seat can hurt only one of the foes, and neither enough to settle the battle."""
    teams = {"p1": [mon("Machamp", "splash,rocksmash", level=40)], "p4": [mon("Dusclops")]}
    teams["p3"] = [mon("Gengar", "splash,hex", level=55)]
    teams["p2"] = [mon("Blissey", level=60)]
    decision = first_decision(worker, teams, p1="move splash", p3="move splash")
    assert len(decision.better) == 2
    assert decision.regret - decision.regret_alone < 0.005 < decision.best - decision.best_alone


def test_a_seat_that_never_uses_tera_is_charged_for_that_once(worker):
    teams = {"p1": [mon("Machamp", "rocksmash", level=35, tera="Fighting")]}
    both = Dictated(lambda _: dict.fromkeys(("p2", "p3", "p4"), "move 1") | {"p1": "move rocksmash 1"})
    battle = Battle(worker, opening(**teams))
    episode = asyncio.run(play(battle, 0, both, both, 0, until=lambda now: now.turn > 3))
    with Scorer(1) as scorer:
        decisions = asyncio.run(review_battle(worker, scorer, episode, read_value_model()))
    assert len(decisions) >= 3 and sum("Tera" in each.better.get("p1", "") for each in decisions) == 1


@pytest.mark.full
def test_regret_orders_the_ladder_from_forty_battles(tmp_path):
    """Forty battles cannot tell `bot:wary` from `bot:eager-tera`, by regret or by wins."""
    regrets = {}
    for team in LADDER:
        run_study(Study(team=team, battles=40), tmp_path / team[4:], progress=False)
        print_review(review := review_study(tmp_path / team[4:], progress=False))
        regrets[team] = review["results"][0]["regret"]
    for left_out in ("bot:wary", "bot:eager-tera"):
        rungs = [team for team in LADDER if team != left_out]
        assert sorted(rungs, key=regrets.get, reverse=True) == rungs


def test_review_json_has_each_arm_s_regret_and_is_repeatable(tmp_path, capsys):
    run_study(Study(team="bot:random", modes=["no-chat", "central"], battles=4), tmp_path, progress=False)
    print_review(review := review_study(tmp_path, battles=2, progress=False))
    assert json.loads((tmp_path / "review.json").read_text()) == review and "Needed both" in capsys.readouterr().out
    one, other = review["results"]
    assert (one["arm"], other["arm"]) == ("no-chat", "central")
    assert one["regret"] == other["regret"] == pytest.approx(one["alone"] + one["together"])  # the same battles
    assert one["ci95"][0] < one["regret"] < one["ci95"][1] and one["regret"] > 0.05
    assert sum(map(len, read_reviews(tmp_path).values())) == one["decisions"] + other["decisions"]
    with pytest.raises(PokecoordError, match="even"):
        review_study(tmp_path, battles=3)


def test_a_review_resumes_and_the_larger_one_stays(tmp_path, monkeypatch):
    run_study(Study(team="bot:max-damage", modes=["no-chat"], battles=4), tmp_path, progress=False)
    reviewed, stop_after = [], 3

    async def stoppable(worker, scorer, episode, model):
        if len(reviewed) == stop_after:
            raise PokecoordError("stopped")
        decisions = await review_battle(worker, scorer, episode, model)
        reviewed.append((episode.draw, episode.side))
        return decisions

    monkeypatch.setattr(reviewing, "review_battle", stoppable)
    monkeypatch.setattr(reviewing, "available_cores", lambda: 1)
    with pytest.raises(PokecoordError, match="stopped"):
        review_study(tmp_path, progress=False)
    with next(tmp_path.glob("review*.jsonl")).open("ab") as torn:
        torn.write(b'\n{"draw": 1, "si')
    stop_after = None
    whole = review_study(tmp_path, progress=False)
    assert review_study(tmp_path, battles=2, progress=False)["results"][0]["battles"] == 2
    assert sorted(reviewed) == [(0, 0), (0, 1), (1, 0), (1, 1)] and read_regrets(tmp_path) == whole["results"]
    del whole["review_version"]
    (tmp_path / "review.json").write_text(json.dumps(whole))
    assert read_regrets(tmp_path)[0]["together"] is None  # the first version's was wrong


def test_the_shipped_ladder_rises():
    assert [row["player"] for row in ladder_board()["ratings"]] == list(LADDER[::-1])


def test_a_ceiling_stands_beside_a_model_s_result_only_if_it_is_of_the_same_game(tmp_path, capsys):
    def beside(**keys):
        study = Study(team=lambda obs: "CHOOSE 1", battles=2, **keys)
        return ceiling_for(run_study(study, tmp_path / str(len(list(tmp_path.iterdir()))), progress=False))

    (tmp_path / "teams.txt").write_text(TEAMS)
    print_ceiling(ceiling := beside(sight="split"))
    assert [(row["sight"], list(row["wins"])) for row in ceiling["results"]] == [("split", list(CONDITIONS))]
    assert "Announced only" in capsys.readouterr().out
    assert beside(opponent="bot:random") is beside(teams=tmp_path / "teams.txt") is beside(announce=False) is None


def test_the_ceiling_s_muted_arm_is_that_of_a_study():
    heard, muted = Study(team="bot:search", controls=["none", "mute"]).arms
    assert [Study(team="bot:search", **CONDITIONS[name]).arms for name in ("heard", "muted")] == [[heard], [muted]]


@pytest.mark.full
def test_a_ceiling_has_every_condition(tmp_path):
    (row,) = measure_ceiling(tmp_path, ["split"], 2)["results"]
    assert row["talk"] == row["wins"]["heard"]["win_rate"] - row["wins"]["muted"]["win_rate"]
