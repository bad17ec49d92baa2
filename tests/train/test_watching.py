"""What a run shows of its team's talk: controls, other partners and `talk_value`."""

import re

import pytest
from safetensors.torch import load_file

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.training import run_training
from pokecoord_rl.inference.local.model import LocalModel
from pokecoord_rl.report.training import print_outcome
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.train.run import reevaluation
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from tests.tiny import save_tiny, tiny_recipe

EVALUATION = {"battles": 2, "controls": ["mute", "none"], "partners": ["self", "bot:talker"]}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """With talk_value and evaluations, and with neither. A random model's tokens are read as talk and choices."""
    home, complete = tmp_path_factory.mktemp("watching"), LocalModel.complete

    async def worded(self, prompt, sampling, seed):
        reply = await complete(self, prompt, sampling, seed)
        token = reply.tokens.completion[0]
        object.__setattr__(reply, "text", f"SAY {token}" if token % 2 else f"CHOOSE {1 + token // 2 % 2}")
        object.__setattr__(reply, "cut_off", False)
        return reply

    model, folders = save_tiny(home / "model"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalModel, "complete", worded)
        for name, keys in (("with", {}), ("without", {"talk_value": False, "inline": False})):
            recipe = tiny_recipe(model, home / name, mode="one-message", sight="blind", evaluation=EVALUATION | keys)
            folders.append(RunFolder(run_training(recipe)))
    return folders


def test_measuring_talk_changes_no_bit_of_the_adapter(runs):
    start, measured, plain = (
        load_file(folder.checkpoint(step) / "adapter_model.safetensors")
        for folder, step in ((runs[0], 0), (runs[0], 2), (runs[1], 2))
    )
    assert all(measured[name].equal(plain[name]) for name in plain)
    assert not all(measured[name].equal(start[name]) for name in start)
    with_it, without = (folder.metrics() for folder in runs)
    assert with_it[-1]["model_tokens"] > without[-1]["model_tokens"]
    assert all(line["talk_value"] is not None for line in with_it) and all(n["talk_value"] is None for n in without)
    assert [line["talk_rate"] for line in with_it] == [line["talk_rate"] for line in without]


def test_controls_are_arms_of_one_study_and_a_stranger_takes_the_second_seat(runs):
    own, beside = runs[0].evaluations()[-2:]
    assert (own.folder.name, beside.folder.name, beside.partner) == ("max-damage", "max-damage+talker", "talker")
    assert [result["arm"] for result in own.summary["results"]] == ["one-message", "one-message+mute"]
    assert [result["arm"] for result in beside.summary["results"]] == ["one-message"]
    calls = [call for episode in read_episodes(beside.folder) for call in episode.calls]
    assert {call.seat for call in calls if not call.reply.prompt} == {"p3", "p4"}


def test_training_ends_with_what_talk_is_worth(runs, capsys):
    print_outcome(runs[0])
    printed = capsys.readouterr().out
    for name, evaluated in (("Before GRPO", runs[0].evaluations()[0]), ("After 2 steps", runs[0].evaluations()[-2])):
        heard, muted = (100 * result["win_rate"] for result in evaluated.summary["results"])
        assert re.search(rf"{name} +{heard:.1f} +{muted:.1f} +{re.escape(f'{heard - muted:+.1f}')} ", printed)
    assert "second seat, which is blind" in printed and re.search(r"talker +max-damage +2 ", printed)
    assert re.search(r"A conversation at checkpoint 2:\n(.*\n)*.*SAY", printed)


def test_afterwards_the_last_checkpoint_is_evaluated_first_and_steps_can_be_chosen(runs, monkeypatch, capsys):
    folder, played = runs[1], []
    print_outcome(folder)
    assert "No checkpoint has been evaluated" in capsys.readouterr().out
    with monkeypatch.context() as patch:
        patch.setattr(reevaluation, "run_study", lambda study, out, **_: played.append(out.parent.name[-1]))
        reevaluation.evaluate_checkpoints(folder, watch=False)
    assert played == list("220011")
    with pytest.raises(PokecoordError, match=r"no checkpoint-7\. Its steps are: 0, 1, 2"):
        reevaluation.evaluate_checkpoints(folder, watch=False, steps=[7])
    reevaluation.evaluate_checkpoints(folder, watch=False, steps=[2])
    assert [each.step for each in folder.evaluations()] == [2, 2]
    print_outcome(folder)
    assert "After 2 steps" in (printed := capsys.readouterr().out) and "Before GRPO" not in printed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"evaluation.controls": ["none", "muted"]}, "Did you mean 'mute'"),
        ({"evaluation.controls": ["mute"]}, "list none too"),
        ({"evaluation.controls": []}, "at least 1"),
        ({"evaluation.controls": ["none", "mute"], "mode": "no-chat"}, "no-chat has none"),
        ({"evaluation.controls": ["none", "mute"], "evaluation.partners": ["bot:talker"]}, "list self"),
        ({"evaluation.partners": ["bot:talkr"]}, "Did you mean 'talker'"),
        ({"evaluation.partners": ["talker"]}, "takes self or a player"),
        ({"evaluation.partners": ["py:no_such:player"]}, "no_such"),
        ({"evaluation.partners": ["bot:talker"], "mode": "central"}, r"no evaluation\.partners"),
        ({"evaluation.partners": ["bot:talker", "openai:talker@http://127.0.0.1/v1"]}, "would share a folder"),
    ],
)
def test_a_bad_evaluation_is_refused_before_anything_is_built(tmp_path, keys, message):
    with pytest.raises(PokecoordError, match=message):
        check_inputs(load_recipe({"model": "nano", "output_dir": str(tmp_path / "run")}, keys))
    assert not (tmp_path / "run").exists()
