"""A training run in Weights & Biases: the copy of its folder, and the dashboard."""
