"""A training run: its recipe, its folder, the warm start, and the evaluation of its checkpoints."""
