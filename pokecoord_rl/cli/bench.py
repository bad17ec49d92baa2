"""`pokecoord bench`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pokecoord_rl.base.errors import PokecoordError, nearest

app = typer.Typer()
GROUPS = ("tokens", "sampler", "trainer", "battles", "forks", "collector")
PEERS = ("trl", "vllm")
"""They load a recipe's model, so they run only when they are named."""
_RECORDED_BATTLES = 96


@app.command()
def bench(
    only: Annotated[list[str] | None, Option(help=f"Repeatable: {', '.join(GROUPS + PEERS)}.")] = None,
    repeats: Annotated[int, Option(min=1)] = 3,
    battles: Annotated[int, Option(min=4, help="Bot battles in a repeat.")] = 1000,
    shape: Annotated[str, Option(help="tiny, qwen3.5-2b, qwen3.5-9b, qwen3.8-27b, or a model to copy.")] = "tiny",
    calls: Annotated[int | None, Option(min=1, help="Time the sampler on only a battle's first calls.")] = None,
    records: Annotated[
        Path | None, Option(help="A battles.jsonl with token ids. If it does not exist, it is recorded there.")
    ] = None,
    tokenizer: Annotated[
        str, Option(help="For recording, and for the collector.")
    ] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    config: Annotated[Path, Option(help="The recipe for trl and vllm.")] = Path("recipes/smollm2-135m/grpo.yaml"),
) -> None:
    """Time each fast path against its baseline."""
    import tempfile

    from pokecoord_rl.base.progress import working
    from pokecoord_rl.bench import simulator_rows
    from pokecoord_rl.bench.timing import Line
    from pokecoord_rl.report.tables import print_rows
    from pokecoord_rl.rollout.records import read_records

    chosen = only or GROUPS
    lines: list[Line] = []
    if unknown := set(chosen) - {*GROUPS, *PEERS}:
        raise PokecoordError(f"Unknown benchmark {min(unknown)!r}. {nearest(min(unknown), GROUPS + PEERS)}")
    with working(f"timing {', '.join(chosen)}"):
        if {"tokens", "sampler", "trainer"} & set(chosen):
            from pokecoord_rl.bench import model_rows, shapes, workload
            from pokecoord_rl.inference.checkpoints import require

            if shape not in shapes.SHAPES:
                require(shape)
            with tempfile.TemporaryDirectory() as scratch:
                path = records or Path(scratch) / "battles.jsonl"
                if not path.exists():
                    require(tokenizer)
                    workload.record_battles(path, tokenizer, _RECORDED_BATTLES)
                recorded = list(read_records(path))
            lines += model_rows.prompt_tokens(recorded) if "tokens" in chosen else ()
            lines += model_rows.sampler(recorded, shape, repeats, calls) if "sampler" in chosen else ()
            lines += model_rows.trainer(recorded, shape, repeats) if "trainer" in chosen else ()
        if "collector" in chosen:
            from pokecoord_rl.bench import collector_rows
            from pokecoord_rl.inference.checkpoints import require

            require(tokenizer)
            lines += collector_rows.collector(tokenizer, repeats)
        if set(PEERS) & set(chosen):
            from pokecoord_rl.bench import peers
            from pokecoord_rl.train.run.recipe import load_recipe

            lines += peers.trl(load_recipe(config), repeats) if "trl" in chosen else ()
            lines += peers.vllm(load_recipe(config), repeats) if "vllm" in chosen else ()
        lines += simulator_rows.battles(battles - battles % 2, repeats) if "battles" in chosen else ()
        lines += simulator_rows.forks(battles, repeats) if "forks" in chosen else ()
    print_rows(lines)
