"""A training run in the terminal: a line for each step, and at the end before and after."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import groupby
from statistics import fmean
from typing import Any

from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.pipeline.folder import RunFolder
from pokecoord_rl.report.tables import change_rows, print_rows, say, table
from pokecoord_rl.report.wandb_mirror import Mirror
from pokecoord_rl.rl.figures import OWN
from pokecoord_rl.rollout.records import read_episodes

_SHOWN = ("reward", "lead_on_script", "win_rate", "hp_margin", "entropy", "invalid_reply_rate")
_LINES_PER_RUN = 25
_SAMPLE_TURNS = 3
_WATCHED_STEPS = 10
_HANDOVER_SECONDS = 300


class Progress(ExitStack):
    """Tells what is new in a run's folder."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self._folder = folder
        self._step = folder.last_step
        self._warned = False
        self._told = set(folder.path.glob("eval/*/*/summary.json"))
        self._mirror = self.enter_context(Mirror(folder))

    def catch_up(self) -> None:
        """For a process beside the trainer. A trainer that has finished is about to stop writing to W&B."""
        self._copy_to_wandb(_HANDOVER_SECONDS if self._folder.finished else 0)

    def _copy_to_wandb(self, wait_seconds: float = 0) -> None:
        if self._folder.recipe().report_to == "wandb":
            self._mirror.update(wait_seconds)

    def _warn_of_equal_groups(self, lines: Sequence[Mapping[str, Any]]) -> None:
        shares = [line["equal_groups"] for line in lines[-_WATCHED_STEPS:] if line["equal_groups"] is not None]
        if not self._warned and shares and fmean(shares) > 0.5:
            self._warned = True
            say(
                f"Warning: lately {fmean(shares):.0%} of the groups had equal rewards, and so taught nothing. "
                "Either the policy has settled, or the reward cannot tell its plays apart: with forks, set "
                "reward.value_model to builtin; with whole battles, try credit: turn."
            )

    def update(self) -> None:
        self._copy_to_wandb()
        steps, lines = self._folder.recipe().max_steps, self._folder.metrics()
        fresh = [line for line in lines if line["step"] > self._step]
        if len(fresh) >= max(1, steps // _LINES_PER_RUN):
            self._step = fresh[-1]["step"]
            shown = [*_SHOWN, *(key for key in fresh[-1] if key.startswith(OWN))]
            known = {key: values for key in shown if (values := [n[key] for n in fresh if n.get(key) is not None])}
            means = ", ".join(f"{key} {sum(values) / len(values):.3f}" for key, values in known.items())
            say(f"step {self._step}/{steps}: {means}")
        self._warn_of_equal_groups(lines)
        for step, opponent, home, summary in self._folder.evaluations():
            if home / "summary.json" not in self._told:
                self._told.add(home / "summary.json")
                say(f"checkpoint-{step} wins {summary['results'][0]['win_rate']:.1%} against {opponent}")


def print_outcome(folder: RunFolder) -> None:
    if not folder.finished:
        place = f"at checkpoint-{folder.last_step}" if folder.steps() else "in the warm start"
        say(f"Stopped {place}. The same command resumes.")
        return
    by_opponent = groupby(sorted(folder.evaluations(), key=lambda each: each.opponent), lambda each: each.opponent)
    series = [every for _, group in by_opponent if len(every := list(group)) > 1]
    if series:
        first, last = series[0][0], series[0][-1]
        battles = first.summary["results"][0]["battles"]
        say(f"\nCheckpoint {first.step} against checkpoint {last.step}, on the same {battles} held-out battles")
        changes = ((every[0].opponent, compare(every[0].folder, every[-1].folder)) for every in series)
        rows = ([opponent, *row] for opponent, change in changes for row in change_rows(change))
        table(["Opponent", "", "Before", "After", "Difference", "paired 95% interval"], rows)
        say(f"A conversation at checkpoint {last.step}:")
        for call in next(read_episodes(last.folder)).calls:
            if call.turn <= _SAMPLE_TURNS:
                say(f"  turn {call.turn}, {call.seat}: {' '.join(call.reply.text.split())[-200:]}")
    say(f"\nThe run is in {folder.path}. See it with `pokecoord report {folder.path}`.")


def print_dry_run(estimate: dict[str, Any]) -> None:
    say(f"The recipe is valid. A sample prompt:\n\n{estimate['prompt']}\n")
    print_rows(estimate["figures"])
    say(estimate["assumptions"])
