"""Tables and figures of runs that differ in their seed and in a few keys. Bots stand in for the checkpoints."""

import csv
import html
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from pokecoord_rl import read_dataframe
from pokecoord_rl.base.config import with_overrides
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate.stats import mean_over_seeds, rate_interval, rate_over_seeds
from pokecoord_rl.evaluate.study.compare import read_tally
from pokecoord_rl.inference.checkpoints import fingerprint
from pokecoord_rl.report.charts.seeds import learning, reward, talk
from pokecoord_rl.report.page import write_joint_report
from pokecoord_rl.report.runs import evaluations_in, named_studies, seed_groups
from pokecoord_rl.train.run.folder import RunFolder
from tests.report.folders import play_bots
from tests.report.test_outputs import pokecoord

BATTLES, STEPS = 8, 12
TEAMS = ("bot:talker", "bot:max-damage", "bot:random")
HEARD, MUTED = "free-chat", "free-chat+mute"


@pytest.fixture(scope="module")
def studies(runs):
    for n, team in enumerate(TEAMS):
        play_bots(runs / f"study-{n}", team, sight="blind", controls=["none", "mute"], battles=BATTLES, seed=7)
    return [runs / f"study-{n}" for n in range(len(TEAMS))]


def trial(path, seed, last, first=None, keys=()):
    run = RunFolder(path)
    for step, study in ((0, first), (STEPS, last)):
        if study:
            shutil.copytree(study, run.evaluation(step, "bot:max-damage"))
    recipe = {"format_version": 1, "model": "nano", "output_dir": str(path), "seed": seed}
    path.mkdir(exist_ok=True)
    write_json(path / "recipe.json", with_overrides(recipe, {"vllm.servers": [], "save_steps": seed + 1} | dict(keys)))
    for step in range(1, STEPS + 1):
        run.append("metrics.jsonl", {"step": step, "reward": seed**2 + step})
    return path


@pytest.fixture(scope="module")
def sweep(runs, studies):
    trials = [(seed, 8, study) for seed, study in enumerate(studies)] + [(0, 4, studies[1])]
    return [
        trial(runs / f"trial-{n}", seed, last, studies[2], {"lora.r": rank})
        for n, (seed, rank, last) in enumerate(trials)
    ]


def shares(studies, arm):
    return np.array([read_tally(study, arm, BATTLES).shares for study in studies])


def table(*folders):
    return list(csv.DictReader(io.StringIO(pokecoord("table", *folders, "--format", "csv"))))


def edit_summary(study, change):
    summary = read_json(study / "summary.json")
    change(summary)
    write_json(study / "summary.json", summary)


def test_every_band_is_a_95_percent_interval_of_the_mean(sweep, studies):
    groups, label = seed_groups(sweep), "lora.r=8 (3 seeds)"
    wins = learning(groups)[0].series[f"{label} against bot:max-damage"].points[-1]
    assert (wins.y, wins.ci95) == rate_over_seeds(shares(studies, HEARD))
    worth = talk(groups)[0].series[f"{label} against bot:max-damage, heard less muted"].points[-1]
    paired = mean_over_seeds(shares(studies, HEARD) - shares(studies, MUTED), bound=1, step=0.5)
    assert [worth.y, *worth.ci95] == pytest.approx([100 * value for value in (paired.mean, *paired.ci95)])
    rewards = reward(groups)[0].series
    assert rewards[label].points[-1].ci95 == pytest.approx(ttest_1samp([12, 13, 16], 0).confidence_interval())
    assert not rewards["lora.r=4"].points[-1].ci95


def test_a_figure_names_its_curves_by_what_differs_and_says_what_a_band_is(sweep, tmp_path):
    pokecoord("plot", *sweep, "--out", tmp_path / "curves.svg")
    drawn = " ".join(re.findall(r">([^<]*)</text>", (tmp_path / "curves.svg").read_text()))
    assert drawn.count("lora.r=8 (3 seeds)") == drawn.count("lora.r=4") == 4 and "trial-" not in drawn
    assert drawn.count("95% intervals of the mean over seeds and battles") == 3 and "range" not in drawn


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ({"evaluation.seed": 5, "evaluation.inline": False}, ["nano"]),
        ({"evaluation.temperature": 0.5}, ["evaluation.temperature=null", "evaluation.temperature=0.5"]),
        ({"warm_start.teacher": "bot:talker"}, ["warm_start=null", "warm_start=set"]),
        ({"code.reward": "edited"}, ["a", "b"]),
        ({"seed": 0}, ["a", "b"]),
        ({"beta": 0.3, "epsilon": 0.3, "lora.r": 3, "max_steps": 3, "sight": "split"}, ["a", "b"]),
    ],
)
def test_only_runs_of_one_experiment_are_seeds_and_a_copy_is_none(keys, labels, tmp_path):
    folders = [trial(tmp_path / "a", 0, None), trial(tmp_path / "b", 1, None, keys=keys)]
    assert list(seed_groups(folders)) == labels


def test_a_seed_that_lags_neither_moves_the_mean_nor_counts_where_it_is_missing(studies, tmp_path):
    folders = [trial(tmp_path / "a", 0, studies[0], studies[2]), trial(tmp_path / "b", 1, None, studies[1])]
    assert [point.x for point in learning(seed_groups(folders))[0].series.popitem()[1].points] == [0]
    assert {(row["step"], row["group_seeds"]) for row in table(*folders)} == {("0", "2"), (str(STEPS), "1")}


