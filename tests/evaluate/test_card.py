"""A study plays a checkpoint as it was trained, unless it is told otherwise."""

import pytest

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate.study.folder import read_study
from pokecoord_rl.evaluate.study.plan import Plan
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.players.card import write_card
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.types.rules import Talk

TRAINED = {
    "mode": "one-message",
    "announce": False,
    "sight": "blind",
    "talk": {"opener": "first", "channel": "no:such"},
}


def checkpoint(folder, **keys):
    (folder / "config.json").write_text("{}")
    write_card(folder, validate(Recipe, {"model": "nano", "output_dir": "unused"} | keys).game.card, None)
    return f"hf:{folder}"


@pytest.mark.parametrize(
    ("told", "arms", "talk"),
    [
        ({}, ["one-message+no-announce"], {"opener": "first"}),
        ({"announce": True}, ["one-message"], {"opener": "first"}),
        ({"talk": {"max_characters": 9}}, ["one-message+no-announce"], {"opener": "first", "max_characters": 9}),
        ({"talk": {"opener": None}}, ["one-message+no-announce"], {}),
        ({"modes": ["one-message", "no-chat"]}, ["one-message+no-announce", "no-chat"], {"opener": "first"}),
        ({"modes": ["free-chat"]}, ["free-chat"], {}),
        ({"modes": ["no-chat"]}, ["no-chat"], {}),
        (
            {"factorial": True},
            ["one-message", "one-message+no-announce", "no-chat+announce", "no-chat"],
            {"opener": "first"},
        ),
    ],
)
def test_a_card_fills_in_what_the_study_leaves_out(tmp_path, told, arms, talk):
    study = Study(team=checkpoint(tmp_path, **TRAINED), **told)
    assert [arm.name for arm in study.arms] == arms and study.talk == Talk(**talk)
    assert Plan.of(study).sight == "blind"


def test_an_announcement_that_was_the_modes_own_does_not_spread_to_other_modes(tmp_path):
    team = checkpoint(tmp_path, mode="one-message", announce=True)
    assert [arm.name for arm in Study(team=team, modes=["one-message", "no-chat"]).arms] == ["one-message", "no-chat"]


def test_a_card_neither_keeps_a_channel_nor_brings_one(tmp_path):
    team = checkpoint(tmp_path, **TRAINED)
    card = read_json(tmp_path / CARD)
    assert card["talk"] == {"opener": "first"}
    write_json(tmp_path / CARD, card | {"talk": {"channel": "no:such"}})
    assert Study(team=team).talk.channel is None and "channel" not in Plan.of(Study(team=team)).settings()


def test_an_old_card_means_free_chat(tmp_path):
    write_json(tmp_path / CARD, {"format_version": 1, "prompt_version": 1, "sight": "blind"})
    assert [arm.name for arm in Study(team=f"hf:{tmp_path}").arms] == ["free-chat"]


def test_a_stored_study_keeps_its_rules_when_another_card_comes_to_its_teams_path(tmp_path):
    stored = Study(team=f"hf:{tmp_path}", modes=["one-message"]).model_dump(mode="json", exclude={"talk"})
    write_json(tmp_path / "study.json", {"study": stored, "settings": {"prompt_version": 1}})
    checkpoint(tmp_path, **TRAINED)
    study, _ = read_study(tmp_path)
    assert [arm.name for arm in study.arms] == ["one-message"] and study.talk == Talk()


def test_a_clash_with_the_cards_mode_says_where_that_mode_came_from(tmp_path):
    with pytest.raises(PokecoordError, match=r"cannot have a partner.*trained in central; --mode"):
        validate(Study, {"team": checkpoint(tmp_path, mode="central"), "partner": "bot:talker"})
