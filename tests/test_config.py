"""Recipes and flags, as users write them."""

import subprocess

import pytest

from pokecoord_rl.base.config import parse_overrides, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.train.run.recipe import RecipeKeys, load_recipe
from tests.evaluate.studies import COMMAND

PLAIN = "model: nano\noutput_dir: out\n"


@pytest.fixture
def load(tmp_path):
    def recipe(text, *flags):
        (tmp_path / "recipe.yaml").write_text(text)
        return load_recipe(tmp_path / "recipe.yaml", parse_overrides(flags, RecipeKeys))

    return recipe


def test_a_tilde_is_home(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    recipe = load("model: ~/model\noutput_dir: ~/runs/a\nteams: ~/teams.txt")
    assert [recipe.model, recipe.trainer.output_dir, recipe.game.teams] == [
        f"{tmp_path}/{n}" for n in ("model", "runs/a", "teams.txt")
    ]
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    assert parse_spec("hf:~/model").name == f"{tmp_path}/model"
    ran = subprocess.run([*COMMAND, "report", "~/nothing"], capture_output=True, text=True)
    assert f"{tmp_path}/nothing" in ran.stderr


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("lora: {target_modules: all-linear}", ""),
        ("report_to: [wandb]", "report_to: wandb"),
        ("report_to: []", ""),
        ("scale_rewards: group", "scale_rewards: true"),
        ("lora.r: 8\nlora: {alpha: 4}", "lora: {r: 8, alpha: 4}"),
        ("opponents: &all {bot:random: 1}\npartners: *all", "opponents: {bot:random: 1}\npartners: {bot:random: 1}"),
    ],
)
def test_a_setting_reads_as_peft_and_trl_read_it(load, theirs, ours):
    assert load(PLAIN + theirs) == load(PLAIN + ours)


@pytest.mark.parametrize("text", ["2026_01", "007", "1.10", "1e3", "true", "2026-12-27", "0x1f"])
def test_a_text_setting_stays_text(load, text):
    assert load(PLAIN, "--output_dir", text).trainer.output_dir == text
    assert load(f"model: nano\noutput_dir: {text}\nwarm_start:\n  records: {text}").warm_start.records == text


def test_a_flag_can_still_clear_or_quote_a_text_setting(load):
    recipe = load(PLAIN + "teams: a.txt", "--teams", "null", "--model", '"a b"', "--output_dir=run #1: [a")
    assert (recipe.game.teams, recipe.model, recipe.trainer.output_dir) == (None, "a b", "run #1: [a")


def test_prose_may_hold_any_character(load):
    assert "\u00a0“Hi”" in load(PLAIN + "system:\n  text: |\n    Rule:\u00a0“Hi”\n    “Go”\nseed: 1").game.system.text


def test_a_bare_recipe_credits_single_turns_by_the_value_model(load):
    best = "credit: turn\nforks: {turns: 1, script: all-round, lucks: 4}\nreward: {win: 1, value_model: builtin}"
    assert load(PLAIN) == load(PLAIN + best)


def leaves(keys, prefix=""):
    for key, value in keys.items():
        is_section = isinstance(value, dict) and value and key not in ("opponents", "partners")
        yield from leaves(value, f"{prefix}{key}.") if is_section else [(prefix + key, value)]


def test_a_default_that_is_spelt_out_changes_nothing(load):
    bare = load(PLAIN)
    for key, default in leaves(bare.model_dump()):
        assert load_recipe({"model": "nano", "output_dir": "out"}, {key: default}) == bare, key


@pytest.mark.parametrize("reward", ["{hp_margin: 1}", "{win: 0}", "{function: 'a:b'}"])
def test_only_value_model_itself_drops_the_value_model(load, reward):
    assert load(f"{PLAIN}reward: {reward}").groups.reward.value_model == "builtin"
    assert load(f"{PLAIN}reward: {reward}", "--reward.value_model", "null").groups.reward.value_model is None


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
FAULTS = {
    "model_name_or_path: x": "key for that is 'model'",
    "lora_r: 8": "key for that is 'lora.r'",
    "max_completion_length: 8": "'sampling.max_tokens'",
    "top_p: 0.9": "whole distribution",
    "lora.r: 8\nlora: {r: 4}": "lora.r is set twice",
    "lora:\n\u00a0\u00a0r: 8": r"line 4, has a no-break space \(U\+00A0\)",
    "seed:\u00a01": "line 3, has a no-break space",
    "wandb_project: “mine”": "line 3, has a left double quotation mark",
    "seed: 2024-13-45": "seed: Input should be a valid integer",
    "seed: " + "9" * 5000: "not valid YAML",
    "lora: &a {r: *a}": r"line 3: the alias \*a stands inside its own anchor",
    LAUGHS: "limit of 5,000 values",
    "metrics: " + "[" * 2000 + "]" * 2000: "limit of 20 levels",
    "metrics: [" + "a, " * 1_400_000 + "]": "limit of 0.2 MB",
    "evaluation: {battles: 1000000000000}": "less than or equal to 1000000",
    "max_steps: 1000000000000": "less than or equal to 1000000",
}


@pytest.mark.parametrize(("text", "message"), FAULTS.items(), ids=range(len(FAULTS)))
def test_a_fault_is_named(load, text, message):
    with pytest.raises(PokecoordError, match=message):
        load(PLAIN + text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"battles": 10**12}, "less than or equal to 1000000"), ({"top_p": 1}, "sampling.extra.top_p")],
)
def test_a_fault_of_a_study_is_named(keys, message):
    with pytest.raises(PokecoordError, match=message):
        validate(Study, {"team": "bot:random", **keys})
