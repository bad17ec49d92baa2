from pokecoord_rl.cli import main

main()
