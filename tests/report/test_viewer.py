"""Finding a battle, keeping one's place, and taking things out, in a real browser."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from pokecoord_rl.base.files import read_json
from pokecoord_rl.report.page import write_joint_report, write_report
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.train.run.folder import RunFolder

MUTED = "free-chat+mute"


@pytest.fixture(scope="module")
def report(talker):
    return write_report(talker)


@pytest.fixture
def page(visit, report):
    page = visit(report)
    expect(page.locator("#turn")).to_contain_text("Turn 1 of")
    return page


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value


def results_by_battle(talker, arm):
    return {f"{r['draw']}-{r['side']}": r["result"] for r in read_records(talker) if r["arm"] == arm}


def test_it_opens_with_what_ran_and_what_was_found_and_its_settings_are_plain(page, talker):
    expect(page.locator("#what-ran")).to_contain_text("bot:talker played 6 battles against bot:max-damage")
    best = max(result["win_rate"] for result in read_json(talker / "summary.json")["results"])
    expect(page.locator("#finding")).to_contain_text(re.compile(rf"It won {best:.1%} .* cannot tell from chance\.$"))
    settings = page.locator("#settings").text_content()
    assert "controlsnone, mute, swap" in settings and not re.search(r"[{\[']|None|True", settings)


def test_the_address_holds_the_arm_battle_and_turn_over_a_reload_and_back(page):
    page.select_option("#arm", MUTED)
    page.select_option("#battle", "1-1")
    for _ in range(3):
        page.click("#forward")
    page.get_by_role("link", name="Wins").click()
    for leave in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        expect(page.locator("#turn")).to_contain_text("Turn 4 of")
        expect(page.locator("#about")).to_contain_text(f"{MUTED}, draw 1, side 1")
        assert [page.input_value(picker) for picker in ("#arm", "#battle")] == [MUTED, "1-1"]


def test_another_arm_keeps_the_draw_and_turn_even_outside_the_filter(page, talker):
    heard, muted = (results_by_battle(talker, arm) for arm in ("free-chat", MUTED))
    key = next(key for key in heard if heard[key] != muted[key])
    page.select_option("#result", heard[key])
    page.select_option("#battle", key)
    page.click("#forward")
    page.select_option("#arm", MUTED)
    expect(page.locator("#about")).to_contain_text(f"{MUTED}, draw {key[0]}, side {key[2]}")
    expect(page.locator("#turn")).to_contain_text("Turn 2 of")
    expect(page.locator("#battle option:checked")).to_contain_text("outside the filter")


def test_arms_that_ended_differently_are_found_and_stand_side_by_side(page, talker):
    heard, muted = (results_by_battle(talker, arm) for arm in ("free-chat", MUTED))
    page.select_option("#result", "differs")
    listed = [option.get_attribute("value") for option in page.locator("#battle option").all()]
    assert listed == [key for key in heard if heard[key] != muted[key]]
    expect(page.locator("#other-about")).to_contain_text(MUTED)
    assert page.locator("#pane").bounding_box()["y"] == page.locator("#other-pane").bounding_box()["y"]
    names = [downloaded(page, page.locator(button)).suggested_filename for button in ("#export", "#other-export")]
    assert names == [f"replay-{arm}-{listed[0]}.html" for arm in ("free-chat", MUTED)]


def test_battles_are_found_by_a_pokemon_or_a_word_in_the_chat(page, talker):
    record = [r for r in read_records(talker) if r["arm"] == "free-chat"][-1]
    page.fill("#search", re.search(r'"team":"(\w+)', record["input_log"][1])[1].upper())
    expect(page.locator("#battle option")).to_contain_text(["Draw 2, side 0", "Draw 2, side 1"])
    page.fill("#search", "cannot see")
    expect(page.locator("#battle option")).to_have_count(6)
    page.fill("#search", "zzzz")
    expect(page.get_by_text("No battle matches.")).to_be_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_the_next_turn_button_stays_under_the_pointer(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.click("#forward")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    box, turns = page.locator("#forward").bounding_box(), int(page.locator("#turn").inner_text().split()[-1])
    for turn in [*(f"Turn {n} of {turns}" for n in range(3, turns + 1)), "End"]:
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        expect(page.locator("#turn")).to_have_text(turn)
        assert page.locator("#forward").bounding_box() == box


def test_an_arrow_key_after_a_pick_moves_the_turn_and_not_the_list(page):
    page.focus("#battle")
    page.select_option("#battle", "1-0")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#turn")).to_contain_text("Turn 2 of")
    assert page.input_value("#battle") == "1-0"


def test_on_a_phone_talk_comes_first_and_charts_can_be_read(visit, chatty):
    page = visit(write_report(chatty))
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#turn")).to_contain_text("Turn 1 of")
    button, chat, field = (page.locator(part).bounding_box()["y"] for part in ("#forward", "#chat", "#foes"))
    assert chat - button < 200 and chat < field and page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("document.querySelector('svg text').getScreenCTM().a") * 12 >= 11


CONTRAST = """node => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => ((c / 255 + .055) / 1.055) ** 2.4)
    .reduce((sum, c, n) => sum + c * [.2126, .7152, .0722][n], .05);
  let opacity = 1;
  for (let each = node; each; each = each.parentElement) opacity *= getComputedStyle(each).opacity;
  const ink = light(getComputedStyle(node).color);
  const paper = light(getComputedStyle(node.closest('.card')).backgroundColor);
  return opacity * Math.max(ink / paper, paper / ink);
}"""


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_a_fainted_pokemon_can_be_read(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.locator("#slider").press("End")
    expect(page.locator("#turn")).to_have_text("End")
    for part in (".card.fainted .name b", ".card.fainted .bench .fainted"):
        assert page.locator(part).first.evaluate(CONTRAST) >= 4.5


def test_a_chart_reads_out_and_downloads_its_raw_values(visit, tmp_path):
    (tmp_path / "recipe.json").write_text("{}")
    for step in range(1, 151):
        RunFolder(tmp_path).append("metrics.jsonl", {"step": step, "reward": 96 * (step == 75)})
    page = visit(write_report(tmp_path))
    figure = page.locator("figure").first
    figure.locator("svg").hover(position={"x": 190, "y": 15})
    expect(figure.locator(".readout")).to_have_text("reward: 96 at step 75")
    assert '"reward",75,96' in downloaded(page, figure.get_by_role("button", name="CSV")).path().read_text()
    svg = ElementTree.parse(downloaded(page, figure.get_by_role("button", name="SVG")).path())
    assert {"reward", "step"} <= {text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")}
    inks = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        inks.append(figure.locator("text").first.evaluate("text => getComputedStyle(text).fill"))
        assert inks[-1] == page.evaluate("getComputedStyle(document.body).color")
    assert inks[0] != inks[1]


def test_several_runs_share_a_report_and_a_viewer(visit, talker, chatty):
    page = visit(write_joint_report([talker, chatty]))
    expect(page.locator("#results tbody tr")).to_have_count(7)
    page.select_option("#beside", label="talker, free-chat")
    expect(page.locator("#about")).to_contain_text("chatty")
    expect(page.locator("#other-chat")).to_contain_text("I see")
