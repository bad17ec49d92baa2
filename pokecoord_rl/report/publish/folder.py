"""`pokecoord publish`, as a function."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import write_bytes, write_json, writing
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.players.card import Card, read_card
from pokecoord_rl.report.publish import files
from pokecoord_rl.report.publish.model_card import Layout, first_prompts, model_card, recipe_text
from pokecoord_rl.report.publish.origin import Origin, read_origin


def publish(
    checkpoint: Path, out: Path, merge: bool = False, hub: str | None = None, studies: Sequence[Path] = ()
) -> Origin:
    """`out` appears only once it is whole. `hub` is where the card says that it will be."""
    origin, out = read_origin(checkpoint, studies), out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PokecoordError(f"{out} already exists. Choose another --out.")
    seats = checkpoints.seats_of(str(origin.folder))
    for model in seats or [str(origin.folder)]:
        _require_weights(model)
    base, prompts = files.base_under(str(origin.folder)), first_prompts(origin.card)
    layout = Layout(hub or out.name, bool(hub), bool(seats), base, merge and bool(base))
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{out.name}.", dir=out.parent))
    try:
        with writing(out):
            (draft := scratch / "draft").mkdir()
            _write_models(origin, draft, layout, prompts[0].user)
            if origin.training:
                write_bytes(draft / "recipe.yaml", recipe_text(origin.training, layout).encode())
            write_bytes(draft / "README.md", model_card(origin, layout, prompts).encode())
            draft.replace(out)
    finally:
        shutil.rmtree(scratch)
    return origin


def _require_weights(model: str) -> None:
    if checkpoints.base_of(model) and not (Path(model) / checkpoints.ADAPTER_WEIGHTS).is_file():
        raise PokecoordError(f"{model} has no {checkpoints.ADAPTER_WEIGHTS}.")
    if Path(checkpoints.base_of(model) or model).is_dir():
        checkpoints.require_weights(model)


def _write_models(origin: Origin, out: Path, layout: Layout, probe: str) -> None:
    source = origin.folder
    homes = {source / seat: out / seat for seat in checkpoints.SEATS} if layout.per_seat else {source: out}
    base, named = layout.base, None
    if base and not layout.merged:
        named = base.hub_id or f"{'..' if layout.per_seat else '.'}/{files.BASE}"
        if base.folder:
            files.copy_model(base.folder, out / files.BASE)
    for model, home in homes.items():
        if base and layout.merged:
            from pokecoord_rl.report.publish.merging import merge  # only this needs torch

            merge(str(model), home, probe)
            files.forget_paths(home)
            files.copy_terms(base.folder or model, home)
        else:
            files.copy_model(model, home)
        if base and named:
            files.name_base(home, named, base.revision)
    for model, home in homes.items() if layout.per_seat else ():
        _write_card(home, read_card(str(model)) or origin.card, named)
    _write_card(out, origin.card, f"./{files.BASE}" if named and base and base.folder else named)


def _write_card(folder: Path, card: Card, base: str | None) -> None:
    write_json(folder / checkpoints.CARD, card.model_copy(update={"base": base}).model_dump())
