"""Runs the Showdown simulator in Node workers."""
