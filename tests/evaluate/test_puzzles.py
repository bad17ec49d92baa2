from itertools import islice

import pytest

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.puzzles.horizons import check_horizons
from pokecoord_rl.evaluate.puzzles.mining import mine
from pokecoord_rl.evaluate.puzzles.scoring import SUITES, read_puzzles, read_training_puzzles, score_team
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.sim.value import FIRST, NEWEST
from pokecoord_rl.train.run.recipe import Recipe

SUITE = SUITES["coordination-v1"]
RELEASED_REGRET = 0.3049043028762835
"""Of `bot:max-damage` on the first four puzzles of the second suite, by release 728f5d1."""


@pytest.fixture(scope="module")
def puzzles():
    return read_puzzles(SUITE)


def test_mining_again_finds_the_start_of_the_suite(worker, puzzles):
    assert list(islice(mine(worker, "puzzle", puzzles[0].seed), 2)) == puzzles[:2]


def test_a_puzzle_leads_to_a_position_where_its_pairs_are_options(worker, puzzles):
    for puzzle in puzzles[::50]:
        with Battle(worker, puzzle.input_log(worker)) as battle:
            for view in battle.views(puzzle.side, "full"):
                assert {puzzle.best[view.seat], puzzle.alone[view.seat]} <= {o.command for o in view.options}


def test_on_fresh_luck_choosing_alone_has_regret_and_choosing_at_random_has_more(puzzles):
    random = parse_spec("bot:random")
    alone, team = score_team(puzzles[:30], random, random, ["no-chat"])
    assert 0 < alone["ci95"][0] < alone["regret"] < team["regret"]


def test_training_refuses_the_evaluation_suite():
    with pytest.raises(PokecoordError, match="evaluation puzzles"):
        read_training_puzzles(SUITE)


def test_training_can_start_from_mined_positions(worker, tmp_path):
    mined = list(islice(mine(worker, "train-puzzle", 0), 2))
    (tmp_path / "starts.jsonl").write_text("\n".join(puzzle.model_dump_json() for puzzle in mined))
    starts = {"puzzles": str(tmp_path / "starts.jsonl"), "share": 1}
    recipe = validate(Recipe, {"model": "nano", "output_dir": "unused", "starts": starts})
    with RolloutCollector(recipe.game, recipe.groups) as collector:
        group = collector.group(0, dict.fromkeys(("first", "second", "opponent"), Bot(SCRIPTS["random"])))
    assert (group.inputs, group.side) in [(puzzle.input_log(worker), puzzle.side) for puzzle in mined]


def test_short_forks_rank_options_somewhat_as_long_playouts_do(worker):
    assert check_horizons(worker, 6, seed=0)[1]["rank_correlation"] > 0


def test_the_second_suite_is_mined_and_scored_by_the_chance_of_winning(worker):
    puzzles, bot = read_puzzles(SUITES["coordination-v2"]), parse_spec("bot:max-damage")
    assert next(mine(worker, "puzzle", puzzles[0].seed, "win-chance", FIRST)) == puzzles[0]
    assert not any("terastallize" in command for puzzle in puzzles for command in puzzle.best.values())
    assert all(row["ci95"][0] > 0 for row in score_team(puzzles[:12], bot, bot, ["no-chat"]))


def test_a_puzzle_is_scored_by_the_model_that_it_was_mined_by(worker, tmp_path):
    stored, bot = read_puzzles(SUITES["coordination-v2"])[:4], parse_spec("bot:max-damage")
    renamed = [puzzle.model_copy(update={"value_model": NEWEST}) for puzzle in stored]
    as_stored, as_renamed = (score_team(each, bot, bot, ["no-chat"])[1]["regret"] for each in (stored, renamed))
    assert as_stored == pytest.approx(RELEASED_REGRET) != as_renamed
    mined = next(mine(worker, "puzzle", 2, "win-chance"))
    (tmp_path / "mixed.jsonl").write_text("\n".join(puzzle.model_dump_json() for puzzle in (stored[0], mined)))
    with pytest.raises(PokecoordError, match="different value models"):
        read_puzzles(tmp_path / "mixed.jsonl")
