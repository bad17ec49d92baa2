"""What changes when a W&B sweep's agent has started this process. The agent says so in the environment."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pokecoord_rl.base.config import Settings, read_recipe, section_keys


class Trial(NamedTuple):
    """The W&B run that the sweep has made for the trial, and waits on."""

    run_id: str
    project: str | None
    entity: str | None


def sweep_trial() -> Trial | None:
    if not (os.environ.get("WANDB_SWEEP_ID") and (run_id := os.environ.get("WANDB_RUN_ID"))):
        return None
    return Trial(run_id, os.environ.get("WANDB_PROJECT"), os.environ.get("WANDB_ENTITY"))


def trial_overrides(recipe: Path, overrides: Mapping[str, Any], kind: type[Settings]) -> dict[str, Any]:
    """A trial reports to the sweep, and has a folder of its own inside `output_dir`. Outside a sweep nothing changes.

    The sweep's file cannot name that folder: the agent fills in `${envvar:WANDB_RUN_ID}` once, before its first trial.
    """
    if not (trial := sweep_trial()):
        return dict(overrides)
    swept = {"report_to": "wandb", **dict(_dotted(overrides, section_keys(kind)))}
    if isinstance(home := (read_recipe(recipe, kind) | swept).get("output_dir"), str):
        swept["output_dir"] = home if Path(home).name == trial.run_id else str(Path(home, trial.run_id))
    return swept


def _dotted(values: Mapping[str, Any], sections: set[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The agent spells null as Python does, and gives nested parameters as one value, which is no whole section."""
    for key, value in values.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" in sections:
            yield from _dotted(value, sections, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", None if value == "None" else value
