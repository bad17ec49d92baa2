"""Runs rows that branch through a model."""
