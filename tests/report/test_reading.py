"""What a newcomer meets in a report, in a real browser."""

import asyncio
import csv
import io
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate.review.messages import read_worths, review_messages
from pokecoord_rl.evaluate.review.run import review_study
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.report.page import write_report
from pokecoord_rl.report.paper.tables import tables
from pokecoord_rl.report.runs import require_evaluations
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.rollout.records import read_episodes, to_line
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import TeamRules
from tests.game.playing import mon, opening
from tests.report.folders import play_bots, play_in_thread
from tests.report.test_viewer import MUTED, downloaded

BATTLES = 4


@pytest.fixture(scope="module")
def study(runs):
    def reviewed(out):
        play_bots(out, "bot:guide", sight="blind", controls=["none", "mute"], battles=BATTLES)
        review_messages(out, progress=False)
        review_study(out, 2, progress=False)

    write_report(out := play_in_thread(reviewed, runs / "guide"))
    return out


@pytest.fixture
def page(visit, study):
    page = visit(study / "report.html")
    expect(page.locator("#turn")).to_contain_text("Turn 1 of")
    return page


@pytest.fixture(scope="module")
def run(runs, study):
    """Bots stand in for its checkpoints: the first never talks, and the last is `bot:guide`."""
    run, keys = RunFolder(runs / "trained"), {"sight": "blind", "battles": BATTLES}
    play_in_thread(play_bots, run.evaluation(0, "bot:max-damage"), "bot:random", controls=["none", "mute"], **keys)
    shutil.copytree(study, run.evaluation(2, "bot:max-damage"))
    play_in_thread(play_bots, run.evaluation(2, "bot:max-damage", "bot:wary"), "bot:guide", partner="bot:wary", **keys)
    recipe = {"model": "nano", "mode": "free-chat", "sight": "blind", "warm_start": {"teacher": "bot:chatter"}}
    recipe |= {"format_version": 1, "output_dir": str(run.path)}
    write_json(run.path / "recipe.json", recipe | {"reward": {"win": 1, "invalid_reply": -0.05}, "credit": "message"})
    for step in (1, 2):
        run.append("metrics.jsonl", {"step": step, "lead_on_script": 0.1, "own/Score": 1, "own/score": 2})
    write_report(run.path)
    return run


def go_to(page, address):
    page.evaluate("address => location.hash = address", address)


def rows_of(download):
    return list(csv.DictReader(io.StringIO(download.path().read_text(encoding="utf-8-sig"))))


class Scripted:
    """Seat 1 says its piece, and its Slowbro leaves in turn 2 and is back in turn 3. The left foe attacks once."""

    def __init__(self, message):
        self.message = message

    async def reply(self, obs):
        view = obs.view
        if view.seat == "p1" and obs.may_speak and not obs.sent:
            return Reply(f"SAY {self.message}")
        switches = view.seat == "p1" and view.turn > 1
        wanted = (
            "switch 2" if switches else "move seismictoss 1" if (view.seat, view.turn) == ("p2", 1) else "move splash"
        )
        return Reply(f"CHOOSE {[option.command for option in view.options].index(wanted) + 1}")


@pytest.fixture(scope="module")
def handmade(runs, worker):
    def battle(draw, forme, message):
        rider = mon(forme)
        teams = {"p1": [mon("Slowbro", ability="regenerator")], "p2": [mon("Blissey", "splash,seismictoss")]}
        team = Lineup(Scripted(message), Scripted(message), TeamRules())
        start = Battle(worker, opening(p3=[mon("Gengar"), rider], **teams), max_turns=3)
        return to_line(asyncio.run(play(start, 0, team, team, 0, draw=draw)))

    (out := runs / "handmade").mkdir()
    with ThreadPoolExecutor(1) as thread:
        lines = thread.map(
            battle, (0, 1), ("Calyrex-Ice", "Calyrex-Shadow"), ("Shadow Ball, then stay  Left", "left stay")
        )
        (out / "battles.jsonl").write_bytes(b"".join(lines))
    return write_report(out)


def test_a_search_finds_a_forme_and_a_phrase(visit, handmade):
    page = visit(handmade)
    for sought, found in {"Calyrex-Shadow": "1", "calyrex shadow": "1", "Calyrex": "01", "Stay left": "0"}.items():
        page.fill("#search", sought)
        expect(page.locator("#battle option")).to_have_text([re.compile(f"Draw {draw},") for draw in found])


def test_terms_are_explained_where_they_stand(visit, handmade, page):
    expect(page.locator("p", has_text="Holm's method")).to_be_visible()
    expect(page.locator("#terms")).to_contain_text(re.compile("“(hardest|safe)” is a mark"))
    page.locator("#slider").press("End")
    expect(page.locator("#events")).to_contain_text(re.compile("HP margin of .*: the team’s share of its health"))
    go_to(visit(handmade), "turn=3")
    expect(page.locator("#notes")).to_contain_text(re.compile(r"Slowbro .* 7\d% and came back at 100%.* Regenerator"))


