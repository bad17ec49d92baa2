"""Prints the flags with which study.sbatch serves a model."""

import sys

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.vllm.flags import study_flags

CONTEXT = 32_768

try:
    print(*study_flags(sys.argv[1], CONTEXT))
except PokecoordError as error:
    sys.exit(f"Error: {error}")
