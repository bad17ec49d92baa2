"""The main job in small: warm start, GRPO on real battles with chat, and re-evaluation."""

import re
from pathlib import Path
from statistics import fmean

import pytest

from pokecoord_rl.base.gpus import share_out
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.report.training import print_outcome
from pokecoord_rl.rl import credit
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.train.run import stages
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe

TEAM = "\n".join(f"{name}\nAbility: Run Away\n- Splash\n- Hyper Voice" for name in ("Rattata", "Meowth", "Zigzagoon"))
SMALL = {"nano.width": 48, "warm_start.battles": 30, "warm_start.epochs": 3, "warm_start.replies_per_call": 4}
SMALL |= {"max_steps": 12, "steps_per_batch": 2, "save_steps": 12, "num_generations": 4, "learning_rate": 5e-3}
SMALL |= {"evaluation.battles": 24, "evaluation.opponents": ["bot:max-damage"]}


async def flipped(group):
    return [[c._replace(advantage=-c.advantage) for c in credits] for credits in await credit.turn(group)]


def train(folder, **overrides):
    (folder.parent / "teams.txt").write_text(TEAM)
    places = {"output_dir": str(folder), "teams": str(folder.parent / "teams.txt")}
    recipe = load_recipe(Path("recipes/nano/grpo.yaml"), SMALL | places | overrides)
    with check_inputs(recipe) as collector:
        stages.train(recipe, collector, share_out(1), lambda: None)
    return RunFolder(folder)


def learned(folder):
    rewards = [line["reward"] for line in folder.metrics()]
    before, after = folder.evaluations()
    return fmean(rewards[-4:]) > fmean(rewards[:4]) and compare(before.folder, after.folder)["hp_margin"]["ci95"][0] > 0


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("learning") / "run")


def test_the_reward_rises_and_so_does_the_held_out_margin(trained):
    assert learned(trained)


def test_with_the_sign_of_the_advantage_flipped_it_does_not(trained):
    start = {"model": str(trained.path / "warm-start"), "warm_start": None}
    assert not learned(train(trained.path.with_name("flipped"), credit=f"{__name__}:flipped", **start))


def test_the_trainer_scores_fresh_samples_as_the_sampler_did(trained):
    gaps = {line["staleness"]: line["sampler_gap"] for line in trained.metrics()[:2]}
    assert gaps[0] < 1e-4 < gaps[1]


def test_the_run_ends_with_a_table_and_a_conversation(trained, capsys):
    print_outcome(trained)
    out = capsys.readouterr().out
    assert "paired 95% interval" in out
    # Talk earns nothing in full sight, so whether this team still speaks varies with the CPU's rounding.
    printed = set(re.findall(r"turn (\d+), (p\d): (.+)", out.partition("A conversation at checkpoint 12:")[2]))
    battles = read_episodes(trained.evaluations()[-1].folder)
    played = [{(str(c.turn), c.seat, " ".join(c.reply.text.split())) for c in battle.calls} for battle in battles]
    assert len({seat for _, seat, _ in printed}) == 2
    assert any(printed <= replies for replies in played)


def test_a_checkpoint_remembers_its_prompt_settings_wherever_its_run_is_moved(trained, tmp_path):
    moved = trained.path.rename(tmp_path / "moved")
    try:
        spec = parse_spec(f"hf:{moved / 'checkpoint-12'}", style={"memory": "battle"})
    finally:
        moved.rename(trained.path)
    assert (spec.style.wording, spec.style.hints, spec.style.memory) == ("compact", "damage", "battle")
