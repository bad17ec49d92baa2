"""`pokecoord annotate` and `pokecoord judge-accuracy`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pokecoord_rl.cli.study import Extra, Thinking, sampling_flags

app = typer.Typer()

Judge = Annotated[str | None, Option(help="hf:ID_OR_FOLDER or openai:MODEL@BASE_URL. Default: the rule-based reader.")]
MaxTokens = Annotated[int | None, Option(help="The judge's longest answer, thinking included. Default 2048.")]
Concurrency = Annotated[int, Option(min=1, max=4096, help="Requests at once.")]


def _sampling(max_tokens: int | None, thinking: bool | None, extra: list[str] | None) -> dict[str, Any]:
    from pokecoord_rl.base.config import with_overrides

    return with_overrides({"sampling": {}}, sampling_flags(None, max_tokens, thinking, extra))["sampling"]


@app.command()
def annotate(
    folder: Annotated[Path, Argument(help="A finished study.")],
    judge: Judge = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    extra: Extra = None,
    concurrency: Concurrency = 32,
) -> None:
    """Read a run's messages as plans, requests and facts, and hold them against its choices and the simulator."""
    from pokecoord_rl.evaluate.talk import annotate
    from pokecoord_rl.report.tables import print_metrics, say

    sampling = _sampling(max_tokens, thinking, extra)
    talk = annotate.annotate(folder, judge, sampling, concurrency)
    say(f"Read by {talk['reader']}")
    print_metrics(talk["results"])


@app.command("judge-accuracy")
def judge_accuracy(
    judge: Judge = None,
    messages: Annotated[int, Option(min=1, max=500)] = 500,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    extra: Extra = None,
    concurrency: Concurrency = 32,
) -> None:
    """Try a judge on messages of known meaning, before its readings go into a paper."""
    from pokecoord_rl.evaluate.talk.accuracy import accuracy
    from pokecoord_rl.report.tables import print_rows

    sampling = _sampling(max_tokens, thinking, extra)
    print_rows([accuracy(judge, sampling, messages, concurrency)._asdict()])
