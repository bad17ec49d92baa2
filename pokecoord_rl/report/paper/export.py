"""Writes a run's tidy tables, and its calls as chat data for supervised training."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, get_args

import orjson

from pokecoord_rl.base.files import HeldFolder
from pokecoord_rl.game.settings import Style
from pokecoord_rl.report.paper.inert import for_csv
from pokecoord_rl.report.paper.tidy import Cells, Table, battle_cells, read_dataframe, sources
from pokecoord_rl.rl.settings import SELF
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.rollout.reenact import reenact
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Episode

Format = Literal["csv", "parquet"]
CHAT = "chat.jsonl"


def export(run: Path, out: Path, format: Format = "csv", only_wins: bool = False) -> list[Path]:
    frames = {f"{table}.{format}": read_dataframe(run, table) for table in get_args(Table)}
    out.mkdir(parents=True, exist_ok=True)
    with closing(HeldFolder(out)) as folder, Worker() as worker:
        for name, frame in frames.items():
            with folder.replacing(name) as file:
                if format == "parquet":
                    frame.to_parquet(file, index=False)
                else:
                    frame.astype(object).map(for_csv).to_csv(file, index=False, encoding="utf-8-sig")
        with folder.replacing(CHAT) as file:
            # Another partner's replies are not the trained team's.
            for source in (source for shared, source in sources(run) if shared.get("partner", SELF) == SELF):
                chosen = (episode for episode in read_episodes(source) if episode.result == 1 or not only_wins)
                examples = (example for episode in chosen for example in _chat_examples(episode, worker))
                file.writelines(orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE) for example in examples)
    return [out / name for name in (*frames, CHAT)]


def _chat_examples(episode: Episode, worker: Worker) -> Iterator[Cells]:
    """In TRL's prompt-completion form, so that only valid replies have a loss. A bot gets the default prompt."""
    calls = episode.calls
    prompts = [call.reply.prompt for call in calls]
    if None in prompts:
        reenacted = asyncio.run(reenact(worker, episode, [Style()] * 2))
        prompts = [own or again.reply.prompt for own, again in zip(prompts, reenacted, strict=True)]
    for call, prompt in zip(calls, prompts, strict=True):
        if prompt and not call.error:
            completion = [{"role": "assistant", "content": call.reply.text}]
            yield {"prompt": prompt.messages(), "completion": completion, **battle_cells(episode)}
