import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.folders import Chatterbox, play_bots, play_in_thread, play_model

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no `chromium` on PATH.")
    # Module scope: Playwright's loop would keep other tests from calling asyncio.run.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test if the page logs an error or asks for anything else."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def talker(runs):
    return play_in_thread(play_bots, runs / "talker", sight="blind", controls=["none", "mute", "swap"], battles=6)


@pytest.fixture(scope="module")
def model():
    return Chatterbox()


@pytest.fixture(scope="module")
def chatty(runs, model):
    return play_in_thread(play_model, runs / "chatty", model, factorial=True, battles=2, style={"memory": "battle"})
