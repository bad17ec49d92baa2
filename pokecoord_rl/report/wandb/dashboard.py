"""The W&B workspace that plots what the mirror logs."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from pokecoord_rl.evaluate.metrics import METRICS
from pokecoord_rl.evaluate.own_metrics import metric_name
from pokecoord_rl.evaluate.study.compare import CONTROLLED
from pokecoord_rl.report.wandb.mirror import BOUNDS, EVAL_STEP, SAMPLES, STEP, eval_key, place_of
from pokecoord_rl.rl.figures import OWN
from pokecoord_rl.rl.settings import SELF
from pokecoord_rl.train.run.folder import RunFolder, short_name

_TRAINING = {
    "Training battles": ["reward", "lead_on_script", "win_rate", "hp_margin", "invalid_reply_rate", "equal_groups"],
    "Talk": ["talk_value", "talk_rate"],
    "Collaboration": [f"collab/{name}" for name in METRICS],
    "Optimisation": ["entropy", "kl", "sampler_gap", "staleness", "clip_ratio/region_mean", "grad_norm", "loss"],
}
_PHASES = ["time/play", "time/train", "time/evaluate"]


def _plot(title: str, x: str, keys: Sequence[str], **options: Any) -> Any:
    return panels.LinePlot(title=title, x=x, y=list(keys), **options)


def _checkpoint_panels(matchup: str, controls: Sequence[str], own: Sequence[str]) -> list[Any]:
    figures = {"win_rate": "Win rate"}
    for control in controls:
        figures[f"{control}/win_rate"] = f"Win rate {CONTROLLED[control]}"
        figures[f"{control}/worth"] = f"Win rate heard less {CONTROLLED[control]}"
    figures |= {"hp_margin": "HP margin"} | {key: key for key in own}
    plots = [
        _plot(
            f"{title}, with its 95% interval",
            EVAL_STEP,
            [eval_key(matchup, name + bound) for bound in BOUNDS],
            smoothing_type="none",
        )
        for name, title in figures.items()
    ]
    shares = [eval_key(matchup, name) for name in ("valid", "fallback_share", "opponent_fallback_share")]
    return [
        plots[0],
        _plot("Is the win rate valid? The shares of random moves", EVAL_STEP, shares, smoothing_type="none"),
        *plots[1:],
        panels.WeavePanelSummaryTable(table_name=eval_key(matchup, "conversations")),
        panels.MediaBrowser(title="A battle", media_keys=[eval_key(matchup, "battle")], num_columns=1),
    ]


def dashboard(folder: RunFolder, entity: str) -> Any:
    """Made without a network. Its `save` sends it."""
    recipe = folder.recipe()
    own = [OWN + metric_name(metric) for metric in recipe.metrics]
    sections = {}
    for partner, opponent in product(recipe.evaluation.partners, recipe.evaluation.opponents):
        beside, controls = (
            ("", recipe.evaluation.controls[1:]) if partner == SELF else (f"beside {short_name(partner)} ", [])
        )
        shown = _checkpoint_panels(folder.evaluation(0, opponent, partner).name, controls, own)
        sections[f"Checkpoints {beside}against {short_name(opponent)}"] = shown
    sections |= {name: [_plot(key, STEP, [key]) for key in keys] for name, keys in _TRAINING.items()}
    sections["Training battles"] += [_plot(key, STEP, [key]) for key in own]
    sections["What was rewarded"] = [panels.WeavePanelSummaryTable(table_name=SAMPLES)]
    sections["Cost"] = [_plot("Seconds per phase", STEP, _PHASES), _plot("Tokens so far", STEP, ["call_tokens"])]
    return workspaces.Workspace(
        entity=entity,
        project=place_of(folder)["project"],
        name="pokecoord",
        sections=[workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
    )
