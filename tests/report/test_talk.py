"""A run's talk in the report, the figures, the tables and W&B. Bots stand in for its checkpoints."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from pokecoord_rl.base.files import write_json
from pokecoord_rl.evaluate.study.compare import read_tally, worth_gained
from pokecoord_rl.report.charts.seeds import learning, talk
from pokecoord_rl.report.page import write_joint_report, write_report
from pokecoord_rl.report.paper.figures import plot
from pokecoord_rl.report.paper.tables import tables
from pokecoord_rl.report.paper.tidy import read_dataframe
from pokecoord_rl.report.runs import require_evaluations, seed_groups
from pokecoord_rl.report.talk import silence
from pokecoord_rl.report.training import Progress
from pokecoord_rl.report.wandb.dashboard import dashboard
from pokecoord_rl.train.run.folder import RunFolder
from tests.report.folders import play_bots, play_in_thread
from tests.report.test_page import cells
from tests.report.test_wandb import column, copy, no_account, rows_of  # noqa: F401
from tests.train.forked import succeed

BATTLES, STEPS = 16, 12


def line(step, rate, turns=20):
    return {"step": step, "equal_groups": 0, "talk_value": rate / 50, "talk_rate": rate, "talk_turns": turns}


@pytest.fixture(scope="module")
def run(runs):
    """Its team starts deaf and ends as bot:talker, and is silent in its last steps."""
    run = RunFolder(runs / "trained")
    keys = {"sight": "blind", "battles": BATTLES}
    for step, team in ((0, "bot:max-damage"), (STEPS, "bot:talker")):
        play_in_thread(play_bots, run.evaluation(step, "bot:max-damage"), team, controls=["none", "mute"], **keys)
        play_in_thread(
            play_bots, run.evaluation(step, "bot:max-damage", "bot:random"), team, partner="bot:random", **keys
        )
    evaluation = {"controls": ["none", "mute"], "partners": ["self", "bot:random"]}
    recipe = {"model": "nano", "output_dir": "", "sight": "blind", "max_steps": STEPS, "evaluation": evaluation}
    write_json(run.path / "recipe.json", {"format_version": 1, **recipe})
    for step in range(1, STEPS + 1):
        run.append("metrics.jsonl", line(step, 0.75 * (step < 9)))
    return run


def last_wins(run):
    """Heard, muted, and beside the other partner."""
    heard, muted, beside = (own["win_rate"] for each in run.evaluations()[-2:] for own in each.summary["results"])
    assert len({heard, muted, beside}) == 3
    return heard, muted, beside


@pytest.mark.parametrize(
    ("rates", "said"),
    [
        ([0.5, 0.5, 0, 0, 0], "has fallen silent: from step 3 on, it sent a message in 0 of the 60 turns"),
        ([0, 0, 0.05, 0], "is silent: from step 2 on, it sent a message in 1 of the 60 turns"),
        ([0.5, 0, 0], None),
        ([0, 0], None),
        ([0, 0, 0, 0.5], None),
    ],
)
def test_silence_is_told_only_on_enough_turns(rates, said):
    told = silence([line(step, rate) for step, rate in enumerate(rates, 1)])
    assert said in told if said else not told


def test_a_team_that_cannot_talk_is_not_called_silent():
    assert not silence([{"step": step, "talk_rate": None, "talk_turns": 0} for step in range(99)] + [{"step": 99}])


def test_the_terminal_weighs_steps_by_their_turns_and_warns_once(tmp_path, capsys):
    write_json(tmp_path / "recipe.json", {"format_version": 1, "model": "nano", "output_dir": "", "max_steps": 50})
    with Progress(folder := RunFolder(tmp_path)) as progress:
        for each in [line(1, 1, 30), line(2, 0, 10), *(line(step, 0) for step in range(3, 9))]:
            folder.append("metrics.jsonl", each)
            progress.update()
    printed = capsys.readouterr().out
    assert "talk_value +0.0150 over 40 turns" in printed and printed.count("fallen silent") == 1


def test_the_change_in_what_talk_is_worth_is_paired_by_draw(run):
    before, after = (each.folder for each in run.evaluations() if not each.partner)
    heard, muted = (read_tally(after, arm, BATTLES).shares for arm in ("free-chat", "free-chat+mute"))
    assert worth_gained(before, after, "mute").mean == (heard - muted).mean()
    assert worth_gained(after, after, "mute").error < worth_gained(before, after, "mute").error


def test_the_report_says_what_talk_is_worth_and_that_the_team_fell_silent(visit, run):
    heard, muted, beside = last_wins(run)
    page = visit(write_report(run.path))
    expect(page.locator("#finding")).to_contain_text(f"{heard:.1%} at step {STEPS}")
    expect(page.locator("#talk-finding")).to_contain_text(f"{heard:.1%} heard and {muted:.1%} muted")
    expect(page.locator("#warning")).to_contain_text("fallen silent")
    assert [row[4] for row in cells(page, "worth")] == ["+0.0", f"{100 * (heard - muted):+.1f}"]
    assert [row[2] for row in cells(page, "results") if "beside random" in row[0]][-1] == f"{beside:.1%}"
    assert {"What talk is worth", "talk value", "talk rate"} <= set(page.locator("figcaption").all_text_contents())
    page = visit(write_joint_report([run.path]))
    assert "What talk is worth" in page.locator("figcaption").all_text_contents()
    expect(page.locator(".warning:visible")).to_contain_text("fallen silent")


def test_curves_keep_heard_muted_and_other_partners_apart(run, tmp_path):
    heard, muted, beside = last_wins(run)
    groups, own = seed_groups([run.path]), "trained against bot:max-damage"
    ends = {name: own.points[-1].y for chart in learning(groups) + talk(groups) for name, own in chart.series.items()}
    assert ends == {
        own: heard,
        f"{own}, muted": muted,
        "trained with bot:random against bot:max-damage": beside,
        f"{own}, heard less muted": pytest.approx(100 * (heard - muted)),
    }
    plot([run.path], tmp_path / "talk.svg", ["talk", "talk-value"])
    drawn = " ".join(re.findall(r">([^<]*)</text>", (tmp_path / "talk.svg").read_text()))  # a legend is wrapped
    assert "heard less muted" in drawn and "Value of a turn" in drawn


def test_tables_and_exports_keep_them_apart_too(run):
    rows = list(csv.DictReader(io.StringIO(tables(require_evaluations([run.path]), "csv"))))
    assert len({(row["team"], row["arm"]) for row in rows}) == len(rows) == 6
    battles = read_dataframe(run.path)
    assert not battles.duplicated(["step", "opponent", "partner", "arm", "draw", "side"]).any()
    assert battles.query(f"step == {STEPS} and partner == 'bot:random'")["won"].mean() == last_wins(run)[2]


def test_wandb_has_each_of_those_figures_and_the_dashboard_plots_them(run, tmp_path):
    heard, muted, beside = last_wins(run)
    succeed(copy, run.path, home=tmp_path)
    rows = rows_of(run)
    wanted = {"max-damage/win_rate": heard, "max-damage/mute/win_rate": muted, "max-damage+random/win_rate": beside}
    wanted = {f"eval/{key}": value for key, value in (wanted | {"max-damage/mute/worth": heard - muted}).items()}
    assert {key: column(rows, key)[-1] for key in wanted} == wanted
    assert column(rows, "eval/max-damage/mute/validity")[-1].endswith(
        "blind sight, held-out draws, no random fallbacks"
    )
    assert column(rows, "talk_value") == column(run.metrics(), "talk_value")
    panels = [panel for section in dashboard(run, "a-team").sections for panel in section.panels]
    plotted = {key for panel in panels for key in getattr(panel, "y", ())}
    assert plotted >= {*wanted, "talk_value", "talk_rate"}
    assert all(column(rows, key) for key in plotted if key.startswith("eval/"))
