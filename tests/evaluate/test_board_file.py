import json
import shutil
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from pokecoord_rl import PokecoordError, read_episodes
from pokecoord_rl.base.config import read_recipe, validate
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.leaderboard import round_robin
from pokecoord_rl.evaluate.leaderboard.board import ANCHOR, read_leaderboard
from pokecoord_rl.evaluate.leaderboard.ratings import rate
from pokecoord_rl.evaluate.leaderboard.settings import Tournament
from pokecoord_rl.evaluate.leaderboard.suites import SUITES
from pokecoord_rl.evaluate.study import plan, run
from pokecoord_rl.evaluate.study.plan import Plan
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.report.leaderboard.page import leaderboard_page
from tests.evaluate.studies import play
from tests.inference.chat_server import completion, legal_play, serving
from tests.report.test_outputs import pokecoord

NAMES = ("Ann", "Bo", "<b>Cy</b>")


def recording(server, requests):
    def answer(request):
        requests.append((server.authorization, request))
        return legal_play(request)

    return answer


@pytest.fixture(scope="module")
def served(tmp_path_factory, worker):
    """Three servers that all call their model `m`, on one short draw."""
    home, requests, players = tmp_path_factory.mktemp("board"), {name: [] for name in NAMES}, []
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setitem(SUITES, "two", SUITES["smoke-v1"] | {"battles": 2})
        patch.setattr(run, "Worker", lambda: nullcontext(worker))
        patch.setattr(rate, "__defaults__", (20,))  # resamples
        patch.setenv("OPENAI_API_KEY", "secret-of-nobody")
        for n, name in enumerate(NAMES):
            server = stack.enter_context(serving())
            server.answer = recording(server, requests[name])
            patch.setenv(f"KEY_{n}", f"secret-{n}")
            own = {"key_variable": f"KEY_{n}", "sampling.temperature": n / 2, "system": {"text": f"You are no. {n}."}}
            players.append({"name": name, "player": f"openai:m@{server.url}", **own})
        keys = {"suite": "two", "sampling": {"max_tokens": 9}, "style": {"wording": "compact"}, "players": players}
        (home / "board.yaml").write_text(json.dumps(keys))
        with pytest.MonkeyPatch.context() as short:
            short.setattr(plan, "Battle", partial(plan.Battle, max_turns=2))
            pokecoord("leaderboard", "--config", home / "board.yaml", "--sight", "split", "--out", home / "out")
        yield SimpleNamespace(out=home / "out", keys=keys | {"sight": "split"}, requests=requests)


def test_each_server_gets_only_its_own_key_sampling_and_prompt(served):
    for n, name in enumerate(NAMES):
        sent = {
            (key, body["temperature"], body["max_tokens"], f"You are no. {n}." in body["messages"][0]["content"])
            for key, body in served.requests[name]
        }
        assert sent == {(f"Bearer secret-{n}", n / 2, 9, True)}
    assert not [path for path in served.out.rglob("*") if path.is_file() and b"secret-" in path.read_bytes()]


def test_every_player_is_rated_muted_and_seated_both_ways(served):
    board = read_json(served.out / "leaderboard.json")
    assert {row["player"] for row in board["ratings"]} == {*NAMES, ANCHOR} and len(board["cross_play"]) == 16
    for name in NAMES:
        own = board["profiles"][name]
        assert own["talk_value"] and own["first_seat"]["partners"] == own["second_seat"]["partners"] == 3
        assert own["prompt_tokens_per_battle"] == 20 * own["completion_tokens_per_battle"] > 0
    assert read_leaderboard([served.out]) == board


def test_both_teams_have_the_board_s_sight(served):
    (home,) = served.out.glob("pairings/Ann_vs_Bo_*")
    study = Study(**read_json(home / "study.json")["study"])
    assert Plan.of(study).opponent_rules.sight == next(iter(read_episodes(home))).rules.sight == "split"


def test_the_page_holds_no_address_no_path_and_no_markup_of_a_name(served):
    page = (served.out / "leaderboard.html").read_text()
    assert "&lt;b&gt;Cy" in page and "<b>Cy" not in page and "127.0.0.1" not in page and "KEY_" not in page
    text = (served.out / "leaderboard.json").read_text()
    for name, folder in (("Ann", "one"), ("Bo", "two")):
        text = text.replace(f'"{name}"', f'"hf:/home/me/{folder}/run/checkpoint-5"')
    board = json.loads(text)
    board["players"] |= {name: {"spec": name, "weights": "0"} for name in board["players"] if name.startswith("hf:")}
    page = leaderboard_page(board)
    assert "/home/me" not in page and "hf:run/checkpoint-5 (1)" in page and "hf:run/checkpoint-5 (2)" in page


