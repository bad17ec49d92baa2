"""A paper's figure: the charts of finished runs, side by side in one file."""

from collections.abc import Sequence
from pathlib import Path

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.base.files import write_bytes
from pokecoord_rl.evaluate.validity import NO_RESULT, random_moves
from pokecoord_rl.report.charts import seeds
from pokecoord_rl.report.charts.chart import Chart
from pokecoord_rl.report.charts.drawing import FORMATS, as_file
from pokecoord_rl.report.charts.studies import wins_against_messages, wins_against_tokens, wins_by_arm
from pokecoord_rl.report.runs import evaluations_in, named_studies, seed_groups

KINDS = {
    "wins": "a study",
    "tokens": "a study with token counts",
    "learning": "evaluated checkpoints",
    "reward": "logged steps",
    "talk": "checkpoints evaluated with evaluation.controls",
    "talk-value": "steps with a talk_value",
}
"""Each with what it needs."""


def plot(folders: Sequence[Path], out: Path, kinds: Sequence[str] = ()) -> None:
    """A panel for each kind. Without `kinds`, for all that the runs can fill."""
    if (format := out.suffix.lower()[1:]) not in FORMATS:
        raise PokecoordError(f"--out must end in .pdf, .svg or .png, and {out.name} does not.")
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise PokecoordError(f"Unknown --kind {unknown[0]!r}. {nearest(unknown[0], KINDS)}")
    available = _charts(folders)
    for kind in kinds or ([] if available else ["learning"]):
        if kind not in available:
            _require_valid(folders)
            raise PokecoordError(f"The {kind} figure needs {KINDS[kind]}, and these runs have none.")
    drawn = as_file([available[kind] for kind in kinds or available], format)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(out, drawn)


def _require_valid(folders: Sequence[Path]) -> None:
    results = [result for own in named_studies(evaluations_in(folders)).values() for result in own]
    if results and not any(result["valid"] for result in results):
        raise PokecoordError(f"There is {NO_RESULT} to draw: {random_moves(*results)}.")


def _charts(folders: Sequence[Path]) -> dict[str, Chart]:
    studies, groups = named_studies(evaluations_in(folders)), seed_groups(folders)
    charts = {
        "wins": wins_by_arm(studies),
        "tokens": wins_against_tokens(studies) or wins_against_messages(studies),
        "learning": seeds.learning(groups),
        "reward": seeds.reward(groups),
        "talk": seeds.talk(groups),
        "talk-value": seeds.talk_value(groups),
    }
    return {kind: own[0] for kind, own in charts.items() if own}
