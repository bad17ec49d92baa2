"""Seeded studies, statistics, collaboration metrics, ratings and puzzles."""
