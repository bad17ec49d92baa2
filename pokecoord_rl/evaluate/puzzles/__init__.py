"""One-turn tests of coordination."""
