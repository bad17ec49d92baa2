"""Rewards, credit, training rows and the TRL trainer."""
