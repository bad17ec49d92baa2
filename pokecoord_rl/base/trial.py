"""What changes when a W&B sweep's agent has started this process. The agent says so in the environment."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pokecoord_rl.base.config import Settings, section_keys


class Trial(NamedTuple):
    """The W&B run that the sweep has made for the trial, and waits on."""

    run_id: str
    project: str | None
    entity: str | None


def sweep_trial() -> Trial | None:
    if not (os.environ.get("WANDB_SWEEP_ID") and (run_id := os.environ.get("WANDB_RUN_ID"))):
        return None
    return Trial(run_id, os.environ.get("WANDB_PROJECT"), os.environ.get("WANDB_ENTITY"))


def as_swept(overrides: Mapping[str, Any], kind: type[Settings]) -> dict[str, Any]:
    """The agent spells null as Python does, and gives nested parameters as one value, which is no whole section."""
    return dict(_dotted(overrides, section_keys(kind)) if sweep_trial() else overrides)


def _dotted(values: Mapping[str, Any], sections: set[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and f"{prefix}{key}" in sections:
            yield from _dotted(value, sections, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", None if value == "None" else value


def trial_keys(output_dir: object) -> dict[str, str]:
    """A trial has a folder of its own, and reports to the sweep.

    The sweep's file cannot name that folder: the agent fills in `${envvar:WANDB_RUN_ID}` once, before its first trial.
    """
    if not (trial := sweep_trial()) or not isinstance(output_dir, str | int | float):
        return {}
    folder = Path(str(output_dir))
    return {"output_dir": str(folder if folder.name == trial.run_id else folder / trial.run_id), "report_to": "wandb"}
