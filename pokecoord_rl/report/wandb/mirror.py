"""Copies a run folder's figures to W&B. The folder is the truth, and W&B's own files say what has been copied."""

import os
import shlex
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any

from filelock import FileLock, Timeout

from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.base.trial import sweep_trial
from pokecoord_rl.evaluate.decisions import weightiest
from pokecoord_rl.evaluate.results import ArmResult, Summary
from pokecoord_rl.evaluate.study.compare import talk_worth
from pokecoord_rl.evaluate.validity import NO_RESULT, conditions
from pokecoord_rl.report.page import battle_page
from pokecoord_rl.report.runs import checkpoint_evaluations
from pokecoord_rl.report.tables import say
from pokecoord_rl.rl.figures import OWN
from pokecoord_rl.rollout.records import read_episodes, result_name
from pokecoord_rl.train.run.folder import Evaluated, RunFolder

STEP, EVAL_STEP, SAMPLES = "step", "eval/step", "samples"
BOUNDS = ("", "_low", "_high")
_OPPONENT = "eval/opponent"
_PLACE = "place.json"
_TABLE_BATTLES = 4
_TABLE_COLUMNS = ["draw", "side", "result", "turn", "seat", "kind", "reply"]
_SAMPLE_DECISIONS = 8
_SAMPLE_COLUMNS = ["draw", "turn", "prompt", "version", "copies", "reward", "seat", "reply", "advantage"]
_CONNECT_SECONDS = 30


def eval_key(matchup: str, name: str) -> str:
    """`matchup` is the name of an evaluation's folder."""
    return f"eval/{matchup.replace('.', '_')}/{name}"  # to W&B a dot means nesting


class Mirror(ExitStack):
    """One process at a time writes a folder's W&B run. It also copies what the others add to the folder."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self._folder, self._home = folder, folder.path / "wandb"
        self._run: Any = None
        self._rows = 0
        self._steps: set[int] = set()
        self._evaluations: set[tuple[int, str]] = set()

    def update(self, wait_seconds: float = 0) -> None:
        """Does nothing if another process is still the writer after `wait_seconds`."""
        if self._run is None and not self._open(wait_seconds):
            return
        save_steps = self._folder.recipe().save_steps
        for line in self._folder.metrics():
            # A step that is played again after a crash keeps its first row, since W&B cannot take one back.
            if line[STEP] not in self._steps:
                self._log(line | _samples_row(self._folder, line[STEP], save_steps))
        for evaluated in checkpoint_evaluations(self._folder):
            if (evaluated.step, evaluated.folder.name) not in self._evaluations:
                self._log(_evaluation_row(evaluated))

    def _open(self, wait_seconds: float) -> bool:
        self._home.mkdir(exist_ok=True)
        try:
            self.enter_context(FileLock(self._home / ".lock").acquire(timeout=wait_seconds))
        except Timeout:
            return False
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        from pokecoord_rl.report.wandb.history import history

        if not (identity := self._home / "id.json").exists():
            # In a sweep, W&B ignores any id and project but the sweep's own. They are kept for a resume outside it.
            if trial := sweep_trial():
                write_json(self._home / _PLACE, {"project": trial.project, "entity": trial.entity})
            write_json(identity, trial.run_id if trial else uuid.uuid4().hex[:12])
        run_id = read_json(identity)
        for row in history(self._home, run_id):
            self._note(row)
        self._run = self.enter_context(_start(self._folder, run_id))
        self._run.define_metric("*", step_metric=STEP, step_sync=False)
        self._run.define_metric("eval/*", step_metric=EVAL_STEP, step_sync=False)
        return True

    def _log(self, row: dict[str, Any]) -> None:
        # W&B drops a row whose own step goes back, so that one only counts rows.
        self._run.log({key: value for key, value in row.items() if value is not None}, step=self._rows, commit=True)
        self._note(row)

    def _note(self, row: dict[str, Any]) -> None:
        self._rows += 1
        if _OPPONENT in row:
            self._evaluations.add((row[EVAL_STEP], row[_OPPONENT]))
        else:
            self._steps.add(row[STEP])


def place_of(folder: RunFolder) -> dict[str, str]:
    """The run's `project`, and its `entity` if a sweep chose one."""
    stored = read_json(path) if (path := folder.path / "wandb" / _PLACE).exists() else {}
    return {"project": folder.recipe().wandb_project} | {key: value for key, value in stored.items() if value}


