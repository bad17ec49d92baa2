import asyncio
import io

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.players.human import Human
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import TeamRules


def test_a_partners_message_is_printed_as_plain_text_and_a_late_message_is_asked_again(worker, monkeypatch, capsys):
    with Battle(worker, Draw("eval", 0, 0).inputs(worker, 0)) as battle:
        state = TalkState.begin(TeamRules("one-message"), battle.views(0, "full"), 5, battle.refusal)
        for text in ("SAY \x1b[2J\x9b[red]hello[/red]\x07", "SAY hi", "CHOOSE 1"):
            state.answer(state.observe(0), Reply(text))
        monkeypatch.setattr("sys.stdin", io.StringIO("say wait\n2.\n"))
        reply = asyncio.run(Human().reply(state.observe(0)))
    printed = capsys.readouterr().out
    assert reply.text == "CHOOSE 2."
    assert '"[2J[red]hello[/red]"' in printed and "You cannot send a message now." in printed
