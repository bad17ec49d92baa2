"""Ratings and cross-play, from studies."""
