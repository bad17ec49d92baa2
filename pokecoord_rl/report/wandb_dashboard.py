"""The W&B workspace that plots what the mirror logs."""

from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from pokecoord_rl.analysis.metrics import METRICS
from pokecoord_rl.analysis.own_metrics import metric_name
from pokecoord_rl.pipeline.folder import RunFolder
from pokecoord_rl.report.wandb_mirror import EVAL_STEP, SAMPLES, STEP, eval_key
from pokecoord_rl.rl.figures import OWN

_TRAINING = {
    "Training battles": ["reward", "lead_on_script", "win_rate", "hp_margin", "invalid_reply_rate", "equal_groups"],
    "Collaboration": [f"collab/{name}" for name in METRICS],
    "Optimisation": ["entropy", "kl", "sampler_gap", "staleness", "clip_ratio/region_mean", "grad_norm", "loss"],
}
_PHASES = ["time/play", "time/train", "time/evaluate"]


def _plot(title: str, x: str, keys: Sequence[str], **options: Any) -> Any:
    return panels.LinePlot(title=title, x=x, y=list(keys), **options)


def _checkpoint_panels(opponent: str, own: Sequence[str]) -> list[Any]:
    plots = [
        _plot(
            f"{title}, with its 95% interval",
            EVAL_STEP,
            [eval_key(opponent, name + bound) for bound in ("", "_low", "_high")],
            smoothing_type="none",
        )
        for title, name in (("Win rate", "win_rate"), ("HP margin", "hp_margin"), *((key, key) for key in own))
    ]
    return [
        *plots,
        panels.WeavePanelSummaryTable(table_name=eval_key(opponent, "conversations")),
        panels.MediaBrowser(title="A battle", media_keys=[eval_key(opponent, "battle")], num_columns=1),
    ]


def dashboard(folder: RunFolder, entity: str) -> Any:
    """Made without a network. Its `save` sends it."""
    recipe = folder.recipe()
    opponents = [folder.evaluation(0, spec).name for spec in recipe.evaluation.opponents]
    own = [OWN + metric_name(metric) for metric in recipe.metrics]
    sections = {f"Checkpoints against {opponent}": _checkpoint_panels(opponent, own) for opponent in opponents}
    sections |= {name: [_plot(key, STEP, [key]) for key in keys] for name, keys in _TRAINING.items()}
    sections["Training battles"] += [_plot(key, STEP, [key]) for key in own]
    sections["What was rewarded"] = [panels.WeavePanelSummaryTable(table_name=SAMPLES)]
    sections["Cost"] = [_plot("Seconds per phase", STEP, _PHASES), _plot("Tokens so far", STEP, ["call_tokens"])]
    return workspaces.Workspace(
        entity=entity,
        project=recipe.wandb_project,
        name="pokecoord",
        sections=[workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
    )
