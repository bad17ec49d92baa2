"""What a seat knows: tracking, the dex, options and damage."""
