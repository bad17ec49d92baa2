"""The commands that ask more of a finished study."""

from typing import Annotated, Any

import typer
from typer import Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.flags import MODELS, Extra, Finished, MaxTokens, Thinking, ValueModel, given, sampling_flags

app = typer.Typer()

Judge = Annotated[str | None, Option(help=f"{MODELS}. Default: the rule-based reader.")]
Team = Annotated[str | None, Option(help="The same model, if its server has moved.")]
Partner = Annotated[str | None, Option(help="Likewise for the second seat.")]
Concurrency = Annotated[int | None, Option(min=1, help="Default: the run's.")]
Requests = Annotated[int, Option(min=1, max=4096, help="Requests at once.")]


def _sampling(max_tokens: int | None, thinking: bool | None, extra: list[str] | None) -> dict[str, Any]:
    from pokecoord_rl.base.config import with_overrides

    return with_overrides({"sampling": {}}, sampling_flags(None, max_tokens, thinking, extra))["sampling"]


@app.command()
def compare(
    before: Finished,
    after: Finished,
    arm: Annotated[list[str] | None, Option(help="For runs with several. Give it twice for one on each side.")] = None,
) -> None:
    """Give the paired difference between two studies.

    Both must have played the same draws.
    """
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.evaluate.study import compare
    from pokecoord_rl.report.tables import print_comparison

    if arm and len(arm) > 2:
        raise PokecoordError("Give --arm once for both runs, or twice: for the first run, then for the second.")
    with working("Reading the battles"):
        comparison = compare.compare(before, after, *arm or ())
    print_comparison(comparison)


@app.command()
def listening(
    folder: Finished,
    battles: Annotated[int, Option(min=4, help="How many of each arm's battles to ask about.")] = 100,
    team: Team = None,
    partner: Partner = None,
    concurrency: Concurrency = None,
) -> None:
    """Measure how much messages change a seat's choices.

    The study's players are asked again, with other messages in place of those that they got.
    """
    from pokecoord_rl.evaluate.study.listening import measure_listening
    from pokecoord_rl.report.tables import print_listening

    overrides = given(team=team, partner=partner, concurrency=concurrency)
    print_listening(measure_listening(folder, battles=battles, overrides=overrides))


@app.command()
def review(
    folder: Finished,
    battles: Annotated[int | None, Option(help="Only each arm's first battles.")] = None,
    value_model: ValueModel = "builtin",
    messages: Annotated[bool, Option("--messages", help="Also find what each message was worth.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only state what --messages would cost.")] = False,
    team: Team = None,
    partner: Partner = None,
    concurrency: Concurrency = None,
) -> None:
    """Find each decision's best plan, and the team's regret.

    Plans are tried in forks of the battle. Only --messages asks the team's players again, with each message lost.
    """
    from pokecoord_rl.evaluate.review.messages import message_cost, review_messages
    from pokecoord_rl.evaluate.review.run import review_study
    from pokecoord_rl.report.tables import print_message_cost, print_message_worth
    from pokecoord_rl.report.yardsticks import print_review

    overrides = given(team=team, partner=partner, concurrency=concurrency)
    if messages:
        print_message_cost(message_cost(folder, battles, value_model))
        if dry_run:
            return
        print_message_worth(review_messages(folder, battles, value_model, overrides)["results"])
    elif dry_run or overrides:
        flag = next(iter(overrides), "dry-run")
        raise PokecoordError(f"--{flag} needs --messages, without which a review asks no player.")
    print_review(review_study(folder, battles, value_model))


@app.command()
def annotate(
    folder: Finished,
    judge: Judge = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    extra: Extra = None,
    concurrency: Requests = 32,
) -> None:
    """Read a study's messages as plans, requests and facts.

    Each is held against the team's choices and the simulator.
    """
    from pokecoord_rl.evaluate.talk import annotate
    from pokecoord_rl.report.tables import print_metrics, say

    sampling = _sampling(max_tokens, thinking, extra)
    talk = annotate.annotate(folder, judge, sampling, concurrency)
    say(f"Read by {talk['reader']}, in {talk['battles']:,} battles an arm")
    print_metrics(talk["results"])


@app.command("judge-accuracy")
def judge_accuracy(
    judge: Judge = None,
    messages: Annotated[int, Option(min=1, max=500, help="How many to try.")] = 500,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    extra: Extra = None,
    concurrency: Requests = 32,
) -> None:
    """Try a judge for `annotate` on messages of known meaning."""
    from pokecoord_rl.evaluate.talk.accuracy import accuracy
    from pokecoord_rl.report.tables import print_rows

    sampling = _sampling(max_tokens, thinking, extra)
    print_rows([accuracy(judge, sampling, messages, concurrency)._asdict()])
