import asyncio

import orjson
import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.settings import Style
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_episodes, read_records, shown, to_line
from pokecoord_rl.rollout.reenact import reenact
from tests.evaluate.studies import play
from tests.inference.chat_server import completion, legal_play, serving


def test_first_failure_stops_the_other_jobs():
    finished = []

    async def job(number):
        await asyncio.sleep(0)
        if number == 3:
            raise PokecoordError("down")
        finished.append(number)

    with pytest.raises(PokecoordError):
        asyncio.run(collect(range(100), job, 2))
    assert 3 <= len(finished) < 10


def test_streams_share_no_teams(worker):
    draws = [Draw(stream, 0, number) for stream in ("eval", "train", "donor") for number in (0, 1)]
    assert len({line[11:] for draw in draws for line in draw.inputs(worker, 0)[1:]}) == 24


@pytest.mark.parametrize("style", [{}, {"memory": "battle", "prompt_budget": 4000}, {"wording": "compact"}])
def test_reenacting_a_record_recovers_every_prompt(worker, tmp_path, style):
    with serving(lambda request: legal_play(request) if request["seed"] % 5 else completion("Hmm.")) as server:
        keys = {"modes": ["free-chat", "central"], "sight": "blind", "style": style, "battles": 2}
        play(tmp_path, team=f"openai:m@{server.url}", **keys)
    for record, episode in zip(read_records(tmp_path), read_episodes(tmp_path), strict=True):
        assert orjson.loads(to_line(episode)) == record
        again = [each.reply.prompt.messages() for each in asyncio.run(reenact(worker, episode, [Style(**style)] * 2))]
        assert again == [shown(record["calls"], n) for n in range(len(record["calls"]))]


def test_reader_passes_over_a_torn_line_but_not_a_newer_format(tmp_path):
    path = tmp_path / "battles.jsonl"
    path.write_bytes(orjson.dumps({"format_version": 1}) + b'\n{"format_ver')
    assert len(list(read_records(tmp_path))) == 1
    path.write_bytes(orjson.dumps({"format_version": 2}) + b"\n")
    with pytest.raises(PokecoordError, match="format version 2"):
        list(read_records(path))


def test_served_model_may_have_an_at_sign_in_its_name():
    spec = parse_spec("openai:org/model@v2@http://127.0.0.1:8000/v1")
    assert (spec.name, spec.url) == ("org/model@v2", "http://127.0.0.1:8000/v1")


@pytest.mark.parametrize(
    "text",
    [
        "random",
        "openai:m",
        "openai:m@http://me:secret@127.0.0.1/v1",
        "openai:m@http://127.0.0.1/v1?key=secret",
        "openai:m@http://127.0.0.1:port/v1",
        "openai:m@http://[::1/v1",
        "openai:m@http:///v1",
    ],
)
def test_bad_spec_is_refused_without_repeating_a_secret(text):
    with pytest.raises(PokecoordError) as error:
        parse_spec(text)
    assert "secret" not in str(error.value)
