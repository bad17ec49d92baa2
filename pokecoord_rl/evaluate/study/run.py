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
from pokecoord_rl.evaluate.validity import NO_RESULT
from pokecoord_rl.inference.model import Model
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.sim.install import find_node, install
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.types import Episode

_BATTLES_PER_PROCESS = 150
"""Fewer do not repay a process's start."""
_BATTLES_TO_TELL = 10
"""After this many battles of an arm, a study that is mostly fallbacks stops. A smaller one is a trial, and ends."""
_SPARE_SHARDS = 1024
"""A job array or a trainer may have more shards than there are draws, within reason."""
_SHARDS_NAMED = 20
_REMEDIES = {
    "cut_off": "Raise --max-tokens, or pass --no-thinking",
    "empty": "Check the server, and raise --max-tokens if the model thinks",
    "no_command": "Try --constrained",
    "no_such_option": "Try --constrained",
}


def run_study(
    study: Study,
    out: str | Path,
    *,
    models: Mapping[str, Model] = {},
    shard: tuple[int, int] | None = None,
    progress: bool = True,
    allow_fallbacks: bool = False,
    held_out: bool | None = None,
) -> Summary | None:
    """Returns the summary, or None if the study's token budget ran out first.

    Shard `(i, n)` plays every n-th draw from i, and leaves the summary to `merge_shards`.
    `models` supplies models that are already in memory, by the name of the player that each stands for.
    A study whose moves are mostly random stops, unless it has `allow_fallbacks` or is a training run's evaluation.
    `held_out` says whether training never meets the teams of the study's team file.
    """
    out, (index, shards) = Path(out).expanduser(), shard or (0, 1)
    if not 0 <= index < shards:
        raise PokecoordError(f"There is no shard {index}/{shards}: N shards are numbered 0 to N-1.")
    if shards > max(study.battles // 2, _SPARE_SHARDS):
        raise PokecoordError(
            f"{shards:,} shards are too many for {study.battles // 2:,} draws. Give at most that many."
        )
    allow_fallbacks = allow_fallbacks or folder.training_run_of(out) is not None
    study = folder.continued(study, out)
    plan = Plan.of(study)
    settings = plan.settings(models)
    folder.require_usable(out)
    find_node()
    install()
    keys = [key for key in battle_keys(study) if key.draw % shards == index]
    tallies = new_tallies(study)
    budget = TokenBudget(study.token_budget, shards)

    def count(episode: Episode) -> None:
        tallies[episode.arm].add(episode)
        budget.count_finished(episode)

    def require_valid() -> None:
        if not allow_fallbacks and sum(tally.sums["battles"] for tally in tallies.values()) < len(keys):
            _require_mostly_chosen(tallies)

    def play(ledger: Ledger) -> bool:
        """Whether it got through all of its battles."""
        require_valid()
        if missing := ledger.missing():
            bar = progress_bar(len(keys), len(keys) - len(missing), lambda: _standings(tallies, budget), progress)
            with bar as advance, budget.kept_in(out):

                def keep(line: bytes) -> None:
                    ledger.append(line)
                    advance()
                    require_valid()

                _play(plan, missing, Roster(study.concurrency, models, budget.metered), budget, keep)
        if left := len(ledger.missing()):
            print(
                f"Stopped at {budget.spent:,} of {study.token_budget:,} tokens, with {left:,} battles to go. "
                "The finished battles are kept. Resume with a larger --token-budget, or without one.",
                file=sys.stderr,
            )
        return not left

    if shard:
        folder.claim(out, study, settings, sharded=True, held_out=held_out)
        with folder.sole_writer(folder.shard_folder(out, *shard)) as held, Ledger(held, keys, count) as ledger:
            ledger.adopt(out / BATTLES)
            ledger.adopt(out / EXTENSION)
            play(ledger)
        return None
    with folder.sole_writer(out) as held:
        folder.claim(out, study, settings, sharded=False, held_out=held_out)
        software, held_out = folder.read_software(out), folder.read_held_out(out)
        with Ledger(held, keys, count) as ledger:
            _adopt_shards(ledger, out)
            if not play(ledger):
                return None
            return _finish(held, ledger, summarise(study, settings, tallies, held_out), software)


def _require_mostly_chosen(tallies: Mapping[str, Tally]) -> None:
    for arm, tally in tallies.items():
        if tally.sums["battles"] >= _BATTLES_TO_TELL and tally.fallbacks.failing:
            remedy = _REMEDIES.get(tally.fallbacks.commonest_cause, "Read the replies with `pokecoord report`")
            raise PokecoordError(
                f"Stopped after {tally.sums['battles']:,} battles of {arm}, which would give no valid result: "
                f"{tally.fallbacks.failure()}. {remedy}, and play into another --out. The finished battles are kept, "
                "and `pokecoord eval --allow-fallbacks` plays on."
            )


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
        summary = summarise(study, settings, tallies, folder.read_held_out(out))
        return _finish(held, ledger, summary, folder.read_software(out))


def _adopt_shards(ledger: Ledger, out: Path) -> None:
    for home in folder.shard_folders(out):
        ledger.adopt(home / BATTLES)


def _unfinished(out: Path, missing: Sequence[Key]) -> str:
    homes = folder.shard_folders(out)
    if not homes:
        return "It has no shards; resume the run."
    count = int(max(homes, key=lambda home: home.stat().st_mtime).name.rpartition("-")[2])
    indices = sorted({key.draw % count for key in missing})
    shards = ", ".join(f"{index}/{count}" for index in indices[:_SHARDS_NAMED])
    more = f" and {len(indices) - _SHARDS_NAMED:,} more" * (len(indices) > _SHARDS_NAMED)
    return f"Missing or unfinished shards: {shards}{more}. Run them, then merge again."


def _play(plan: Plan, keys: Sequence[Key], roster: Roster, budget: TokenBudget, keep: Callable[[bytes], None]) -> None:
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
    parts = [
        f"{name} {NO_RESULT}" if tally.fallbacks.failing else f"{name} {tally.sums['win'] / tally.sums['battles']:.0%}"
        for name, tally in tallies.items()
        if tally.sums["battles"]
    ]
    return ", ".join(parts + [f"replies: {budget.replies:,}"] * bool(budget.replies)) or "starting the players"


def _finish(held: HeldFolder, ledger: Ledger, summary: Summary, software: Sequence[Software]) -> Summary:
    summary["software"] = list(software)
    ledger.put_in_order()
    held.write_json(SUMMARY, summary)
    return summary
