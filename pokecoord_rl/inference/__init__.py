"""Messages in, reply out: in process, or from a server. It knows no Pokémon."""
