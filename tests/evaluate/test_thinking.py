"""A served model's thinking, and the sampling values of the shipped studies."""

from pathlib import Path

import pytest
from jinja2 import Template

from pokecoord_rl import Study, read_records, run_study
from pokecoord_rl.base.config import read_recipe
from pokecoord_rl.game.prompts.unwrapping import split_reasoning
from tests.inference.chat_server import completion, legal_play, serving
from tests.tiny import TEAMS, TEMPLATES

THOUGHT = "Let me think. CHOOSE 1 would be rash."


def played(out, parser, recipe="study.yaml"):
    requests = []

    def answer(request):
        requests.append(request)
        if request["seed"] % 5 == 0:  # cut off in mid-thought
            return completion(None, "length", reasoning=THOUGHT) if parser else completion(THOUGHT, "length")
        text = legal_play(request)["choices"][0]["message"]["content"]
        return completion(text, reasoning=THOUGHT) if parser else completion(f"{THOUGHT}\n</think>\n\n{text}")

    (teams := out.with_suffix(".txt")).write_text(TEAMS)
    sampling = read_recipe(Path("recipes/qwen3.8-27b") / recipe)["sampling"]
    with serving(answer) as server:
        study = Study(team=f"openai:qwen@{server.url}", battles=2, concurrency=1, teams=teams, sampling=sampling)
        run_study(study, out, progress=False)
    return requests, list(read_records(out))


def test_a_server_without_a_reasoning_parser_is_asked_and_recorded_as_one_with_it(tmp_path):
    requests, records = played(tmp_path / "without", parser=False)
    assert (requests, records) == played(tmp_path / "with", parser=True)
    assert {call.get("error") for record in records for call in record["calls"]} == {None, "cut_off"}
    assert all(call["reasoning"] == THOUGHT for record in records for call in record["calls"])
    longest = max(requests, key=lambda request: len(request["messages"]))
    template = Template((TEMPLATES / "qwen3_8.jinja").read_text())
    text = template.render(messages=longest["messages"], add_generation_prompt=True, **longest["chat_template_kwargs"])
    assert len(longest["messages"]) > 2 and THOUGHT not in text
    assert (text.count("<think>"), text.count("</think>"), "xhigh" in text) == (1, 0, False)


@pytest.mark.parametrize("recipe", ["study.yaml", "study-vs-2b.yaml", "study-vs-9b.yaml"])
def test_the_shipped_studies_send_their_effort_and_every_sampling_value(tmp_path, recipe):
    stated = {"temperature", "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty"}
    for request in played(tmp_path / "run", True, recipe)[0]:
        assert stated <= request.keys() and request["chat_template_kwargs"]["reasoning_effort"] == "medium"


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("<think>a</think>\nCHOOSE 1", ("a", "CHOOSE 1")),
        ("<think>a", ("a", "")),
        ("SAY b <think>a</think>", ("", "SAY b <think>a</think>")),
        ("It is best. CHOOSE 1", ("", "It is best. CHOOSE 1")),
    ],
)
def test_only_the_reasoning_that_a_reply_starts_with_is_set_apart(reply, parts):
    assert split_reasoning(reply, opened=False) == parts
