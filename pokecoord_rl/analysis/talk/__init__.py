"""What a team's messages mean, and whether its choices went by them."""
