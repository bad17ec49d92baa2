"""Writes a run's tidy tables, and its calls as chat data for supervised training."""

import asyncio
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import orjson

from pokecoord_rl.base.files import writing
from pokecoord_rl.evaluate.study.folder import sole_writer, training_run_of
from pokecoord_rl.game.settings import Style
from pokecoord_rl.report.paper.inert import for_csv
from pokecoord_rl.report.paper.tidy import Cells, Table, as_frame, battle_cells, recorded, what_is_missing
from pokecoord_rl.report.runs import is_training_run
from pokecoord_rl.rollout.reenact import reenact
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Episode

Format = Literal["csv", "parquet"]
CHAT, MISSING = "chat.jsonl", "MISSING.txt"
_NO_CHAT = (
    f"There is no {CHAT}: a model that learned from a run's evaluations would be judged on the same draws. "
    "Export battles from `pokecoord eval --team hf:CHECKPOINT --stream train` instead."
)


class Exported(NamedTuple):
    files: list[Path]
    notes: list[str]
    """What the files lack."""


def export(run: Path, out: Path, format: Format = "csv", only_wins: bool = False) -> Exported:
    """Reads the records once."""
    rows: dict[Table, list[Cells]] = {table: [] for table in get_args(Table)}
    names = [*(f"{table}.{format}" for table in rows), CHAT, MISSING]
    judges_training, missing = is_training_run(run) or training_run_of(run) is not None, what_is_missing(run)
    with _replacing(out, names) as draft, writing(out), ExitStack() as stack:
        worker = cache(lambda: stack.enter_context(Worker()))
        chat = None if judges_training else stack.enter_context((draft / CHAT).open("wb"))
        for each in recorded(run):
            for table, own in rows.items():
                own += each.rows(table)
            if chat and (each.episode.result == 1 or not only_wins):
                examples = _chat_examples(each.episode, worker)
                chat.writelines(orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE) for example in examples)
        for table, own in rows.items():
            frame, path = as_frame(table, own), draft / f"{table}.{format}"
            if format == "parquet":
                frame.to_parquet(path, index=False)
                continue
            for column in frame.select_dtypes(["string", "object"]):
                frame[column] = frame[column].map({text: for_csv(text) for text in frame[column].dropna().unique()})
            frame.to_csv(path, index=False, encoding="utf-8-sig")
        if missing:
            (draft / MISSING).write_text(f"{missing}\n", encoding="utf-8", errors="replace")
    notes = [missing] * bool(missing) + [_NO_CHAT] * judges_training
    return Exported([out / name for name in names if (out / name).exists()], notes)


@contextmanager
def _replacing(out: Path, names: list[str]) -> Iterator[Path]:
    """Gives a folder to write in. Once all is written, its files take the place of those `names` in `out`."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    beside = os.access(out.parent, os.W_OK) and not out.is_mount()  # a rename cannot leave its file system
    home = (out.parent if beside else out) / f".{out.name}.draft"
    with sole_writer(home):
        try:
            new, old = home / "new", home / "old"
            for folder in (new, old):
                shutil.rmtree(folder, ignore_errors=True)  # of an export that was killed
                folder.mkdir()
            yield new
            out.mkdir(exist_ok=True)
            # All the old files leave before a new one comes, so that the two are never mixed.
            moves = [(out / name, old / name) for name in names if (out / name).is_file()]
            moves += [(path, out / path.name) for path in new.iterdir()]
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
            try:
                for source, target in moves:
                    source.rename(target)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
        finally:
            shutil.rmtree(home, ignore_errors=True)


def _chat_examples(episode: Episode, worker: Callable[[], Worker]) -> Iterator[Cells]:
    """In TRL's prompt-completion form, so that only valid replies have a loss. A bot gets the default prompt."""
    calls = episode.calls
    prompts = [call.reply.prompt for call in calls]
    if None in prompts:
        reenacted = asyncio.run(reenact(worker(), episode, [Style()] * 2))
        prompts = [own or again.reply.prompt for own, again in zip(prompts, reenacted, strict=True)]
    for call, prompt in zip(calls, prompts, strict=True):
        if prompt and not call.error:
            completion = [{"role": "assistant", "content": call.reply.text}]
            yield {"prompt": prompt.messages(), "completion": completion, **battle_cells(episode)}
