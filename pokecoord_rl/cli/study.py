"""`pokecoord eval`, and the commands that work on its folders."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError

app = typer.Typer()

Hints = Annotated[str | None, Option(help="Notes beside the options: none (the benchmark), types, damage or tactics.")]
Temperature = Annotated[float | None, Option(help="Default 1, or what a checkpoint remembers.")]
MaxTokens = Annotated[int | None, Option(help="The longest reply, thinking included. Default 1024.")]
Thinking = Annotated[bool | None, Option("--thinking/--no-thinking", help="Default: as the chat template has it.")]
Constrained = Annotated[
    bool | None,
    Option(
        "--constrained/--no-constrained",
        help="A reply can only be a message or an option. Default: off (the benchmark), or as a checkpoint remembers.",
    ),
]
Extra = Annotated[
    list[str] | None, Option("--sampling", metavar="KEY=VALUE", help="Passed to the model as it is. Repeatable.")
]
Concurrency = Annotated[int | None, Option(help="Battles, and so requests, at once. Default 32.")]
PLAYERS = "bot:NAME, hf:ID_OR_FOLDER, openai:MODEL@BASE_URL or py:MODULE:FUNCTION."
System = Annotated[Path | None, Option(help="A file with a persona or instructions, for the team's two seats.")]
Template = Annotated[Path | None, Option(help="A Jinja file that words the team's prompts.")]
Metrics = Annotated[list[str] | None, Option(metavar="MODULE:FUNCTION", help="Your own metric. Repeatable.")]
WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}
Workers = Annotated[int | None, Option(help="Processes when only bots play. Default: one per core.")]


def given(**flags: Any) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None}


def sampling_flags(
    temperature: float | None,
    max_tokens: int | None,
    thinking: bool | None,
    extra: list[str] | None,
    constrained: bool | None = None,
) -> dict[str, Any]:
    """As dotted overrides of a study's keys."""
    from pokecoord_rl.base.yaml_text import parse_yaml

    flags = given(temperature=temperature, max_tokens=max_tokens, thinking=thinking, constrained=constrained)
    for pair in extra or ():
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise PokecoordError(f"--sampling takes KEY=VALUE, not {pair!r}.")
        flags[f"extra.{key}"] = parse_yaml(text, f"The value of --sampling {key}")
    return {f"sampling.{key}": value for key, value in flags.items()}


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]+)/([0-9]+)", text)):
        raise PokecoordError(f"--shard takes I/N, as in 0/8, not {text!r}.")
    return int(found[1]), int(found[2])


def _print_result(summary: dict[str, Any]) -> None:
    from pokecoord_rl.evaluate.ceiling import ceiling_for
    from pokecoord_rl.report.tables import print_summary
    from pokecoord_rl.report.yardsticks import print_ceiling

    print_summary(summary)
    if ceiling := ceiling_for(summary):
        print_ceiling(ceiling)


