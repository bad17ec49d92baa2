"""Fits the value model, and judges the scores of forks by play."""
