# Credit for turns, with under a third of the tokens of forks-battle.yaml. Run `make demo` first.
model: runs/demo/warm-start
output_dir: runs/forks-turn

mode: one-message
style: {wording: compact, hints: damage}
sampling: {max_tokens: 6}

credit: turn
forks: {turns: 1, script: all-round, lucks: 2}
reward: {win: 1, value_model: builtin, invalid_reply: -0.01}
num_generations: 6

max_steps: 50
draws_per_step: 1
learning_rate: 1e-3
batch_tokens: 1024
save_steps: 50
evaluation: {battles: 0}
