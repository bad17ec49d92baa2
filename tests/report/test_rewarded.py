"""What training was pushed by, from the collector to the page."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from pokecoord_rl.report.page import write_report
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.types import Reply, Tokens
from tests.rl.test_credit import collector  # noqa: F401


class Sampled:
    """Talks half of the time. Its one token is the place of the reply in `replies`."""

    def __init__(self):
        self.replies = []

    async def complete(self, prompt, sampling, seed):
        text = f"SAY {seed % 3}" if prompt.replies.say and seed % 16 < 8 else f"CHOOSE {1 + seed % 3}"
        self.replies.append(text)
        return Reply(text, prompt, tokens=Tokens((0,), (len(self.replies) - 1,), (0.0,)))


def test_every_advantage_of_credit_message_is_saved_and_shown(visit, collector, tmp_path):  # noqa: F811
    starts = {"script": "max-damage", "share": 1}
    made = collector(
        credit="message", mode="one-message", num_generations=4, starts=starts, style={"wording": "compact"}
    )
    with ThreadPoolExecutor(1) as thread:
        (experience,) = thread.submit(made.play, [model := Sampled()], range(1)).result()
    pushes = defaultdict(float)
    for sample in experience.samples:
        pushes[sample.tokens.completion[0]] += sample.advantage
    RunFolder(tmp_path).episodes.add(1, experience.episodes, 1e9)
    (tmp_path / "recipe.json").write_text("{}")
    lines = visit(write_report(tmp_path)).locator(".line").all_text_contents()
    shown = {found.groups() for line in lines if (found := re.search(r"[▲▼] (\S+)\s+(\w+ \d)", line))}
    assert shown == {(f"{push:+.3f}", model.replies[place]) for place, push in pushes.items() if push}
    assert {reply.split()[0] for _, reply in shown} == {"SAY", "CHOOSE"}