@app.command("eval", context_settings=WITH_OVERRIDES)
def evaluate(
    context: typer.Context,
    out: Annotated[Path | None, Option(help="The run's folder. The same command resumes in it.")] = None,
    team: Annotated[str | None, Option(help=PLAYERS)] = None,
    partner: Annotated[str | None, Option(help="Another player for the second seat.")] = None,
    opponent: Annotated[str | None, Option(help="Default bot:max-damage.")] = None,
    mode: Annotated[
        list[str] | None, Option(help="free-chat (default), one-message, no-chat or central. Repeatable.")
    ] = None,
    battles: Annotated[int | None, Option(help="Per arm, two per draw. Default 100.")] = None,
    seed: Annotated[int | None, Option(help="Picks the draws. Default 0.")] = None,
    config: Annotated[Path | None, Option(help="A recipe with these settings. Flags override it.")] = None,
    control: Annotated[list[str] | None, Option(help="none (default), mute or swap. Repeatable.")] = None,
    announce: Annotated[
        bool | None, Option("--announce/--no-announce", help="Tell a seat its partner's choice. Default: by mode.")
    ] = None,
    factorial: Annotated[bool | None, Option("--factorial", help="Play the 2 by 2 of talk and announcement.")] = None,
    opponent_mode: Annotated[str | None, Option(help="Default: the first --mode.")] = None,
    sight: Annotated[str | None, Option(help="full, field, blind or split. Default full, or a checkpoint's.")] = None,
    teams: Annotated[Path | None, Option(help="Teams in Showdown's export format, in place of random ones.")] = None,
    system: System = None,
    template: Template = None,
    metric: Metrics = None,
    hints: Hints = None,
    wording: Annotated[str | None, Option(help="full, or brief or compact for small models.")] = None,
    memory: Annotated[str | None, Option(help="turn starts each turn afresh; battle keeps the conversation.")] = None,
    prompt_budget: Annotated[int | None, Option(help="The longest prompt, in tokens. Default 16000.")] = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    constrained: Constrained = None,
    extra: Extra = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Play every N-th draw from I (0 to N-1).")] = None,
    token_budget: Annotated[int | None, Option(help="Stop before the run's models have used more tokens.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show a prompt, the cost and the smallest difference.")] = False,
) -> None:
    """Play a team against an opponent, every arm on the same draws.

    Any key of a study can follow as `--KEY VALUE`, such as `--talk.messages 2` or `--seats.second.system FILE`.
    """
    from pokecoord_rl.base.config import parse_overrides, read_recipe, validate, with_overrides
    from pokecoord_rl.evaluate.study.run import run_study
    from pokecoord_rl.evaluate.study.settings import Study

    flags = given(team=team, partner=partner, opponent=opponent, opponent_mode=opponent_mode, sight=sight)
    flags |= given(modes=mode, controls=control, announce=announce, factorial=factorial)
    flags |= given(
        battles=battles, seed=seed, teams=teams, concurrency=concurrency, workers=workers, token_budget=token_budget
    )
    style = given(hints=hints, wording=wording, memory=memory, prompt_budget=prompt_budget)
    flags |= {f"style.{key}": value for key, value in style.items()}
    flags |= sampling_flags(temperature, max_tokens, thinking, extra, constrained)
    flags |= given(system=system, template=template, metrics=metric) | parse_overrides(context.args, Study)
    study = validate(Study, with_overrides(read_recipe(config, Study) if config else {}, flags))
    if dry_run:
        from pokecoord_rl.evaluate.forecast import forecast
        from pokecoord_rl.report.tables import print_forecast

        print_forecast(forecast(study), study.battles)
        return
    if out is None:
        raise PokecoordError("Give --out, the folder for the run.")
    try:
        summary = run_study(study, out, shard=None if shard is None else _shard(shard))
    except KeyboardInterrupt:
        typer.echo("Stopped. The finished battles are kept, and the same command resumes.", err=True)
        raise
    if summary:
        _print_result(summary)
    elif shard:
        typer.echo(f"Shard {shard} has ended. Once all are finished, run `pokecoord merge {out}`.")


@app.command()
def merge(folder: Annotated[Path, Argument(help="The --out of the shards.")]) -> None:
    """Join a study's shards into the records and summary of a single run."""
    from pokecoord_rl.evaluate.study.run import merge_shards

    _print_result(merge_shards(folder))


@app.command()
def compare(
    before: Path,
    after: Path,
    arm: Annotated[list[str] | None, Option(help="For runs with several. Give it twice for one on each side.")] = None,
) -> None:
    """Give the paired difference between two runs on the same draws."""
    from pokecoord_rl.evaluate.study import compare
    from pokecoord_rl.report.tables import print_comparison

    if arm and len(arm) > 2:
        raise PokecoordError("Give --arm once for both runs, or twice: for the first run, then for the second.")
    print_comparison(compare.compare(before, after, *arm or ()))


@app.command()
def listening(
    folder: Annotated[Path, Argument(help="A finished run.")],
    battles: Annotated[int, Option(min=4, help="How many of each arm's battles to ask about.")] = 100,
    team: Annotated[str | None, Option(help="The same model, if its server has moved.")] = None,
    partner: Annotated[str | None, Option(help="Likewise for the second seat.")] = None,
    concurrency: Annotated[int | None, Option(min=1, help="Default: the run's.")] = None,
) -> None:
    """Ask a run's players again with other messages, and count the choices that change."""
    from pokecoord_rl.evaluate.study.listening import measure_listening
    from pokecoord_rl.report.tables import print_listening

    overrides = given(team=team, partner=partner, concurrency=concurrency)
    print_listening(measure_listening(folder, battles=battles, overrides=overrides))
