"""What the first release wrote still opens and plays, and what its docs showed still works."""

import asyncio
import tarfile
from pathlib import Path

import pytest
import typer

import pokecoord_rl
from pokecoord_rl import Study, read_episodes, read_records, run_study, run_training
from pokecoord_rl.base.files import read_json
from pokecoord_rl.cli import app
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.game.settings import Style
from pokecoord_rl.report.page import battle_page, write_report
from pokecoord_rl.rl.settings import Forks
from pokecoord_rl.rollout.records import shown, to_line
from pokecoord_rl.rollout.reenact import reenact
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe

HERE = Path(__file__).parent
BOTS = Study(team="bot:talker", sight="blind", controls=["none", "mute", "swap"], battles=4)


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(HERE / "fa75aff.tar.xz") as archive:
        archive.extractall(filter="data")


def flat(value):
    if isinstance(value, dict):
        return [leaf for item in value.items() for part in item for leaf in flat(part)]
    return [leaf for part in value for leaf in flat(part)] if isinstance(value, list) else [value]


def with_keys_of(old, new):
    if isinstance(old, dict):
        return {key: with_keys_of(value, new[key]) for key, value in old.items()}
    return [with_keys_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("name", ["bots", "served", "played"])
def test_records_become_episodes_and_lose_nothing(name):
    assert b"".join(map(to_line, read_episodes(name))) == Path(name, "battles.jsonl").read_bytes()


def test_a_study_plays_the_same_battles_and_gives_the_same_summary():
    summary = run_study(BOTS, "again", progress=False)
    assert Path("again/battles.jsonl").read_bytes() == Path("bots/battles.jsonl").read_bytes()
    released = read_json(Path("bots/summary.json"))
    del released["results"][2]["metrics"]["followed_requests"]  # it rested on one swapped message that is now not read
    assert (released["settings"].pop("prompt_version"), summary["settings"]["prompt_version"]) == (1, 3)
    assert flat(with_keys_of(released, summary)) == pytest.approx(flat(released))


def test_a_study_is_extended_compared_and_reported():
    assert compare("served", "served", "central")["battles"] == 2
    assert "Collaboration" in write_report(Path("served")).read_text()
    run_study(BOTS.model_copy(update={"battles": 6}), "bots", progress=False)
    assert sum(1 for _ in read_records("bots")) == 18


def test_the_prompts_are_those_of_version_1(worker):
    for record, episode in zip(read_records("served"), read_episodes("served"), strict=True):
        styles = [Style(prompt_version=1)] * 2
        again = [each.reply.prompt.messages() for each in asyncio.run(reenact(worker, episode, styles))]
        assert again == [shown(record["calls"], n) for n in range(len(record["calls"]))]


def test_a_checkpoint_plays_as_it_did():
    run_study(Study(team="hf:run/checkpoint-1", teams="teams.txt", battles=2), "again", progress=False)
    for now, then in zip(read_episodes("again"), read_episodes("played"), strict=True):
        assert [call.reply.tokens[:2] for call in now.calls] == [call.reply.tokens[:2] for call in then.calls]
        assert now.log == then.log


def test_a_run_is_reported_and_goes_on_with_its_own_reward():
    assert "0 to 1" in write_report(Path("run")).read_text()
    before = RunFolder("run").metrics()
    folder = RunFolder(run_training("recipe.yaml", {"max_steps": 2}))
    assert (folder.steps(), folder.metrics()[:1], folder.recipe().groups.reward.value_model) == (
        [0, 1, 2],
        before,
        None,
    )
    assert folder.recipe().groups.forks == Forks(turns=2, script="max-damage", lucks=2)


def test_the_documented_imports_work():
    from pokecoord_rl.players.bots import talker
    from pokecoord_rl.rollout.records import read_records as from_its_module

    assert list(from_its_module("bots")) == list(read_records("bots"))
    assert "Team chat" in battle_page(next(read_records("bots")))
    env = pokecoord_rl.SeatEnv("p3", partner=lambda ask: talker(ask, "none"), sight="blind")
    assert "Your partner says" in env.reset(seed=0)[0]
    env.close()
    released = ["BattleEnv", "Credit", "Group", "PokecoordError", "SeatEnv", "Study", "read_records"]
    assert {*released, "run_study"} <= set(pokecoord_rl.__all__)


def test_the_documented_rule_and_reward_train(monkeypatch):
    Path("mine.py").write_text((HERE / "mine.txt").read_text())
    monkeypatch.syspath_prepend(".")
    own = {"credit": "mine:best_only", "reward.function": "mine:brevity", "evaluation.battles": 0}
    (logged,) = RunFolder(run_training("recipe.yaml", own | {"output_dir": "own"})).metrics()
    assert logged["grad_norm"] > 0


def test_every_flag_and_recipe_key_is_still_there():
    for line in (HERE / "flags.txt").read_text().splitlines():
        path, _, flags = line.partition(":")
        command = typer.main.get_command(app)
        for word in path.split():
            command = command.commands[word]
        assert set(flags.split()) <= {flag for each in command.params for flag in each.opts + each.secondary_opts}
    stored = read_json(Path("run/recipe.json"))  # it spells out every key
    del stored["format_version"]
    warm_start = {"teacher": "bot:babbler", "battles": 2, "records": None, "replies_per_call": 2, "only_wins": False}
    warm_start |= {"epochs": 1, "rows_per_step": 1, "learning_rate": 0.1, "all_weights": True}
    recipe = load_recipe(stored, {"warm_start": warm_start, "starts": {"puzzles": "a.jsonl", "share": 0.5}})
    assert (recipe.groups.starts.puzzles, recipe.warm_start.teacher) == ("a.jsonl", "bot:babbler")
    assert Study(**read_json(Path("bots/study.json"))["study"]) == BOTS


def test_replies_that_the_grammar_now_reads_otherwise_replay_and_warm_start_as_they_were_played(worker):
    """`two-commands` has `SAY ...` and `CHOOSE 2` in one reply, in both orders. Each was then a message."""
    with tarfile.open(HERE / "fa75aff-replies.tar.xz") as archive:
        archive.extractall(filter="data")
    assert b"".join(map(to_line, read_episodes("two-commands"))) == Path("two-commands/battles.jsonl").read_bytes()
    record, episode = next(read_records("two-commands")), next(read_episodes("two-commands"))
    assert {call.kind for call in episode.calls if "SAY" in call.reply.text} == {"say"}
    styles = [Style(prompt_version=1)] * 2
    again = [each.reply.prompt.messages() for each in asyncio.run(reenact(worker, episode, styles))]
    assert again == [shown(record["calls"], n) for n in range(len(record["calls"]))]
    warm_start = {"records": "two-commands", "rows_per_step": 64}
    keys = {"output_dir": "warm", "warm_start": warm_start, "evaluation.battles": 0}
    folder = run_training("recipe.yaml", keys | {"sampling.max_tokens": 48})
    assert (folder / "warm-start/adapter_model.safetensors").exists()


def test_what_was_begun_in_prompt_version_1_goes_on_in_it():
    assert run_study(BOTS.model_copy(update={"battles": 6}), "bots", progress=False)["settings"]["prompt_version"] == 1
    new = run_study(Study(team="hf:run/checkpoint-1", teams="teams.txt", battles=2), "new", progress=False)["settings"]
    assert (new["prompt_version"], new["team"]["prompt_version"]) == (3, 1)
    assert RunFolder("run").recipe().game.style.prompt_version == 1
