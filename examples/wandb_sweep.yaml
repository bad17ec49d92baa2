# wandb sweep examples/wandb_sweep.yaml
project: pokecoord-rl
method: grid
metric: {name: eval/max-damage/win_rate, goal: maximize}
parameters:
  learning_rate: {values: [0.001, 0.002]}
  seed: {values: [0, 1, 2]}
command: [pokecoord, train, --config, recipes/nano/talk.yaml, --output_dir, runs/rates, "${args}"]
