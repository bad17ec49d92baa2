"""Plays what a study's folder still lacks, and sums it up."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder
from pokecoord_rl.base.progress import progress_bar
from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.budget import TokenBudget
from pokecoord_rl.evaluate.study.folder import BATTLES, EXTENSION, SUMMARY
from pokecoord_rl.evaluate.study.ledger import Ledger
from pokecoord_rl.evaluate.study.plan import Key, Plan, SeatedPlan, battle_keys
from pokecoord_rl.evaluate.study.processes import play_in_processes
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.evaluate.study.summary import Tally, new_tallies, summarise
from pokecoord_rl.inference.model import Model
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.sim.install import find_node, install
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.types import Episode

_BATTLES_PER_PROCESS = 150
"""Fewer do not repay a process's start."""


def run_study(
    study: Study,
    out: str | Path,
    *,
    models: Mapping[str, Model] = {},
    shard: tuple[int, int] | None = None,
    progress: bool = True,
) -> Summary | None:
    """Returns the summary, or None if the study's token budget ran out first.

    Shard `(i, n)` plays every n-th draw from i, and leaves the summary to `merge_shards`.
    `models` supplies models that are already in memory, by the name of the player that each stands for.
    """
    out, (index, shards) = Path(out).expanduser(), shard or (0, 1)
    if not 0 <= index < shards:
        raise PokecoordError(f"There is no shard {index}/{shards}: N shards are numbered 0 to N-1.")
    study = folder.continued(study, out)
    plan = Plan.of(study)
    settings = plan.settings(models)
    folder.require_usable(out)
    find_node()
    install()
    keys = [key for key in battle_keys(study) if key.draw % shards == index]
    tallies = new_tallies(study)
    budget = TokenBudget(study.token_budget)

    def count(episode: Episode) -> None:
        tallies[episode.arm].add(episode)
        budget.count_finished(episode)

    def play(held: HeldFolder, ledger: Ledger) -> bool:
        """Whether it got through all of its battles."""
        if missing := ledger.missing():
            bar = progress_bar(len(keys), len(keys) - len(missing), lambda: _standings(tallies, budget), progress)
            with bar as advance, budget.kept_in(held):
                _play(plan, missing, Roster(study.concurrency, models, budget.metered), budget, ledger, advance)
        if left := len(ledger.missing()):
            print(
                f"Stopped at {budget.spent:,} of {study.token_budget:,} tokens, with {left:,} battles to go. "
                "The finished battles are kept. Resume with a larger --token-budget, or without one.",
                file=sys.stderr,
            )
        return not left

    if shard:
        folder.claim(out, study, settings, sharded=True)
        with folder.sole_writer(folder.shard_folder(out, *shard)) as held, Ledger(held, keys, count) as ledger:
            ledger.adopt(out / BATTLES)
            ledger.adopt(out / EXTENSION)
            play(held, ledger)
        return None
    with folder.sole_writer(out) as held:
        folder.claim(out, study, settings, sharded=False)
        software = folder.read_software(out)
        with Ledger(held, keys, count) as ledger:
            _adopt_shards(ledger, out)
            return _finish(held, ledger, summarise(study, settings, tallies), software) if play(held, ledger) else None


def merge_shards(out: str | Path) -> Summary:
    """Writes the `battles.jsonl` and the summary that a single run would have."""
    out = Path(out).expanduser()
    study, settings = folder.read_study(out)
    tallies = new_tallies(study)
    with (
        folder.sole_writer(out) as held,
        Ledger(held, battle_keys(study), lambda episode: tallies[episode.arm].add(episode)) as ledger,
    ):
        _adopt_shards(ledger, out)
        if (missing := ledger.missing()) and held.has(SUMMARY) and not folder.shard_folders(out):
            print(
                f"The extension to {study.battles:,} battles is unfinished. These are the finished ones.",
                file=sys.stderr,
            )
            return folder.read_summary(out)
        if missing:
            raise PokecoordError(f"{out} lacks {len(missing)} battles. {_unfinished(out, missing)}")
        return _finish(held, ledger, summarise(study, settings, tallies), folder.read_software(out))


def _adopt_shards(ledger: Ledger, out: Path) -> None:
    for home in folder.shard_folders(out):
        ledger.adopt(home / BATTLES)


def _unfinished(out: Path, missing: Sequence[Key]) -> str:
    homes = folder.shard_folders(out)
    if not homes:
        return "It has no shards; resume the run."
    count = int(max(homes, key=lambda home: home.stat().st_mtime).name.rpartition("-")[2])
    shards = ", ".join(f"{index}/{count}" for index in sorted({key.draw % count for key in missing}))
    return f"Missing or unfinished shards: {shards}. Run them, then merge again."


def _play(
    plan: Plan, keys: Sequence[Key], roster: Roster, budget: TokenBudget, ledger: Ledger, advance: Callable[[], None]
) -> None:
    def keep(line: bytes) -> None:
        ledger.append(line)
        advance()

    study = plan.study
    workers = min(study.workers or min(available_cores(), len(keys) // _BATTLES_PER_PROCESS), len(keys))
    if plan.only_built_ins and workers > 1:
        play_in_processes(plan, keys, workers, keep)
        return
    with Worker() as worker:
        seated = SeatedPlan(plan, roster, worker)

        async def play(key: Key) -> None:
            keep(await seated.play(key))

        asyncio.run((budget.play_within if study.token_budget else collect)(keys, play, study.concurrency))


def _standings(tallies: Mapping[str, Tally], budget: TokenBudget) -> str:
    """A model's first battle may take minutes, so its replies are counted meanwhile."""
    played = ((name, tally.sums) for name, tally in tallies.items() if tally.sums["battles"])
    parts = [f"{name} {sums['win'] / sums['battles']:.0%}" for name, sums in played]
    return ", ".join(parts + [f"replies: {budget.replies:,}"] * bool(budget.replies)) or "starting the players"


def _finish(held: HeldFolder, ledger: Ledger, summary: Summary, software: Sequence[Software]) -> Summary:
    summary["software"] = list(software)
    ledger.put_in_order()
    held.write_json(SUMMARY, summary)
    return summary