def test_a_blunder_has_one_account_and_its_curve_a_scale_and_both_lines(page, study):
    battles = read_json(study / "review.json")["battles"]
    battle, worst = max(((b, d) for b in battles for d in b["decisions"]), key=lambda p: p[1]["best"] - p[1]["played"])
    played, best = round(100 * worst["played"]), round(100 * worst["best"])
    go_to(page, f"arm={battle['arm'].replace('+', '%2B')}&battle={battle['draw']}-{battle['side']}")
    page.get_by_label(f"Turn {worst['turn']}: {played}% as played, {best}% at best, a blunder").click()
    account = page.locator("#review .account", has_text=f"chance of {played}%")
    expect(account).to_contain_text(re.compile(f"Blunder.* with {best}%, which is {best - played} points more"))
    expect(account.locator("li b")).to_have_text(list(worst["better"].values()))
    assert all(played <= int(figure) <= best for figure in re.findall(r"(\d+)%", account.inner_text()))
    expect(page.locator("#review .levels span")).to_have_text(["100%", "50%", "0%"])
    expect(page.locator("#review .terms")).to_contain_text("solid blue as played, dashed green with the best plan")
    for line, chance in (("played", played), ("best", best)):
        points = page.locator(f"#review polyline.{line}").get_attribute("points").split()
        assert points[battle["decisions"].index(worst)].endswith(f",{100 - chance}")


def test_the_most_helpful_and_misleading_messages_lead_to_their_turns(page, study):
    worths = [each.worth for own in read_worths(study).values() for each in own]
    for name, worth in (("helped", max(worths)), ("misled", min(worths))):
        first = page.locator(f".{name} li").first
        expect(first).to_contain_text(f"{100 * worth:+.1f} points")
        first.get_by_role("link").click()
        bubble = page.locator("#chat .bubble", has_text=f"Worth {100 * worth:+.1f} points")
        expect(bubble.locator(".said")).to_have_text(first.locator(".bubble").inner_text())
        expect(bubble).to_be_in_viewport()


def test_a_link_to_what_the_page_lacks_says_so(page):
    lacking = {
        "battle=77-1": "draw 77, side 1",
        "battle=0-0&turn=99": "turn 99",
        "arm=central&battle=0-0": "arm central",
    }
    for address, named in lacking.items():
        go_to(page, address)
        expect(page.locator("#lacking")).to_contain_text(f"This page has no {named}")
        expect(page.locator("#lacking")).to_be_in_viewport()
    go_to(page, "battle=1-0&turn=2")
    expect(page.locator("#lacking")).to_be_hidden()


def test_tables_download_as_numbers_and_a_study_of_bots_has_its_figure(page, study):
    printed = list(csv.DictReader(io.StringIO(tables(require_evaluations([study]), "csv"))))
    numbers = ("battles", "wins", "win_rate", "ci95_low", "ci95_high", "prompt_tokens_per_battle", "fallback_share")
    for row, wanted in zip(rows_of(downloaded(page, page.locator("[data-table=results]"))), printed, strict=True):
        assert [float(row[key]) for key in numbers] == [float(wanted[key]) for key in numbers]
    drawn = rows_of(downloaded(page, page.locator("figure .as-csv")))
    assert [(row["arm"], float(row["Win rate"])) for row in drawn] == [
        (r["arm"], float(r["win_rate"])) for r in printed
    ]
    assert "<svg" in downloaded(page, page.locator("figure .as-svg")).path().read_text()
    expect(page.locator("table:not(:has([data-row]))")).to_have_id("settings")


def test_a_muted_battle_s_replay_plays_to_its_end_with_its_chat_marked(page, study, tmp_path):
    """In the engine of Showdown's own client."""
    packages = ["@pkmn/client@0.7.3", "@pkmn/protocol@0.7.3", "@pkmn/data@0.10", "@pkmn/dex@0.10"]
    subprocess.run(["npm", "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", *packages], check=True)
    node, modules = ["node", Path(__file__).with_name("client.js")], {"NODE_PATH": str(tmp_path / "node_modules")}
    for episode in (each for each in read_episodes(study) if (each.draw, each.side) == (0, 0)):
        page.select_option("#arm", episode.arm)
        expect(page.locator("#about")).to_contain_text(f"{episode.arm}, draw")
        replay = downloaded(page, page.locator("#export")).path().read_text(encoding="utf-8")
        log = re.search(r'class="battle-log-data">([^<]*)', replay)[1].replace("\\/", "/")
        played = json.loads(subprocess.check_output(node, input=log.encode(), env=os.environ | modules))
        mark = "(never arrived) " * (episode.arm == MUTED)
        assert played["chat"] == [
            [c.turn, f"Seat {c.seat[1]}", f'{mark}"{c.message}"'] for c in episode.calls if c.message
        ]
        assert (played["turns"], played["ended"]) == (episode.turns, True)
        assert played["fainted"] == [sum(line.startswith(f"|faint|p{n}") for line in episode.log) for n in (1, 2, 3, 4)]


