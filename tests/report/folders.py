"""Run folders to report on, played on the real simulator."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.types import Reply

MARKUP = "/html </script><img src=x onerror=window.hacked=1><!--<script> <b>bold</b> &amp; {{ 7*7 }} é"


@dataclass
class Chatterbox:
    """Stands in for a model: one invalid reply, then markup as a message, then option 1. Keeps what it read."""

    tokens: int | None = 100
    read: list = field(default_factory=list)

    async def complete(self, prompt, sampling, seed):
        self.read.append(prompt.messages())
        asked = sum(reply.asked.at == prompt.at for reply in prompt.earlier)
        text = "<i>hm" if asked == 0 else f"SAY {MARKUP}" if asked == 1 and "SAY" in prompt.user else "CHOOSE 1"
        return Reply(text, prompt, reasoning="<u>thought", prompt_tokens=self.tokens, completion_tokens=self.tokens)


def play_bots(out, team="bot:talker", **settings):
    return run_study(Study(team=team, workers=1, **settings), out, progress=False)


def play_model(out, model, **settings):
    weights = out.parent / "model <b>"
    weights.mkdir(exist_ok=True)
    (weights / "config.json").write_text("{}")
    spec = f"hf:{weights}"
    return run_study(Study(team=spec, concurrency=1, **settings), out, models={spec: model}, progress=False)


def play_in_thread(play, out, *arguments, **settings):
    """Playwright keeps an event loop running in the main thread."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(play, out, *arguments, **settings).result()
    return out
