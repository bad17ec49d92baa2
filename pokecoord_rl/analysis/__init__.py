"""Functions of episodes: statistics and metrics."""