def test_the_keyboard_never_loses_its_place(page):
    page.focus("#forward")
    for _ in range(int(page.get_attribute("#slider", "max"))):
        page.keyboard.press("Enter")
    expect(page.locator("#turn")).to_have_text("End")
    expect(page.locator("#forward")).to_be_focused()
    for selector in ("#review button[tabindex='0']", "#chat button"):
        page.locator("#slider").press("Home")
        expect(page.locator("#turn")).to_contain_text("Turn 1 of")
        page.locator(selector).first.focus()
        page.keyboard.press("ArrowRight")
        expect(page.locator("#turn")).to_contain_text("Turn 2 of")
        expect(page.locator(selector).first).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("#chat button").first).to_be_focused()
    page.get_by_role("link", name="Messages").press("Enter")
    expect(page.locator("#messages")).to_be_focused()


@pytest.mark.parametrize("width", [390, 1280])
def test_no_table_is_clipped(visit, study, run, width):
    for folder in (study, run.path):
        page = visit(folder / "report.html")
        page.set_viewport_size({"width": width, "height": 800})
        clipped = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.firstChild.id)"
        assert page.locator(".table, html").evaluate_all(clipped) == []
        heading = page.locator("#results td").nth(1).evaluate("cell => getComputedStyle(cell, '::before').content")
        assert heading == ('"Win rate"' if width == 390 else "none")


def test_a_study_says_whether_talk_helped(page, study):
    summary = read_json(study / "summary.json")
    (heard, muted), (pair,) = (result["win_rate"] for result in summary["results"]), summary["differences"]
    low, high = (f"{100 * end:+.1f}" for end in pair["ci95"])
    expect(page.locator("#talk-finding")).to_have_text(
        f"These battles cannot tell whether talk helped. In free-chat it won {heard:.1%} heard and {muted:.1%} muted, "
        f"a difference of {100 * (heard - muted):+.1f} points (95% interval {low} to {high})."
    )


def test_a_training_run_opens_with_what_was_run_and_its_verdict(visit, run):
    page = visit(run.path / "report.html")
    for told in ("blind sight", "imitate bot:chatter", "invalid replies at -0.05", "credit: message", "messages muted"):
        expect(page.locator("#what-ran")).to_contain_text(told)
    expect(page.locator("#finding")).to_contain_text(re.compile(r"team improved\. .* 0.0% at step 0 .*95% interval"))
    expect(page.locator("#talk-finding")).to_contain_text(re.compile(r"alk helped\. At step 2 .* Before GRPO .* \+0.0"))
    beside = run.evaluations()[-1].summary["results"][0]["win_rate"]
    expect(page.locator("#stranger-finding")).to_contain_text(f"Beside a stranger, wary, it won {beside:.1%} at step 2")
    expect(page.locator("figure", has_text="lead on script").locator("dfn")).to_contain_text("a rule-based player")


def test_a_training_run_shows_how_its_talk_changed(visit, run, study):
    page, episodes = visit(run.path / "report.html"), [each for each in read_episodes(study) if each.arm != MUTED]
    before, after = page.locator(".position").first.locator(".version").all()
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    said = [call.message for call in episodes[0].team_turns[0].calls if call.message]
    assert said and [each.locator(".bubble").all_inner_texts() for each in (before, after)] == [[], said]
    before.get_by_role("link").click()
    expect(page.locator("#about")).to_contain_text("step 0 against max-damage, free-chat, draw 0, side 0")
    kinds = rows_of(downloaded(page, page.locator("figure", has_text="Kinds of message").locator(".as-csv")))
    turns = sum(len({call.turn for call in episode.calls}) for episode in episodes)
    questions = [float(row["Kinds of message at each checkpoint"]) for row in kinds if row["series"] == "question"]
    assert questions == [0, sum(episode.messages.count("help") for episode in episodes) / turns]


def test_curves_whose_keys_differ_only_in_case_download_under_two_names(visit, run):
    page = visit(run.path / "report.html")
    buttons = page.locator("figure", has_text="own/score").locator(".as-csv").all()
    assert len({downloaded(page, button).suggested_filename.lower() for button in buttons}) == len(buttons) == 2
