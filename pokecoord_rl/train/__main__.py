"""`accelerate launch -m pokecoord_rl.train ...` is `pokecoord train ...` on every rank."""

import sys

from pokecoord_rl.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    main()