def _start(folder: RunFolder, run_id: str) -> Any:
    import wandb

    recipe = folder.recipe()
    settings = {"console": "off", "silent": True, "init_timeout": _CONNECT_SECONDS, "finish_timeout": 120}
    options: dict[str, Any] = {"id": run_id, "resume": "allow", "dir": folder.path, "settings": settings}
    options["config"] = recipe.model_dump(mode="json")
    options |= {"name": folder.path.resolve().name, "reinit": "create_new", **place_of(folder)}
    if os.environ.get("WANDB_MODE") in ("offline", "disabled"):
        return wandb.init(**options)
    try:
        if has_account():
            return wandb.init(**options)
        cause = "nobody is logged in"
    except wandb.Error as error:
        cause = f"it cannot be reached ({type(error).__name__})"
    upload = shlex.join(["wandb", "sync", "--include-online", str(folder.path / "wandb")])
    say(f"W&B is offline, since {cause}. Upload the run later with `{upload}`.")
    return wandb.init(**options, mode="offline")


def has_account() -> bool:
    """Looks where `wandb login` and the environment keep a key. It neither asks nor connects."""
    import wandb
    from wandb.sdk.lib import wbauth

    host = wandb.setup().settings.base_url
    return wbauth.authenticate_session(host=host, source="pokecoord", prompt=False, update_session=False) is not None


def _samples_row(folder: RunFolder, step: int, save_steps: int) -> dict[str, Any]:
    """At the first step and at each checkpoint: a row for each call in each version of the weightiest decisions."""
    import wandb

    episodes = folder.episodes.read(step) if step == 1 or step % save_steps == 0 else []
    rows = [
        [
            decision.draw,
            line.turn,
            decision.prompt,
            n,
            version.copies,
            version.reward,
            line.seat,
            line.reply,
            line.advantage,
        ]
        for decision in weightiest(episodes, _SAMPLE_DECISIONS)
        for n, version in enumerate(decision.versions, 1)
        for line in version.lines
    ]
    return {SAMPLES: wandb.Table(_SAMPLE_COLUMNS, rows)} if rows else {}


def _own_figures(result: ArmResult) -> Iterator[tuple[str, float | None]]:
    for name, own in result.get("own_metrics", {}).items():
        low, high = own["ci95"] or (None, None)
        yield from ((OWN + name, own["mean"]), (f"{OWN}{name}_low", low), (f"{OWN}{name}_high", high))


def _validity_figures(result: ArmResult) -> dict[str, float | str]:
    return {
        "battles": result["battles"],
        "fallback_share": result["fallback_share"],
        "opponent_fallback_share": result["opponent_fallback_share"],
        "valid": int(result["valid"]),
        "validity": f"{NO_RESULT}: " * (not result["valid"]) + conditions([result]),
    }


def _control_figures(summary: Summary) -> Iterator[tuple[str, float | str]]:
    results: dict[str, ArmResult] = {result["control"]: result for result in summary["results"]}
    for worth in talk_worth(summary):
        yield from (
            (f"{worth.control}/{key}", value) for key, value in _validity_figures(results[worth.control]).items()
        )
        wins = [worth.controlled, *results[worth.control]["ci95"]]
        for name, values in (("win_rate", wins), ("worth", [worth.difference, *worth.ci95])):
            yield from zip((f"{worth.control}/{name}{bound}" for bound in BOUNDS), values, strict=True)


def _evaluation_row(evaluated: Evaluated) -> dict[str, Any]:
    import wandb

    result = evaluated.summary["results"][0]
    heard = (episode for episode in read_episodes(evaluated.folder) if episode.arm == result["arm"])
    episodes = list(islice(heard, _TABLE_BATTLES))
    calls = [
        [episode.draw, episode.side, result_name(episode), call.turn, call.seat, call.kind, call.reply.text]
        for episode in episodes
        for call in episode.calls
    ]
    figures = {
        "win_rate": result["win_rate"],
        "hp_margin": result["hp_margin"],
        "invalid_reply_rate": result["invalid_reply_rate"],
        **dict(zip(("win_rate_low", "win_rate_high"), result["ci95"], strict=True)),
        **dict(zip(("hp_margin_low", "hp_margin_high"), result["hp_margin_ci95"], strict=True)),
        **_validity_figures(result),
        **dict(_own_figures(result)),
        **dict(_control_figures(evaluated.summary)),
        "conversations": wandb.Table(_TABLE_COLUMNS, calls),
        "battle": wandb.Html(battle_page(episodes[0]), inject=False, data_is_not_path=True),
    }
    row = {eval_key(evaluated.folder.name, name): value for name, value in figures.items()}
    return row | {EVAL_STEP: evaluated.step, _OPPONENT: evaluated.folder.name}
