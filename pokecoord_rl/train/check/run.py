"""Checks a recipe of either kind."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pokecoord_rl.base.config import parse_overrides, read_recipe, validate, with_overrides
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.gpus import kept_for_training
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.train.check import study, training
from pokecoord_rl.train.check.findings import Finding
from pokecoord_rl.train.run.folder import open_run
from pokecoord_rl.train.run.recipe import RecipeKeys


def check_recipe(path: Path, flags: Sequence[str] = ()) -> Iterator[Finding]:
    """`flags` are `--KEY VALUE` overrides."""
    if "team" in read_recipe(path) | parse_overrides(flags):
        settings = validate(Study, with_overrides(read_recipe(path, Study), parse_overrides(flags, Study)))
        yield from _in_order(study.quick_checks(settings), study.trial(settings))
        return
    recipe = open_run(path, parse_overrides(flags, RecipeKeys)).recipe
    with kept_for_training() as cards:
        yield from _in_order(training.quick_checks(recipe), training.trial(recipe, cards))


def _in_order(quick: Iterable[Finding], trial: Iterable[Finding]) -> Iterator[Finding]:
    """All of the quick checks are reported, and no model loads unless they pass."""
    verdicts = set()
    for finding in quick:
        verdicts.add(finding.verdict)
        yield finding
    try:
        yield from () if "failed" in verdicts else trial
    except PokecoordError as error:
        yield Finding("Trial", str(error), "failed")