@pytest.fixture
def replayed(served, tmp_path, monkeypatch):
    """The pairings that a changed board file would have to play."""
    out, asked = shutil.copytree(served.out, tmp_path / "out"), []
    monkeypatch.setattr(round_robin, "_play", lambda study, pairing, home, progress: asked.append((pairing, home)))
    monkeypatch.setattr(round_robin, "_spoke", lambda heard: True)

    def replay(**keys):
        round_robin.play_round_robin(validate(Tournament, served.keys | keys), out, progress=False)
        return [pairing for pairing, home in asked if not home.exists()]

    return replay


def test_a_new_player_costs_only_its_own_pairings(served, replayed):
    new = replayed(players=[*served.keys["players"], served.keys["players"][0] | {"name": "Al"}])
    assert len(new) == 4 + 1 + 2 * 4 and all("Al" in pairing.names for pairing in new)


def test_a_renamed_player_costs_nothing_and_keeps_its_results(served, replayed, tmp_path):
    ann, *others = served.keys["players"]
    assert not replayed(players=[*others, ann | {"name": "Zoe"}])
    before, after = (read_leaderboard([out])["profiles"] for out in (served.out, tmp_path / "out"))
    assert after["Zoe"] == before["Ann"] and "Ann" not in after


def test_the_same_model_name_on_another_server_is_no_renaming(served, replayed):
    ann, bo, cy = served.keys["players"]
    assert replayed(players=[bo, cy, ann | {"name": "Zoe", "player": bo["player"]}])


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"sampling": {"max_tokens": 10}}, "max_tokens is 9, not 10"),
        ({"sight": "full"}, "holds a board in free-chat with split sight"),
        ({"players": ["openai:m@http://127.0.0.1:1/v1", "openai:m@http://127.0.0.1:2/v1"]}, "Two players are named"),
        ({"players": [{"player": "bot:random", "name": ANCHOR}]}, "is on every board"),
        ({"players": [{"player": "bot:random", "system": {"text": "Hi"}}]}, "a bot reads no prompt"),
        ({"players": [{"player": "openai:m@http://127.0.0.1:1/v1", "key_variable": "UNSET"}]}, "UNSET, which is not"),
        ({"players": [{"player": "bot:random", "api_key": "x"}]}, "name that in the player's key_variable"),
        ({"mode": "central"}, "sight can only be full"),
    ],
)
def test_a_board_that_could_not_be_rated_is_refused_before_any_battle(replayed, keys, error):
    with pytest.raises(PokecoordError, match=error):
        replayed(**keys)


def test_a_player_that_could_not_play_is_mended_in_the_same_folder(tmp_path):
    def answer(request):
        return completion("CHOOSE 1") if request["max_tokens"] < 50 else (400, {"error": {"message": "No."}})

    with serving(answer) as server:
        keys = {"suite": "smoke-v1", "players": [f"openai:m@{server.url}"], "cross_play": False}
        with pytest.raises(PokecoordError, match=r"openai:m against bot:max-damage: .* mend or drop"):
            round_robin.play_round_robin(Tournament(**keys), tmp_path, progress=False)
        round_robin.play_round_robin(Tournament(**keys, sampling={"max_tokens": 9}), tmp_path, progress=False)
    board = read_leaderboard([tmp_path])
    assert board["players"]["openai:m"]["max_tokens"] == 9 and board["profiles"]["openai:m"]["messages_per_turn"] == 0
    assert not list(tmp_path.glob("pairings/*muted*"))


def test_the_figures_beside_a_rating_are_those_of_the_same_studies(tmp_path):
    rules = SUITES["smoke-v1"] | {"battles": 8, "seed": 0, "sight": "blind", "opponent_sight": "blind"}
    alone = play(tmp_path / "alone", team="bot:talker", controls=["none", "mute"], **rules)
    mixed = play(tmp_path / "mixed", team="bot:talker", partner="bot:random", **rules)["results"][0]
    profiles = read_leaderboard([tmp_path])["profiles"]
    talker, (paired,) = profiles["bot:talker"], alone["differences"]
    assert (talker["talk_value"]["difference"], talker["talk_value"]["ci95"]) == (paired["difference"], paired["ci95"])
    seated = {"win_rate": mixed["win_rate"], "ci95": mixed["ci95"], "partners": 1}
    assert paired["difference"] and talker["first_seat"] == profiles["bot:random"]["second_seat"] == seated
    assert talker["second_seat"] is None


@pytest.mark.parametrize("name", ["bots", "models"])
def test_a_shipped_board_file_is_whole(name, tmp_path, monkeypatch):
    monkeypatch.setenv("EXAMPLE_API_KEY", "x")
    monkeypatch.setattr(round_robin, "_play", lambda study, *_: Plan.of(study))
    keys = read_recipe(Path(f"recipes/leaderboard/{name}.yaml"), Tournament) | {"talk_value": False}
    players = len(keys["players"]) + 1
    homes = round_robin.play_round_robin(validate(Tournament, keys), tmp_path, progress=False)
    assert len(homes) == players**2 + (players - 1) * (players - 2) // 2
