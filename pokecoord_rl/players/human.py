"""A person at the terminal, who reads what a model in the seat would read."""

import re
from dataclasses import dataclass

from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.prompts.quoting import printable
from pokecoord_rl.game.prompts.replies import Invalid
from pokecoord_rl.game.settings import Hints, Style
from pokecoord_rl.game.talk import command_of
from pokecoord_rl.types import Observation, Reply


@dataclass(frozen=True)
class Human:
    """Blocks while it waits for a line, and raises EOFError when input ends."""

    hints: Hints = "none"

    async def reply(self, obs: Observation) -> Reply:
        # A terminal keeps what has scrolled by, so each event is told once.
        prompt = compose(obs, Style(hints=self.hints, memory="battle"))
        if not obs.conversation:
            print(printable(prompt.system))
        print(f"\n{printable(prompt.user)}")
        while True:
            text = printable(input("> ")).strip()
            text = f"CHOOSE {text}" if re.fullmatch(r"[0-9]+\.?", text) else text
            if not isinstance(command_of(obs, Reply(text)), Invalid):
                return Reply(text, prompt)
            advice = ", or `say` and a message." if obs.may_speak else ". You cannot send a message now."
            print(f"Type a number from 1 to {len(obs.view.options)}{advice}")
