# A board that needs no model and no key: pokecoord leaderboard --config recipes/leaderboard/bots.yaml
suite: quick-v1
sight: blind
players:
  - {player: "bot:talker", name: Adviser}
  - {player: "bot:max-power", name: Brute force}