def test_one_seed_that_played_at_random_leaves_its_group_without_a_result(studies, tmp_path):
    folders = [trial(tmp_path / name, seed, studies[seed]) for seed, name in enumerate("ab")]
    edit_summary(RunFolder(folders[1]).evaluations()[0].folder, lambda own: own["results"][0].update(valid=False))
    assert [bool(row["group_win_rate"]) for row in table(*folders)] == [False, True] * 2
    assert pokecoord("table", *folders).count("no valid result") == 2  # the arm, and its difference


def test_the_csv_keeps_each_run_and_gives_its_seed_step_settings_and_group(sweep, studies):
    rows = [row for row in table(*sweep) if (row["step"], row["arm"]) == (str(STEPS), HEARD)]
    assert [(row["seed"], row["setting.lora.r"]) for row in rows] == [("0", "8"), ("1", "8"), ("2", "8"), ("0", "4")]
    rate, ci95 = rate_over_seeds(shares(studies, HEARD))
    assert [float(rows[1][f"group_{key}"]) for key in ("win_rate", "ci95_low", "ci95_high")] == [rate, *ci95]
    assert [float(row["win_rate"]) for row in rows[:3]] == list(shares(studies, HEARD).mean(axis=1))


@pytest.mark.filterwarnings("ignore:The run in")
def test_every_export_has_the_seed_and_the_step(sweep, studies, tmp_path):
    inner = RunFolder(sweep[2]).evaluation(STEPS, "bot:max-damage")
    pokecoord("export", sweep[0], "--out", tmp_path)
    for name in ("battles", "calls", "messages"):
        assert set(pd.read_csv(tmp_path / f"{name}.csv")["seed"]) == {0}
    for path, seed, steps in (
        (sweep[2], 2, {0, STEPS}),
        (inner / "battles.jsonl", 2, {STEPS}),
        (studies[0], 7, set()),
        (studies[0] / "battles.jsonl", 7, set()),
    ):
        battles = read_dataframe(path)
        assert set(battles["seed"]) == {seed} and set(battles["step"].dropna()) == steps


def test_studies_of_one_team_pool_their_draws_and_are_named_by_what_differs(studies, tmp_path):
    play_bots(tmp_path / "more", TEAMS[0], sight="blind", controls=["none", "mute"], battles=BATTLES, seed=8)
    other = shutil.copytree(studies[0], tmp_path / "other")
    edit_summary(other, lambda own: own["settings"].update(sight="split"))
    named = named_studies(evaluations_in([studies[0], tmp_path / "more", other]))
    assert [name.removesuffix(" against bot:max-damage") for name in named] == [
        "bot:talker (sight=blind) (2 seeds)",
        "bot:talker (sight=split)",
    ]
    assert next(iter(named.values()))[0]["ci95"] == rate_interval(
        shares([studies[0], tmp_path / "more"], HEARD).ravel()
    )


def test_studies_of_each_seed_s_checkpoint_are_seeds_while_those_weights_are_there(studies, tmp_path):
    folders = [shutil.copytree(study, tmp_path / study.name) for study in studies]
    for seed, study in enumerate(folders):
        checkpoint = trial(tmp_path / f"run-{seed}", seed, None) / "checkpoint-5"
        checkpoint.mkdir()
        (checkpoint / "model.safetensors").write_text(str(seed))
        team = {"spec": f"hf:{checkpoint}", "weights": fingerprint(str(checkpoint))}
        edit_summary(study, lambda own, team=team: own["settings"].update(team=team, partner=team))
    (checkpoint / "model.safetensors").write_text("trained again")
    named = named_studies(evaluations_in(folders))
    pooled = named["nano, checkpoint-5 (2 seeds) against bot:max-damage"][0]
    assert len(named) == 2 and (pooled["win_rate"], pooled["ci95"]) == rate_over_seeds(shares(studies[:2], HEARD))


def test_latex_has_booktabs_labels_and_paired_differences(sweep, studies):
    latex = pokecoord("table", *sweep, "--format", "latex")
    assert re.findall(r"\\(\w+rule|hline)", latex) == ["toprule", "midrule", "bottomrule"] * 2
    assert re.findall(r"\\label\{(.*)\}", latex) == ["tab:modes", "tab:differences"]
    assert "Sight: blind." in latex and "over seeds and battles" in latex and latex.isascii()
    rows = [[cell.strip(" \\").replace("$-$", "-") for cell in line.split("&")] for line in latex.splitlines()]
    pooled = mean_over_seeds(shares(studies, HEARD) - shares(studies, MUTED), bound=1, step=0.5)
    alone = read_json(studies[1] / "summary.json")["differences"][0]
    for rank, seeds, mean, (low, high) in (
        (8, 3, pooled.mean, pooled.ci95),
        (4, 1, alone["difference"], alone["ci95"]),
    ):
        names = [f"lora.r={rank}, step {STEPS}", f"{HEARD} less {MUTED}", str(seeds)]
        assert [*names, f"{100 * mean:+.1f}", f"{100 * low:+.1f} to {100 * high:+.1f}"] in [row[:5] for row in rows]


def test_the_report_has_the_rows_and_the_curves_over_seeds(sweep, studies, tmp_path):
    page = write_joint_report(sweep, 2, tmp_path / "page.html").read_text()
    pooled = re.search(r'<table id="seeds-modes">.*?</table>', page, re.DOTALL)[0]
    rows = [json.loads(html.unescape(row)) for row in re.findall(r'data-row="(.*?)"', pooled)]
    (row,) = (row for row in rows if (row["team"], row["arm"]) == (f"lora.r=8, step {STEPS}", HEARD))
    assert (row["win_rate"], [row["ci95_low"], row["ci95_high"]]) == rate_over_seeds(shares(studies, HEARD))
    assert row["seeds"] == 3 and "lora.r=8 (3 seeds)" in page
