"""Reads a finished run's messages with a judge, and checks what they state against the simulator."""
