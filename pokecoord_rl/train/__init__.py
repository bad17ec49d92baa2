"""From training rows to a trained adapter: the trainer, a run around it, its checks, and the tiny model."""
