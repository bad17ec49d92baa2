"""Plays a team against an opponent, every arm on the same draws."""
