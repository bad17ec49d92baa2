"""Samples from a model in this process."""
