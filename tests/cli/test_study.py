import sys

import pytest

from pokecoord_rl.base.files import read_json
from pokecoord_rl.cli import main
from tests.inference.chat_server import legal_play, serving


@pytest.fixture
def pokecoord(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pokecoord", *line.split(" ")])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_flags_override_the_recipe_and_reach_the_server(pokecoord, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    (tmp_path / "study.yaml").write_text("battles: 400\nmodes: [no-chat]\nsampling: {max_tokens: 7, thinking: true}")
    requests = []
    with serving(lambda request: requests.append(request) or legal_play(request)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        flags = f"--team openai:[red]m@{server.url} --battles 2 --no-thinking --sampling top_k=20"
        code, table, _ = pokecoord(f"eval --config study.yaml {flags} --out run")
    assert code == 0 and "openai:[red]m against bot:max-damage: 2 battles" in table and "no-chat" in table
    request = requests[0]
    assert (request["max_tokens"], request["top_k"], request["chat_template_kwargs"]["enable_thinking"]) == (
        7,
        20,
        False,
    )
    assert not any(b"sk-made-up" in path.read_bytes() for path in (tmp_path / "run").iterdir())


def test_factorial_is_sharded_merged_compared_and_listened_to(pokecoord, tmp_path):
    for shard in ("0/2", "1/2"):
        assert pokecoord(f"eval --team bot:talker --factorial --battles 4 --shard {shard} --out run")[0] == 0
    assert "interaction" in pokecoord("merge run")[1]
    assert len(read_json(tmp_path / "run" / "summary.json")["results"]) == 4
    assert "HP margin" in pokecoord("compare run run --arm no-chat")[1]
    assert "Listening" in pokecoord("listening run")[1]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("eval --out run", "team is required"),
        ("eval --out run --team bot:randon", "Did you mean 'random'"),
        ("eval --out run --team bot:random --battles 3", "even number"),
        ("eval --out run --team bot:random --hints typos", "Did you mean 'types'"),
        ("eval --out run --team bot:random --shard 2/2", "numbered 0 to N-1"),
        ("eval --out run --team bot:random --shard half", "I/N"),
        ("eval --out run --team bot:random --sampling top_k", "KEY=VALUE"),
        ("eval --out run --team bot:random --teams none.txt", "Cannot read none.txt"),
        ("eval --out run --config none.yaml", "Cannot read none.yaml"),
        ("merge run", "not a folder that `pokecoord eval` wrote"),
        ("compare run run", "not a folder that `pokecoord eval` wrote"),
        ("listening run", "not a folder that `pokecoord eval` wrote"),
        ("leaderboard run", "no run"),
        ("leaderboard --player bot:random --out run --suite quick", "Did you mean 'quick-v1'"),
        ("leaderboard --player bot:random --player bot:nobody --out run", "Unknown bot"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(pokecoord, tmp_path, line, advice):
    code, _, error = pokecoord(line)
    assert code == 2 and advice in error and error.count("\n") == 1
    assert not any(tmp_path.iterdir())
