"""nano, the tiny model of the demo, with its teacher and its optimiser."""
