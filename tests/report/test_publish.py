import base64
import json
import re
import shutil
import tarfile
import threading
from contextlib import chdir, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard, constants
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from pokecoord_rl import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.inference.checkpoints import SEATS, fingerprint
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.players.card import Card, Manner, read_card, write_card
from pokecoord_rl.report.publish import model_card
from pokecoord_rl.report.publish.folder import publish
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.types.rules import TeamRules
from tests.report.test_outputs import pokecoord
from tests.tiny import save_tiny

IDS = torch.arange(5, 45)[None]


@pytest.fixture(autouse=True)
def one_simulator(worker, monkeypatch):
    monkeypatch.setattr(model_card, "Worker", lambda: nullcontext(worker))


@pytest.fixture
def run(tmp_path):
    """A real one, of the last release. Its base model lies in its folder, and only step 0 is evaluated."""
    with tarfile.open(Path(__file__).parents[1] / "released/728f5d1.tar.xz") as archive:
        archive.extractall(tmp_path / "machine", filter="data")
    return tmp_path / "machine/run"


def logprobs(model):
    with torch.no_grad():
        return model.eval()(input_ids=IDS).logits.log_softmax(-1)


def as_played(folder):
    return logprobs(load_model(str(folder), torch.float32)[0])


def as_the_card_says(folder):
    names = {}
    with chdir(folder.parent):
        exec(re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1], names)
    return logprobs(names["model"])


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("merge", [False, True])
def test_a_published_checkpoint_is_the_same_model_without_its_run(run, tmp_path, merge):
    expected, card = as_played(run / "checkpoint-1"), read_card(run / "checkpoint-1")
    assert not torch.allclose(expected, as_played(run / "base"), atol=1e-3)
    pokecoord("publish", run, "--out", tmp_path / "team", *["--merge"] * merge)
    shutil.rmtree(run)
    assert torch.allclose(as_the_card_says(tmp_path / "team"), expected, atol=1e-5)
    moved = (tmp_path / "team").rename(tmp_path / "moved")
    assert torch.allclose(as_played(moved), expected, atol=1e-5)
    assert read_card(moved) == card.model_copy(update={"mode": "free-chat", "base": None if merge else "./base"})
    assert (moved / "adapter_config.json").exists() != merge
    assert not [name for name in files_of(moved) if re.search(r"\.(pt|pth|bin)$|trainer_state", name)]


@pytest.mark.parametrize("merge", [False, True])
def test_each_seat_of_a_multimodal_model_keeps_its_own_weights_and_prompt(tmp_path, merge):
    base, team = save_tiny(tmp_path / "machine/base", "qwen3.5"), tmp_path / "machine/elsewhere/team"
    for seed, seat in enumerate(SEATS):
        torch.manual_seed(seed)
        lora = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
        get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(team / seat)
    second = Manner(style={"system": {"text": "Obey. ```"}})
    write_card(team, Card.of(TeamRules(sight="blind"), Manner(), second), base)
    expected = [as_played(team / seat) for seat in SEATS]
    publish(team, tmp_path / "out", merge)
    shutil.rmtree(tmp_path / "machine")
    for seat, own in zip(SEATS, expected, strict=True):
        assert torch.allclose(as_played(tmp_path / "out" / seat), own, atol=1e-4)
    assert torch.allclose(as_the_card_says(tmp_path / "out"), expected[0], atol=1e-4)
    assert read_card(tmp_path / "out").second == second and read_card(tmp_path / "out/second").style == second.style
    assert not [name for name, data in files_of(tmp_path / "out").items() if b"/machine" in data]
    first_seat, second_seat = (tmp_path / "out/README.md").read_text().split("<summary>")[1:]
    assert "Obey" not in first_seat and re.search(r"````text\n[^`]*Obey\. ```", second_seat)


def test_the_card_has_the_results_of_these_weights_and_no_others(run, tmp_path):
    publish(run / "checkpoint-1", tmp_path / "unmeasured")
    assert "No evaluation of these weights" in (tmp_path / "unmeasured/README.md").read_text()
    with pytest.raises(PokecoordError, match="does not have the weights"):
        publish(run / "checkpoint-1", tmp_path / "wrong", studies=[run / "eval/checkpoint-0/max-damage"])
    study = shutil.copytree(run.parent / "bots", run / "eval/checkpoint-1/max-damage")
    summary = read_json(study / "summary.json")
    player = read_json(run / "eval/checkpoint-0/max-damage/summary.json")["settings"]["team"]
    player |= {"weights": fingerprint(str(run / "checkpoint-1")), "temperature": 0.3}
    write_json(
        study / "summary.json", summary | {"settings": summary["settings"] | {"team": player, "partner": player}}
    )
    publish(run / "checkpoint-1", tmp_path / "measured")
    card = (tmp_path / "measured/README.md").read_text()
    heard, muted, start = re.findall(r"^\| (?:this model|step 0) .*", card, re.MULTILINE)
    assert f"| free-chat | blind | 2 | {summary['results'][0]['win_rate']:.1%} |" in heard
    assert "free-chat+mute" in muted and heard.endswith("| temperature 0.3 |") and "no valid result" in start
    assert f"worth {100 * summary['differences'][0]['difference']:+.1f} points" in card


