"""The commands that play battles: a study, its shards, and one battle with a person in a seat."""

import random
import re
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.flags import (
    MODES,
    PLAYERS,
    WITH_OVERRIDES,
    Concurrency,
    Constrained,
    Extra,
    Hints,
    MaxTokens,
    Metrics,
    Opponent,
    Partner,
    Sight,
    System,
    Teams,
    Temperature,
    Template,
    Thinking,
    Workers,
    given,
    sampling_flags,
)

if TYPE_CHECKING:
    from pokecoord_rl.evaluate.results import Summary
    from pokecoord_rl.types import Episode

app = typer.Typer()

_ENDINGS = {1: "Your team won", -1: "Your team lost", 0: "The battle was tied"}


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,18})/([0-9]{1,18})", text)):
        raise PokecoordError(f"--shard takes I/N, as in 0/8, not {text!r}.")
    return int(found[1]), int(found[2])


def _print_result(summary: "Summary") -> None:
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
    partner: Partner = None,
    opponent: Opponent = None,
    mode: Annotated[list[str] | None, Option(help=f"{MODES} Repeatable. Default free-chat, or a checkpoint's.")] = None,
    battles: Annotated[int | None, Option(help="Per arm, two per draw. Default 100.")] = None,
    seed: Annotated[int | None, Option(help="Picks the draws. Default 0.")] = None,
    config: Annotated[Path | None, Option(help="A recipe with these settings. Flags override it.")] = None,
    control: Annotated[list[str] | None, Option(help="none (default), mute or swap. Repeatable.")] = None,
    announce: Annotated[
        bool | None,
        Option(
            "--announce/--no-announce", help="Tell a seat its partner's choice. Default: by mode, or a checkpoint's."
        ),
    ] = None,
    factorial: Annotated[bool | None, Option("--factorial", help="Play the 2 by 2 of talk and announcement.")] = None,
    opponent_mode: Annotated[
        str | None, Option(help="Default: a checkpoint's own, or the team's mode with the most talk.")
    ] = None,
    sight: Sight = None,
    teams: Teams = None,
    system: System = None,
    template: Template = None,
    metric: Metrics = None,
    hints: Hints = None,
    wording: Annotated[
        str | None, Option(help="full, or for small models facts, brief or compact. Default full, or a checkpoint's.")
    ] = None,
    memory: Annotated[
        str | None, Option(help="turn (default) starts each turn afresh; battle keeps the conversation.")
    ] = None,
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
    allow_fallbacks: Annotated[
        bool, Option("--allow-fallbacks", help="Play on though most moves are random. The result is marked invalid.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show a prompt, the cost and the smallest difference.")] = False,
) -> None:
    """Play a study: a team against an opponent, in each mode.

    Every arm meets the same draws. Any key of a study can follow as `--KEY VALUE`, such as `--talk.messages 2` or
    `--seats.second.system FILE`.
    """
    from pokecoord_rl.base.config import parse_overrides, read_recipe, validate, with_overrides
    from pokecoord_rl.base.progress import working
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

        with working("Counting the prompts of a few scripted battles"):
            costs = forecast(study)
        print_forecast(costs, study.battles)
        return
    if out is None:
        raise PokecoordError("Give --out, the folder for the run.")
    try:
        summary = run_study(study, out, shard=None if shard is None else _shard(shard), allow_fallbacks=allow_fallbacks)
    except KeyboardInterrupt:
        typer.echo("Stopped. The finished battles are kept, and the same command resumes.", err=True)
        raise
    if summary:
        _print_result(summary)
    elif shard:
        typer.echo(f"Shard {shard} has ended. Once all are finished, run `pokecoord merge {out}`.")


@app.command()
def merge(folder: Annotated[Path, Argument(help="The --out of the shards.")]) -> None:
    """Join a study's shards into one set of records and results."""
    from pokecoord_rl.evaluate.study.run import merge_shards

    _print_result(merge_shards(folder))


@app.command()
def play(
    partner: Annotated[str, Option(help=PLAYERS)] = "bot:talker",
    opponent: Opponent = None,
    mode: Annotated[
        str | None, Option(help="free-chat, one-message or no-chat. Default free-chat, or a checkpoint's.")
    ] = None,
    sight: Sight = None,
    seat: Annotated[int, Option(min=1, max=2, help="Your team's first seat, or its second (the blind one).")] = 1,
    seed: Annotated[int | None, Option(help="Picks the teams and the luck. Default: a new one.")] = None,
    teams: Teams = None,
    hints: Hints = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    constrained: Constrained = None,
    extra: Extra = None,
) -> None:
    """Take a seat beside a model or a bot, in the terminal."""
    import asyncio

    from pokecoord_rl.base.config import validate, with_overrides
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.evaluate.study.plan import Plan
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.game.battle import Battle
    from pokecoord_rl.players.human import Human
    from pokecoord_rl.players.specs import Roster
    from pokecoord_rl.rollout import loop
    from pokecoord_rl.rollout.draws import Draw
    from pokecoord_rl.rollout.loop import Lineup
    from pokecoord_rl.sim.worker import Worker
    from pokecoord_rl.types.rules import TeamRules

    seed = random.randrange(1_000_000) if seed is None else seed
    flags = given(team=partner, opponent=opponent, modes=[mode] if mode else None, sight=sight, seed=seed, teams=teams)
    flags |= {"style": given(hints=hints)} | sampling_flags(temperature, max_tokens, thinking, extra, constrained)
    plan = Plan.of(validate(Study, with_overrides({}, flags)))
    rules = TeamRules(plan.study.modes[0], plan.sight, announce=plan.study.announce, changes=plan.study.talk)
    if rules.talk.one_mind:
        raise PokecoordError(f"In {rules.mode} one player controls both seats. Choose a mode with a partner.")
    with Worker() as worker:
        with working("Starting the players"):
            ally, foe = map(Roster().player, (plan.team, plan.opponent))
        human, draw = Human(plan.team.style.hints), Draw("eval", seed, 0, plan.pool)
        team = Lineup(human, ally, rules) if seat == 1 else Lineup(ally, human, rules)
        foes = Lineup(foe, foe, TeamRules(rules.mode))
        battle = Battle(worker, draw.inputs(worker, 0))
        talk = ", or `say` and a message" if rules.talk.messages_per_seat else ""
        typer.echo(f"Seed {seed}. Type an option's number{talk}. Ctrl-C leaves.\n")
        signal.signal(signal.SIGINT, _interrupt)
        try:
            episode = asyncio.run(loop.play(battle, 0, team, foes, draw.derive("match", 0)))
        except (EOFError, KeyboardInterrupt) as stop:
            typer.echo(f"\nYou left the battle in turn {battle.turn}.")
            raise typer.Exit(130 if isinstance(stop, KeyboardInterrupt) else 0) from None
    _tell_ending(episode, battle.tracker.lines, "p1" if seat == 1 else "p3")


def _interrupt(*_: object) -> NoReturn:
    """asyncio's own handler would only cancel the task, which a wait for typed input never notices."""
    raise KeyboardInterrupt


def _tell_ending(episode: "Episode", public_log: Sequence[str], seat: str) -> None:
    from pokecoord_rl.game.prompts.quoting import printable
    from pokecoord_rl.game.state.narration import Narrator

    told = max((call.reply.asked.logged for call in episode.calls if call.seat == seat), default=0)
    print(printable("\n".join(["", *Narrator(seat).lines(public_log[told:])])))
    print(f"\n{_ENDINGS[episode.result]} in turn {episode.turns}.")
