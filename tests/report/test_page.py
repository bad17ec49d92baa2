from dataclasses import replace

import orjson
import pytest
from playwright.sync_api import expect

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.evaluate.study.listening import measure_listening
from pokecoord_rl.report.page import battle_page, write_report
from pokecoord_rl.report.showdown import showdown_replay
from pokecoord_rl.rollout.records import from_record, read_records, to_line
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.types import Branch, Reply
from tests.report.folders import MARKUP, Chatterbox, play_bots, play_in_thread, play_model


def cells(page, table):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"#{table} tbody tr").all()]


def first_battle(folder, arm="free-chat"):
    return next(record for record in read_records(folder) if record["arm"] == arm)


def test_tables_give_the_summarys_figures(visit, talker):
    page, summary = visit(write_report(talker)), read_json(talker / "summary.json")
    for row, result in zip(cells(page, "results"), summary["results"], strict=True):
        low, high = (100 * bound for bound in result["ci95"])
        assert row[:4] == [result["arm"], "6", f"{result['win_rate']:.1%}", f"{low:.1f} to {high:.1f}"]
    for row, pair in zip(cells(page, "differences"), summary["differences"], strict=True):
        assert row[:2] == [f"{pair['a']} − {pair['b']}", f"{100 * pair['difference']:+.1f}"]
        assert row[5] == f"{pair['p_holm']:.3f}"
    _, heard, muted, _ = cells(page, "metrics")[-3]
    assert heard.startswith(f"{summary['results'][0]['metrics']['followed_requests']:.1%}")
    assert muted == "–"


def test_listening_is_listed_once_it_has_been_measured(visit, talker):
    heard = play_in_thread(measure_listening, talker, battles=4, progress=False) / "listening.json"
    first, muted, _ = cells(visit(write_report(talker)), "listening")
    assert (first[3], muted[3]) == (f"{read_json(heard)['results'][0]['listening']:.3f}", "–")


def test_wins_are_plotted_against_tokens_and_effects_are_listed(visit, chatty):
    page = visit(write_report(chatty))
    arms = [result["arm"] for result in read_json(chatty / "summary.json")["results"]]
    expect(page.get_by_role("img", name="Win rate against prompt tokens").locator("text")).to_contain_text(arms)
    assert [row[0] for row in cells(page, "factorial")] == ["talk", "announcement", "interaction"]


def test_unknown_tokens_are_not_shown_as_zero(visit, tmp_path):
    page = visit(write_report(play_in_thread(play_model, tmp_path / "run", Chatterbox(tokens=None), battles=2)))
    assert cells(page, "results")[0][6:8] == ["unknown", "unknown"]
    expect(page.locator("#about")).to_contain_text("unknown tokens read")
    expect(page.locator("figcaption")).to_have_text(["Win rate"])


def test_the_viewer_steps_through_a_battle_with_its_chat_and_hp(visit, talker):
    page, record = visit(write_report(talker)), first_battle(talker)
    for turn in range(1, record["turns"] + 1):
        expect(page.locator("#turn")).to_have_text(f"Turn {turn} of {record['turns']}")
        said = [call["message"] for call in record["calls"] if call["turn"] == turn and call["kind"] == "say"]
        assert page.locator("#chat .said").all_inner_texts() == said
        page.keyboard.press("ArrowRight")
    expect(page.locator("#forward")).to_be_disabled()
    losers = page.locator("#foes" if record["result"] == "win" else "#team").get_by_role("meter")
    assert [bar.get_attribute("aria-valuenow") for bar in losers.all()] == ["0"] * 6


def test_the_chat_tells_what_arrived(visit, talker):
    page = visit(write_report(talker))
    page.select_option("#arm", "free-chat+mute")
    expect(page.locator(".arrival").first).to_have_text("Nothing arrived")
    page.select_option("#arm", "free-chat+swap")
    delivered = first_battle(talker, "free-chat+swap")["calls"][0]["delivered"]
    expect(page.locator(".arrival").first).to_have_text(f"What arrived: {delivered}")


def test_battles_can_be_picked_by_result(visit, talker):
    page = visit(write_report(talker))
    page.select_option("#result", "win")
    expect(page.locator("#battle option")).to_have_count(read_json(talker / "summary.json")["results"][0]["wins"])
    expect(page.locator("#about .result")).to_have_text("Won")
    page.select_option("#result", "tie")
    expect(page.get_by_text("No battle matches.")).to_be_visible()


def test_a_bot_is_said_to_have_no_prompt(visit, talker):
    page = visit(write_report(talker))
    page.get_by_text("what it saw").first.click()
    expect(page.locator("#prompt")).to_contain_text("has no prompt")


def test_each_seat_is_shown_exactly_what_its_model_read(visit, chatty, model):
    page, calls = visit(write_report(chatty)), first_battle(chatty)["calls"]
    page.click("#forward")
    in_turn = [n for n, call in enumerate(calls) if call["turn"] == 2]
    assert len(in_turn) >= 4
    for place, n in enumerate(in_turn):
        page.get_by_text("what it saw").nth(place).click()
        assert page.locator("#prompt-shown pre").all_text_contents() == [m["content"] for m in model.read[n]]
        page.click("#close")


