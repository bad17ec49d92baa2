"""Plays many battles at once and records them."""
