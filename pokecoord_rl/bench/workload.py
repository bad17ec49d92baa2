"""Free-chat battles with two 60-token messages a seat a turn, recorded with their token ids."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from transformers import AutoTokenizer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.players.bots import Bot, max_damage
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.rollout.records import Record, to_line
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Observation, Reply, Tokens
from pokecoord_rl.types.rules import TeamRules

_MESSAGES = 2
_MESSAGE_TOKENS = 60
_SENTENCE = "we should both hit the foe on the left this turn and then guard against the one on the right"
_WORDS = _SENTENCE.split()


@dataclass
class _Chatter:
    chat: Chat

    async def reply(self, obs: Observation) -> Reply:
        text = max_damage(obs, "none")
        if obs.may_speak and len(obs.sent) < _MESSAGES:
            text = "SAY"
            while len(self.chat.ids(text.removeprefix("SAY"))) < _MESSAGE_TOKENS:
                text += " " + _WORDS[(obs.seed + text.count(" ")) % len(_WORDS)]
        prompt, completion = compose(obs, Style()), self.chat.completion(text)
        return self.chat.reply(prompt, Tokens(self.chat.encode(prompt).ids, completion, (0.0,) * len(completion)))


def record_battles(path: Path, tokenizer: str, battles: int) -> None:
    chatter, bot = _Chatter(Chat(AutoTokenizer.from_pretrained(tokenizer), thinking=False)), Bot(max_damage)
    team, foes = Lineup(chatter, chatter, TeamRules()), Lineup(bot, bot, TeamRules())
    with Worker() as worker, path.open("wb") as lines:
        for number in range(battles):
            draw, side = Draw("eval", 0, number // 2), number % 2
            battle = Battle(worker, draw.inputs(worker, side))
            lines.write(to_line(asyncio.run(play(battle, side, team, foes, draw.derive(side), draw=draw.number))))


class Step(NamedTuple):
    """A recorded call, so that it can be asked of any model."""

    seat: str
    extends: int | None
    """The earlier call whose prompt and reply this one follows."""
    new_ids: tuple[int, ...]
    reply_tokens: int


def script_of(record: Record, vocabulary: int) -> list[Step]:
    if not all("prompt_ids" in call for call in record["calls"]):
        raise PokecoordError("The records have no token ids. Use those of an hf: team, or leave out --records.")
    return [
        Step(
            call["seat"],
            call["context"][-1] if call["kept_ids"] else None,
            tuple(id % vocabulary for id in call["prompt_ids"]),
            len(call["completion_ids"]),
        )
        for call in record["calls"]
    ]


def prompt_of(step: Step, done: Sequence[Tokens]) -> tuple[int, ...]:
    if step.extends is None:
        return step.new_ids
    return done[step.extends].prompt + done[step.extends].completion + step.new_ids