@pytest.mark.parametrize("alone", [False, True], ids=["report", "battle_page"])
def test_markup_from_a_model_stays_text(visit, chatty, tmp_path, alone):
    (tmp_path / "battle.html").write_text(battle_page(first_battle(chatty)), encoding="utf-8")
    page = visit(tmp_path / "battle.html" if alone else write_report(chatty))
    expect(page.locator(".said").first).to_have_text(MARKUP)
    page.get_by_text("what it saw").first.click()
    assert page.locator("#prompt-reply pre").all_text_contents() == ["<u>thought", "<i>hm"]
    expect(page.locator("img, u, .said b, p b b")).to_have_count(0)
    assert page.evaluate("window.hacked") is None


def test_the_page_exports_the_same_replay_as_the_command_line(visit, chatty):
    page = visit(write_report(chatty))
    with page.expect_download() as download:
        page.click("#export")
    assert download.value.path().read_text(encoding="utf-8") == showdown_replay(from_record(first_battle(chatty)))


def test_an_unfinished_run_shows_its_battles_and_no_figures(visit, talker, tmp_path):
    (tmp_path / "battles.jsonl").write_bytes((talker / "battles.jsonl").read_bytes()[:-50])
    page = visit(write_report(tmp_path))
    expect(page.get_by_text("not finished")).to_be_visible()
    expect(page.locator(".card")).to_have_count(4)
    expect(page.locator("table")).to_have_count(0)


def test_a_full_viewer_keeps_the_same_first_draws_in_every_arm_and_says_so(visit, talker):
    page = visit(write_report(talker, viewer_battles=6))
    for arm in ("free-chat", "free-chat+swap"):
        page.select_option("#arm", arm)
        expect(page.locator("#battle option")).to_contain_text(["Draw 0, side 0", "Draw 0, side 1"])
    expect(page.locator("#held")).to_have_text("The viewer holds the first 2 of 6.")
    assert cells(page, "results")[0][1] == "6"


def test_a_training_run_has_curves_and_a_choice_of_checkpoint(visit, tmp_path):
    run = RunFolder(tmp_path)
    (tmp_path / "recipe.json").write_text("{}")
    expect(visit(write_report(tmp_path)).get_by_text("No checkpoint has been evaluated yet.")).to_be_visible()
    for step in range(1, 4):
        figures = {"collab/overkill": 0, "reward": -step, "kl": None, "model_tokens": 700 * step, "time/play": 2}
        run.append("metrics.jsonl", {"step": step} | figures)
    homes = [
        play_in_thread(play_bots, run.evaluation(step, "bot:max-damage"), team, battles=4)
        for step, team in ((2, "bot:random"), (10, "bot:talker"))
    ]
    page = visit(write_report(tmp_path))
    titles = [
        "Win rate",
        "HP margin",
        "Win rate against tokens",
        "Kinds of message at each checkpoint",
        "reward",
        "model tokens",
        "overkill",
        "seconds per phase",
    ]
    assert page.locator("figcaption").all_text_contents() == titles
    expect(page.get_by_role("img", name="against tokens").locator("text")).to_contain_text(["model tokens"])
    assert orjson.loads(page.locator("figure").nth(2).get_attribute("data-chart"))["series"][0][1][0][0] == 1400
    assert cells(page, "gains")[0][1::3] == ["2 to 10", f"{compare(*homes)['hp_margin']['difference']:+.3f}"]
    expect(page.locator(".said")).to_have_count(2)
    page.select_option("#evaluation", label="step 2 against max-damage")
    expect(page.locator(".said")).to_have_count(0)


def test_a_decisions_versions_stand_side_by_side_and_show_which_went_up(visit, chatty, tmp_path):
    episode = from_record(first_battle(chatty))
    turn = episode.team_turns[0]
    good, bad = (replace(turn.calls[0], reply=Reply(text), advantage=a) for text, a in ((MARKUP, 0.5), ("no", -0.25)))
    episode.team_turns = [turn._replace(branches=[Branch([bad], 0.0), Branch([good], 0.75), Branch([bad], 0.0)])]
    (tmp_path / "recipe.json").write_text("{}")
    RunFolder(tmp_path).episodes.add(7, [to_line(episode)], 1e9)
    page = visit(write_report(tmp_path))
    best, worst = page.locator(".version").all()
    assert best.bounding_box()["y"] == worst.bounding_box()["y"]
    expect(best.locator(".up span")).to_have_text(MARKUP)
    expect(best).to_contain_text("▲ +0.500")
    expect(worst).to_contain_text("Reward +0.000 ×2")
    expect(worst.locator(".down")).to_contain_text("▼ -0.250")


@pytest.mark.parametrize("battles", [20, pytest.param(2000, marks=pytest.mark.full)])
def test_a_page_of_long_battles_is_small_and_draws_only_one(visit, chatty, tmp_path, battles):
    record = first_battle(chatty)
    for call in record["calls"]:
        call["completion_ids"] = list(range(300))
    lines = [orjson.dumps(record | {"draw": draw}) for draw in range(battles)]
    (tmp_path / "battles.jsonl").write_bytes(b"\n".join(lines))
    report = write_report(tmp_path)
    assert len(lines[0]) > 100_000 and report.stat().st_size < 20_000 * battles
    page = visit(report)
    page.select_option("#battle", index=battles - 1)
    expect(page.locator("#about")).to_contain_text(f"draw {battles - 1},")
    expect(page.locator(".card")).to_have_count(4)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(PokecoordError, match="is not a folder that"):
        write_report(tmp_path)
    assert list(tmp_path.iterdir()) == []
