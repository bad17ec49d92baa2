"""`pokecoord setup`."""

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError

app = typer.Typer()

_STUDY_CONTEXT = 32_768
_OTHER_FORMATS = ["*.onnx", "*.onnx_data", "*.gguf", "*.h5", "*.msgpack", "*.pth", "runs/*"]


def _models_of(path: Path) -> Iterator[str]:
    """All that a training recipe or a study's recipe loads."""
    from pokecoord_rl.base.config import read_recipe, validate
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.train.nano.settings import NANO
    from pokecoord_rl.train.run.recipe import Recipe

    values = read_recipe(path)
    if "team" in values:
        specs = validate(Study, values).seating.players
    else:
        recipe = validate(Recipe, values)
        specs = [*recipe.game.seating.players, *recipe.stage_players]
        if recipe.model != NANO:
            yield recipe.model
    yield from (spec.removeprefix("hf:") for spec in specs if isinstance(spec, str) and spec.startswith("hf:"))


def _fetch(model: str) -> str:
    from huggingface_hub import snapshot_download

    from pokecoord_rl.inference import checkpoints

    base = checkpoints.base_of(model) or model
    if Path(base).is_dir():
        checkpoints.require(base)
        return base
    try:
        return snapshot_download(base, ignore_patterns=_OTHER_FORMATS)
    except Exception as error:  # the hub's client has no common base class for its errors
        raise PokecoordError(
            f"Could not download {base} ({type(error).__name__}). Check its name, the internet and the room in HF_HOME."
        ) from None


def _server_flags(model: str, study: Sequence[str], shares_cards: bool) -> list[str]:
    """`study` are flags of `pokecoord eval`. Only those that bear on the server are read."""
    from pokecoord_rl.base.config import read_recipe, validate
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.inference.vllm.flags import study_flags

    if not study:
        return study_flags(model, _STUDY_CONTEXT)
    places, parser = (
        ("team", "partner", "opponent"),
        ArgumentParser("pokecoord eval", add_help=False, allow_abbrev=False),
    )
    for key in ("config", "concurrency", *places):
        parser.add_argument(f"--{key}")
    given = {key: text for key, text in vars(parser.parse_known_args(study)[0]).items() if text is not None}
    keys = (read_recipe(Path(given["config"]), Study) if "config" in given else {}) | given
    # The players stay out of it, since one that is written vllm:MODEL has no address yet.
    at_once = {key: keys[key] for key in keys.keys() & {"concurrency"}}
    requests = validate(Study, {"team": "bot:random"} | at_once).concurrency
    players = dict.fromkeys(str(keys.get(place)).strip() for place in places if shares_cards)
    in_process = [player.removeprefix("hf:") for player in players if player.startswith("hf:")]
    return study_flags(model, _STUDY_CONTEXT, requests, in_process)


@app.command()
def setup(
    config: Annotated[list[Path] | None, Option(help="A recipe whose models to download. Repeatable.")] = None,
    model: Annotated[list[str] | None, Option(help="Another model, such as one to serve. Repeatable.")] = None,
    vllm_flags: Annotated[
        str | None, Option(metavar="MODEL", help="Only print the flags of `vllm serve` for a study of this model.")
    ] = None,
    shares_cards: Annotated[
        bool, Option("--shares-cards", help="For --vllm-flags: the study's hf: players load onto the server's cards.")
    ] = False,
    study: Annotated[list[str] | None, Argument(help="For --vllm-flags: after `--`, the study's own flags.")] = None,
) -> None:
    """Install the simulator and download models. Jobs then run on nodes without internet."""
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.sim.install import find_node, install

    if vllm_flags:
        if config or model:
            raise PokecoordError("--vllm-flags downloads nothing, so give --config and --model in a call of their own.")
        typer.echo(" ".join(_server_flags(vllm_flags, study or (), shares_cards)))
        return
    if study or shares_cards:
        raise PokecoordError(
            f"{study[0] if study else '--shares-cards'} needs --vllm-flags. A recipe follows --config."
        )
    models = dict.fromkeys([*(name for path in config or () for name in _models_of(path)), *(model or ())])
    typer.echo(f"Node is {find_node()}")
    with working("installing Showdown"):
        showdown = install()
    typer.echo(f"Showdown is in {showdown}")
    for name in models:
        with working(f"fetching {name}"):
            folder = _fetch(name)
        typer.echo(f"{name} is in {folder}")
