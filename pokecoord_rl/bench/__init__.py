"""`pokecoord bench`: each fast path against its baseline, in the same run."""
