"""`pokecoord check`: whether a job can run here, before it waits in a queue or runs for days."""
