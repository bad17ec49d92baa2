"""`pokecoord play`."""

import random
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.study import (
    PLAYERS,
    Constrained,
    Extra,
    Hints,
    MaxTokens,
    Temperature,
    Thinking,
    given,
    sampling_flags,
)
from pokecoord_rl.types import Episode

app = typer.Typer()

_ENDINGS = {1: "Your team won", -1: "Your team lost", 0: "The battle was tied"}


@app.command()
def play(
    partner: Annotated[str, Option(help=PLAYERS)] = "bot:talker",
    opponent: str = "bot:max-damage",
    mode: Annotated[str | None, Option(help="Default free-chat, or a checkpoint's.")] = None,
    sight: Annotated[str | None, Option(help="full, field or blind. Default full, or a checkpoint's.")] = None,
    seat: Annotated[int, Option(min=1, max=2, help="Your team's first seat, or its second (the blind one).")] = 1,
    seed: Annotated[int | None, Option(help="Picks the teams and the luck. Default: a new one.")] = None,
    teams: Annotated[Path | None, Option(help="Teams in Showdown's export format, in place of random ones.")] = None,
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
    from pokecoord_rl.evaluate.study.plan import Plan
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.game.battle import Battle
    from pokecoord_rl.game.settings import TeamRules
    from pokecoord_rl.players.human import Human
    from pokecoord_rl.players.specs import Roster
    from pokecoord_rl.rollout import loop
    from pokecoord_rl.rollout.draws import Draw
    from pokecoord_rl.rollout.loop import Lineup
    from pokecoord_rl.sim.worker import Worker

    seed = random.randrange(1_000_000) if seed is None else seed
    flags = given(team=partner, opponent=opponent, modes=[mode] if mode else None, sight=sight, seed=seed, teams=teams)
    flags |= {"style": given(hints=hints)} | sampling_flags(temperature, max_tokens, thinking, extra, constrained)
    plan = Plan.of(validate(Study, with_overrides({}, flags)))
    rules = TeamRules(plan.study.modes[0], plan.sight, announce=plan.study.announce, changes=plan.study.talk)
    if rules.talk.one_mind:
        raise PokecoordError(f"In {rules.mode} one player controls both seats. Choose a mode with a partner.")
    with Worker() as worker:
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


def _tell_ending(episode: Episode, public_log: Sequence[str], seat: str) -> None:
    from pokecoord_rl.game.prompts.quoting import printable
    from pokecoord_rl.game.state.narration import Narrator

    told = max((call.reply.asked.logged for call in episode.calls if call.seat == seat), default=0)
    print(printable("\n".join(["", *Narrator(seat).lines(public_log[told:])])))
    print(f"\n{_ENDINGS[episode.result]} in turn {episode.turns}.")
