"""Walks a recorded battle again, to recover each question as the seat met it."""

from collections.abc import Callable, Iterator

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style, TeamRules
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.rollout.records import Record
from pokecoord_rl.sim.worker import SEATS, Worker
from pokecoord_rl.types import Conversation, Observation, Reply

Rewrite = Callable[[Observation, Record], str]


def reenact(
    worker: Worker, record: Record, style: Style, rewrite: Rewrite = lambda obs, call: call["reply"]
) -> Iterator[tuple[Observation, Reply, Record]]:
    """Each of the team's calls, with its prompt in `style`. `rewrite` may reword a reply, keeping its meaning."""
    rules = TeamRules(record["mode"], record["sight"], record["control"], record["announce"])
    inputs, side, calls = record["input_log"], record["side"], iter(record["calls"])
    conversations: dict[str, Conversation] = {}
    call: Record = {}

    def channel(seat: str, turn: int, message: str) -> str | None:
        return call["delivered"]

    with Battle(worker, inputs[: 1 + len(SEATS)], max_turns=record["turns"]) as battle:
        while not battle.ended:
            at = len(battle.sim.inputs)
            state = TalkState.begin(rules, battle.views(side, rules.seen), at, battle.refusal, channel, conversations)
            while state.waiting:
                obs, call = state.observe(int(record["seed"])), next(calls)
                reply = Reply(rewrite(obs, call), compose(obs, style), cut_off=call.get("error") == "cut_off")
                yield obs, reply, call
                state.answer(obs, reply)
            conversations = state.conversations
            asked = sum("wait" not in request for request in battle.sim.requests.values())
            battle.step({line[1:3]: line[4:] for line in inputs[at : at + asked]})
