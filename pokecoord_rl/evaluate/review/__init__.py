"""Judges the decisions and the messages of recorded battles in forks."""