def test_the_recipe_is_the_run_s_without_its_paths_and_addresses(run, tmp_path):
    stored = read_json(run / "recipe.json")
    foes = [f"hf:{run}/checkpoint-0", "openai:/machine/big@http://machine:8000/v1"]
    own = {"teams": str(run.parent / "teams.txt"), "output_dir": str(run), "opponents": dict.fromkeys(foes, 1)}
    write_json(run / "recipe.json", stored | own)
    publish(run, tmp_path / "out")
    assert not [name for name, data in files_of(tmp_path / "out").items() if b"/machine" in data]
    text = (tmp_path / "out/recipe.yaml").read_text()
    assert "hf:run/checkpoint-0" in text and "openai:big@BASE_URL" in text and "teams: teams.txt" in text
    assert text.strip() in (tmp_path / "out/README.md").read_text()


def test_the_published_recipe_trains_as_the_run_did(run, tmp_path):
    publish(run, tmp_path / "out")
    recipe = load_recipe(tmp_path / "out/recipe.yaml")
    assert (recipe.groups.forks.turns, recipe.groups.reward.value_model, recipe.max_steps) == (2, "builtin-v1", 2)


def test_an_adapter_on_a_cached_model_names_it_by_its_id(run, tmp_path):
    cached = shutil.copytree(run / "base", tmp_path / f"cache/models--an--id/snapshots/{'a' * 40}")
    write_card(run / "checkpoint-1", read_card(run / "checkpoint-1"), str(cached))
    publish(run, tmp_path / "out")
    config = read_json(tmp_path / "out/adapter_config.json")
    assert (config["base_model_name_or_path"], config["revision"]) == ("an/id", "a" * 40)
    assert ModelCard.load(tmp_path / "out/README.md").data.base_model == "an/id" == read_card(tmp_path / "out").base
    assert not (tmp_path / "out/base").exists()


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(run, tmp_path, monkeypatch):
    with pytest.raises(PokecoordError, match="already exists"):
        publish(run, run / "checkpoint-0")
    with pytest.raises(PokecoordError, match="not a complete checkpoint"):
        publish(run / "eval", tmp_path / "out")
    monkeypatch.setattr("peft.tuners.lora.LoraModel.merge_and_unload", lambda self: self.unload())
    with pytest.raises(PokecoordError, match="would be another model"):
        publish(run, tmp_path / "out", merge=True)
    assert [path.name for path in tmp_path.iterdir()] == ["machine"]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer([{"type": "file", "path": name, "size": 1, "oid": "0"} for name in self.server.files])

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer hf_right":
            return self.answer({"error": f"{self.headers['Authorization']} is refused"}, 400)
        if self.path.endswith("/create"):
            self.server.created = json.loads(body)
        if "/preupload/" in self.path:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [each | plain for each in json.loads(body)["files"]]})
        for line in map(json.loads, body.splitlines() if "/commit/" in self.path else ()):
            if line["key"] == "file":
                self.server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.server.files[line["value"]["path"]]
        address = f"{constants.ENDPOINT}/me/team"
        return self.answer({"url": address, "commitUrl": f"{address}/commit/0", "commitOid": "0"})

    def answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {"model.safetensors": b"of an earlier merge", "notes.txt": b"the owner's"}
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)  # it would keep the mock's answer on disk
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_hub_gets_the_folder_in_place_of_an_earlier_model(run, tmp_path, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_right")
    pokecoord("publish", run, "--out", tmp_path / "out", "--hub", "me/team")
    assert hub.files == files_of(tmp_path / "out") | {"notes.txt": b"the owner's"}
    assert hub.created["visibility"] == "private" and b"hf download me/team" in hub.files["README.md"]


def test_a_refused_upload_keeps_the_folder_and_shows_no_token(run, tmp_path, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(PokecoordError, match="OWNER/NAME"):
        pokecoord("publish", run, "--out", tmp_path / "out", "--hub", "no owner")
    with pytest.raises(PokecoordError, match="hf upload me/team") as refusal:
        pokecoord("publish", run, "--out", tmp_path / "out", "--hub", "me/team")
    assert "hf_wrong" not in str(refusal.value) and (tmp_path / "out/README.md").exists()
