"""Reads plans and requests in English messages, by rules."""
