"""Plays a recorded battle again, to recover each observation as the seat met it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.prompts.replies import Choose, Command, Invalid, Say
from pokecoord_rl.game.settings import Style
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.rollout.loop import Dictated, commands_at, play
from pokecoord_rl.sim.worker import SEATS, Worker
from pokecoord_rl.types import Call, Episode, Observation, Prompt, Reply
from pokecoord_rl.types.position import place_of
from pokecoord_rl.types.rules import TeamRules

Rewrite = Callable[[Prompt, str], str]


class Reenacted(NamedTuple):
    observation: Observation
    reply: Reply
    """With its prompt in `style`."""
    style: Style
    recorded: Call


def recorded_command(obs: Observation, call: Call) -> Command:
    """What the reply was taken to mean when it was played, whatever the parser would make of it now."""
    if call.error:
        return Invalid(call.error)
    if call.option:
        return Choose(1 + [option.command for option in obs.view.options].index(call.option.command), call.message)
    return Say(call.message or "")


@dataclass
class RecordedTeam:
    rules: TeamRules
    calls: Iterator[Call]
    styles: Sequence[Style]
    rewrite: Rewrite
    done: list[Reenacted] = field(default_factory=list)

    def delivered(self, message: str, sender: Observation) -> str | None:
        return self.done[-1].recorded.delivered

    async def decide(self, state: TalkState, seed: int) -> TalkState:
        while state.waiting:
            obs, call = state.observe(seed), next(self.calls)
            style = self.styles[place_of(state.mind(call.seat))]
            prompt = compose(obs, style)
            reply = Reply(self.rewrite(prompt, call.reply.text), prompt)
            self.done.append(Reenacted(obs, reply, style, call))
            state.obey(obs, reply, recorded_command(obs, call))
        return state


async def reenact(
    worker: Worker, episode: Episode, styles: Sequence[Style], rewrite: Rewrite = lambda prompt, text: text
) -> list[Reenacted]:
    """Each call of a recorded team. `styles` are of its first and second seat. `rewrite` may reword a reply."""
    team = RecordedTeam(episode.rules, iter(episode.calls), styles, rewrite)
    foes = Dictated(lambda state: commands_at(episode.input_log, state.at))
    battle = Battle(worker, episode.input_log[: 1 + len(SEATS)], max_turns=episode.turns)
    await play(battle, episode.side, team, foes, episode.seed, channel=team.delivered)
    return team.done
