"""A training run in the terminal: a line for each step, and at the end before and after."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from statistics import fmean
from typing import Any

from pokecoord_rl.evaluate.study.compare import CONTROLLED, compare, talk_worth
from pokecoord_rl.evaluate.validity import NO_RESULT, Validity, conditions, random_moves
from pokecoord_rl.report.runs import checkpoint_evaluations, ends
from pokecoord_rl.report.tables import change_rows, print_rows, say, span, table
from pokecoord_rl.report.talk import WorthSeries, silence, worth_series
from pokecoord_rl.report.wandb.mirror import Mirror
from pokecoord_rl.rl.figures import OWN
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.train.check.findings import DryRun
from pokecoord_rl.train.run.folder import Evaluated, RunFolder

_SHOWN = ("reward", "lead_on_script", "win_rate", "hp_margin", "entropy", "invalid_reply_rate", "talk_rate")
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
        self._warned = self._silent = False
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
                "Either the policy has settled, or the reward cannot tell its plays apart, as can happen under "
                "credit: battle or without a value model."
            )

    def _warn_of_silence(self, lines: Sequence[Mapping[str, Any]]) -> None:
        """Once each time that the team falls silent."""
        if (warning := silence(lines)) and not self._silent:
            say(f"Warning: {warning}")
        self._silent = bool(warning)

    def update(self) -> None:
        self._copy_to_wandb()
        steps, lines = self._folder.recipe().max_steps, self._folder.metrics()
        fresh = [line for line in lines if line["step"] > self._step]
        if len(fresh) >= max(1, steps // _LINES_PER_RUN):
            self._step = fresh[-1]["step"]
            shown = [*_SHOWN, *(key for key in fresh[-1] if key.startswith(OWN))]
            known = {key: values for key in shown if (values := [n[key] for n in fresh if n.get(key) is not None])}
            means = ", ".join(f"{key} {sum(values) / len(values):.3f}" for key, values in known.items())
            if valued := [line for line in fresh if line.get("talk_value") is not None]:
                values, turns = ([line[key] for line in valued] for key in ("talk_value", "talk_turns"))
                means += f", talk_value {fmean(values, turns):+.4f} over {sum(turns)} turns"
            say(f"step {self._step}/{steps}: {means}")
        self._warn_of_equal_groups(lines)
        self._warn_of_silence(lines)
        for evaluated in checkpoint_evaluations(self._folder):
            if evaluated.folder / "summary.json" not in self._told:
                self._told.add(evaluated.folder / "summary.json")
                say(_checkpoint_line(evaluated))


def _checkpoint_line(evaluated: Evaluated) -> str:
    heard = evaluated.summary["results"][0]
    if not heard["valid"]:
        return f"checkpoint-{evaluated.step} has {NO_RESULT} {evaluated.matchup}: {random_moves(heard)}"
    controls = (
        f"; {worth.controlled:.1%} {CONTROLLED[worth.control]}, a difference of {100 * worth.difference:+.1f} points "
        f"({span(worth.ci95, '+.1f', 100)})"
        for worth in talk_worth(evaluated.summary)
        if worth.valid
    )
    wins = f"checkpoint-{evaluated.step} wins {heard['win_rate']:.1%} {evaluated.matchup}{''.join(controls)}"
    return f"{wins}; {conditions(evaluated.summary['results'])}"


def print_outcome(folder: RunFolder) -> None:
    if not folder.finished:
        place = f"at checkpoint-{folder.last_step}" if folder.steps() else "in the warm start"
        say(f"Stopped {place}. The same command resumes.")
        return
    evaluations = checkpoint_evaluations(folder)
    own = [each for each in evaluations if not each.partner]
    _print_changes(own)
    _print_strangers([each for each in evaluations if each.partner], folder.recipe().game.strangers_place)
    for series in worth_series(own):
        _print_worth(series)
    if evaluations:
        _print_conversation((own or evaluations)[-1])
    elif folder.recipe().evaluation.battles:
        say(f"\nNo checkpoint has been evaluated. Run `pokecoord eval-checkpoints {folder.path}`.")
    if warning := silence(folder.metrics()):
        say(f"\nWarning: {warning}")
    say(f"\nThe run is in {folder.path}. See it with `pokecoord report {folder.path}`.")


def _print_changes(evaluations: Sequence[Evaluated]) -> None:
    rows: dict[str, list[list[str]]] = {}
    played: dict[str, list[Validity]] = {}
    for first, *later in ends(evaluations):
        if not later:
            say(f"\n{_checkpoint_line(first)}")
            continue
        change = compare(first.folder, later[0].folder, first.summary["results"][0]["arm"])
        title = f"Checkpoint {first.step} against checkpoint {later[0].step}, on the same {change['battles']}"
        rows.setdefault(title, []).extend([first.opponent, *row] for row in change_rows(change))
        played.setdefault(title, []).extend(change["validity"])
    for title, own in rows.items():
        say(f"\n{title} {'held-out ' * all(each['held_out'] for each in played[title])}battles")
        table(["Opponent", "", "Before", "After", "Difference", "paired 95% interval"], own)
        say(f"{conditions(played[title])}.")


def _print_strangers(evaluations: Sequence[Evaluated], place: str) -> None:
    results = [(each, each.summary["results"][0]) for own in ends(evaluations) for each in own]
    if results:
        blind = ", which is blind" * (place == "second" and evaluations[0].summary["settings"]["sight"] == "blind")
        say(f"Beside other partners, who take the {place} seat{blind}")
        rows = (
            [each.partner, each.opponent, str(each.step)]
            + ([f"{100 * own['win_rate']:.1f}", span(own["ci95"], ".1f", 100)] if own["valid"] else [NO_RESULT, "-"])
            for each, own in results
        )
        table(["Partner", "Opponent", "Checkpoint", "Wins (%)", "95% interval"], rows)
        say(f"{conditions(own for _, own in results)}.")


def _print_worth(series: WorthSeries) -> None:
    control, steps = series.controlled, list(series.by_step)
    say(f"What talk is worth against {series.opponent}: heard less {control}, on the same {series.battles} battles")
    rows = []
    for step in dict.fromkeys([steps[0], steps[-1]]):
        worth = series.by_step[step]
        wins = (f"{100 * rate:.1f}" for rate in (worth.heard, worth.controlled))
        name = f"After {step} steps" if step else "Before GRPO"
        cells = [*wins, f"{100 * worth.difference:+.1f}", span(worth.ci95, "+.1f", 100)]
        rows.append([name, *(cells if worth.valid else [NO_RESULT, "-", "-", "-"])])
    ends_played = [series.by_step[steps[0]], series.by_step[steps[-1]]]
    if len(steps) > 1 and all(worth.valid for worth in ends_played):
        gained, ci95 = series.gained()
        rows.append(["Change", "", "", f"{100 * gained:+.1f}", span(ci95, "+.1f", 100)])
    table(["", "Wins heard (%)", f"Wins {control} (%)", "Points", "paired 95% interval"], rows)
    say(f"{conditions(each for worth in ends_played for each in worth.validity)}.")


def _print_conversation(evaluated: Evaluated) -> None:
    """From the first message of the first heard battle that has one, however that battle went."""
    heard = evaluated.summary["results"][0]
    spoke = bool(heard["metrics"]["messages_per_turn"])
    episode = next(e for e in read_episodes(evaluated.folder) if e.arm == heard["arm"] and (e.messages or not spoke))
    start = next((call.turn for call in episode.calls if call.message), 1)
    if not spoke and episode.rules.talk.messages_per_seat:
        say(f"At checkpoint {evaluated.step} the team sent no message in {heard['battles']} battles.")
    say(f"A conversation at checkpoint {evaluated.step}:")
    for call in episode.calls:
        if start <= call.turn < start + _SAMPLE_TURNS:
            say(f"  turn {call.turn}, {call.seat}: {' '.join(call.reply.text.split())[-200:]}")


def print_dry_run(estimate: DryRun) -> None:
    say(f"The recipe is valid. A sample prompt:\n\n{estimate['prompt']}\n")
    print_rows(estimate["figures"])
    say(estimate["assumptions"])
