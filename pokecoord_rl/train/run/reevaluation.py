"""Plays a run's checkpoints on its fixed draws."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.folder import SUMMARY, read_summary
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.seating import SELF
from pokecoord_rl.players.seats import Seat, Seats
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Evaluation
from pokecoord_rl.types.rules import Talk

_POLL_SECONDS = 5


def as_player(folder: RunFolder, step: int) -> str:
    return f"hf:{folder.checkpoint(step).resolve()}"


def _team_keys(checkpoint: str, partner: str, game: GameSettings) -> dict[str, Any]:
    if partner == SELF or game.strangers_place == "second":
        return {"team": checkpoint, "partner": None if partner == SELF else partner, "talk": game.talk}
    # A study takes whatever it is not told from the card of its first seat.
    return {"team": partner, "partner": checkpoint, "sight": game.sight, "talk": Talk(**dict(game.talk))}


def checkpoint_studies(folder: RunFolder, game: GameSettings, settings: Evaluation, step: int) -> dict[Path, Study]:
    return {
        folder.evaluation(step, opponent, partner): Study(
            **_team_keys(as_player(folder, step), partner, game),
            opponent=opponent,
            modes=[game.mode],
            controls=settings.controls if partner == SELF else ["none"],
            announce=game.announce,
            metrics=game.metrics,
            # The checkpoint remembers its own seats' settings.
            seats=Seats(opponent=Seat() if opponent.startswith("bot:") else game.seats.opponent),
            teams=folder.evaluation_teams(game.teams),
            battles=settings.battles,
            seed=settings.seed,
            prompt_version=game.style.prompt_version,
            sampling={} if settings.temperature is None else {"temperature": settings.temperature},
            concurrency=settings.concurrency,
        )
        for partner in settings.partners
        for opponent in (settings.opponents if settings.battles else ())
    }


def unfinished(studies: Mapping[Path, Study]) -> list[Path]:
    return [out for out in studies if not (out / SUMMARY).exists()]


def measure_again(folder: RunFolder, game: GameSettings, settings: Evaluation) -> None:
    """Brings the finished evaluations up to date with metrics that have been mended. No battle is played."""
    for step in folder.steps() if game.metrics else ():
        for out, study in checkpoint_studies(folder, game, settings, step).items():
            if (out / SUMMARY).exists() and read_summary(out)["settings"].get("metrics") != study.code_identity()[
                "metrics"
            ]:
                run_study(study, out, progress=False, held_out=folder.held_out)


def evaluate_checkpoints(folder: RunFolder, watch: bool, steps: Sequence[int] = ()) -> None:
    """From disk: those of `steps`, or all. With `watch`, goes on with new checkpoints until the run's last."""
    while watch and not folder.steps():
        time.sleep(_POLL_SECONDS)
    measure_again(folder, (recipe := folder.recipe()).game, recipe.evaluation)
    while True:
        finished, recipe = folder.finished, folder.recipe()
        folder.require_intact()
        saved = folder.steps()
        if (finished or not watch) and (missing := set(steps) - set(saved)):
            listed = ", ".join(map(str, saved)) or "none"
            raise PokecoordError(f"{folder.path} has no checkpoint-{min(missing)}. Its steps are: {listed}.")
        # The last and the first give the result, and the others only the curve between them.
        for step in dict.fromkeys([*saved[-1:], *saved]):
            if steps and step not in steps:
                continue
            studies = checkpoint_studies(folder, recipe.game, recipe.evaluation, step)
            for out in unfinished(studies):
                run_study(studies[out], out, held_out=folder.held_out)
        if finished or not watch:
            return
        time.sleep(_POLL_SECONDS)
