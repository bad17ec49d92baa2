"""From rows to a gradient, on TRL. It knows no Pokémon."""
