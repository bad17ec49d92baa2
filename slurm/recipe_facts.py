"""Checks a recipe and its overrides, and prints what train.sbatch needs of it, one fact a line."""

import sys
from pathlib import Path

from pokecoord_rl.config import parse_overrides
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.files import read_json
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.pipeline.folder import RunFolder
from pokecoord_rl.pipeline.recipe import Recipe, load_recipe

VLLM_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)

try:
    recipe = load_recipe(Path(sys.argv[1]), parse_overrides(sys.argv[2:], Recipe))
    folder = RunFolder(recipe.output_dir)
    folder.check(folder.continued(recipe))
except PokecoordError as error:
    sys.exit(f"Error: {error}")
base = checkpoints.base_of(recipe.model)
rank = read_json(Path(recipe.model) / "adapter_config.json")["r"] if base else recipe.lora.r
print(folder.stop_file)
print(folder.checkpoint(recipe.max_steps) / checkpoints.CARD)
print(base or recipe.model)
print(next((allowed for allowed in VLLM_RANKS if allowed >= rank), rank))
