"""Bots that show a small model the form of replies in a warm start."""
