"""Checks a recipe and its overrides, and prints what train.sbatch needs of it, one fact a line."""

import sys
from pathlib import Path

from pokecoord_rl.base.config import parse_overrides
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Recipe, load_recipe

try:
    recipe = load_recipe(Path(sys.argv[1]), parse_overrides(sys.argv[2:], Recipe))
    folder = RunFolder(recipe.output_dir)
    folder.check(folder.continued(recipe))
    flags = [] if recipe.model == NANO else recipe.vllm_flags()
except PokecoordError as error:
    sys.exit(f"Error: {error}")
print(folder.stop_file)
print(folder.checkpoint(recipe.max_steps) / checkpoints.CARD)
print(checkpoints.base_of(recipe.model) or recipe.model)
print("yes" * recipe.vllm.starts_own)
print(*flags)
print("end")  # or the shell would drop empty lines above
