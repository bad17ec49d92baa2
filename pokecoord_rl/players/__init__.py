"""Who fills a seat: bots, language models, a person, a user's function."""
