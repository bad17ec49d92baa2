"""Errors, files, typed settings, seeds and users' functions. It knows no Pokémon and no model."""
