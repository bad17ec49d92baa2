"""An opponent plays as it was trained, whatever the team is told and in whichever order."""

import pytest

from pokecoord_rl import Study
from pokecoord_rl.base.config import validate
from pokecoord_rl.evaluate.leaderboard import round_robin
from pokecoord_rl.evaluate.leaderboard.settings import Tournament
from pokecoord_rl.evaluate.study.plan import Plan, SeatedPlan
from pokecoord_rl.players.card import write_card
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.types.rules import Talk, TeamRules

TRAINED = {"mode": "one-message", "announce": False, "talk": {"opener": "first"}, "style": {"hints": "damage"}}
TRAINED |= {"sampling": {"temperature": 0.7}, "seats": {"second": {"sampling": {"max_tokens": 5}}}}
RULES = TeamRules("one-message", announce=False, changes=Talk(opener="first"))
FLAGS = {"style": {"hints": "types"}, "sampling": {"temperature": 0.1}}


def recipe(**keys):
    return validate(Recipe, {"model": "nano", "output_dir": "unused"} | keys)


def saved(folder):
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    write_card(folder, recipe(**TRAINED).game.card, None)
    return f"hf:{folder}"


@pytest.fixture
def checkpoint(tmp_path):
    return saved(tmp_path / "a")


def manner(spec):
    return spec.style.hints, spec.sampling.temperature


def test_flags_reach_the_team_and_only_its_own_seat_reaches_a_checkpoint_opponent(checkpoint):
    plan = Plan.of(Study(team=checkpoint, opponent=checkpoint, **FLAGS))
    assert (manner(plan.team), manner(plan.opponent)) == (("types", 0.1), ("damage", 0.7))
    told = Study(team=checkpoint, opponent=checkpoint, seats={"opponent": FLAGS})
    untrained = Study(team=checkpoint, opponent="openai:m@http://127.0.0.1:1/v1", **FLAGS)
    assert manner(Plan.of(told).opponent) == manner(Plan.of(untrained).opponent) == ("types", 0.1)


def test_a_checkpoint_opponent_has_its_own_rules_and_second_seat_unless_told_otherwise(checkpoint, worker):
    def foes(**keys):
        plan = Plan.of(Study(team="bot:random", opponent=checkpoint, modes=["no-chat"], **keys))
        return SeatedPlan(plan, Roster(models={checkpoint: object()}), worker).foes

    assert (foes().rules, foes().first.sampling.max_tokens, foes().second.sampling.max_tokens) == (RULES, 1024, 5)
    assert foes(opponent_mode="free-chat").rules == TeamRules("free-chat")


def test_a_checkpoint_opponent_has_its_own_rules_in_training(checkpoint, monkeypatch):
    monkeypatch.setattr(Roster, "player", lambda self, spec: spec)
    trained = recipe(mode="no-chat", opponents={checkpoint: 1})
    with RolloutCollector(trained.game, trained.groups) as collector:
        collector.load_players()
        assert collector.group(0, dict.fromkeys(("first", "second"))).foes.rules == RULES


def test_on_a_leaderboard_a_checkpoint_plays_alike_as_team_and_as_opponent(checkpoint, tmp_path, monkeypatch):
    plans = []
    monkeypatch.setattr(round_robin, "run_study", lambda study, *_, **__: plans.append(Plan.of(study)))
    tournament = Tournament(players=[checkpoint, saved(tmp_path / "b")], suite="smoke-v1", talk_value=False)
    round_robin.play_round_robin(tournament, tmp_path / "board", progress=False)
    plan = next(plan for plan in plans if plan.opponent.kind == "hf")
    assert manner(plan.team) == manner(plan.opponent) == ("damage", 0.7)
    assert plan.opponent_rules == TeamRules(plan.study.modes[0])


def test_the_order_of_the_modes_does_not_change_the_opponent_and_either_order_resumes():
    one, other = (Study(team="bot:talker", modes=["no-chat", "free-chat"][::step]) for step in (1, -1))
    assert Plan.of(one).opponent_mode == Plan.of(other).opponent_mode == "free-chat"
    for played in (Plan.of(one).settings(), Plan.of(one).settings() | {"opponent_mode": "no-chat"}):
        assert Plan.of(one.as_begun(played)).settings() == Plan.of(other.as_begun(played)).settings() == played


def test_a_stored_study_keeps_the_opponent_that_it_began_with(checkpoint):
    study = Study(team="bot:random", opponent=checkpoint, **FLAGS)
    released = Study(team="bot:random", opponent=checkpoint, seats={"opponent": FLAGS}, **FLAGS)
    for played in (Plan.of(study).settings(), Plan.of(released).settings()):
        assert Plan.of(study.as_begun(played)).settings() == played
