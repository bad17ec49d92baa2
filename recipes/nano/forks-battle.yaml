# The baseline for forks-turn.yaml: credit for whole battles, from the demo's warm start. Run `make demo` first.
model: runs/demo/warm-start
output_dir: runs/forks-battle

mode: one-message
style: {wording: compact, hints: damage}
sampling: {max_tokens: 6}

credit: battle
reward: {win: 1, hp_margin: 1, invalid_reply: -0.02}
num_generations: 6

max_steps: 80
draws_per_step: 2
learning_rate: 5e-4  # at 2e-3 this noisier gradient ruins the form of replies
batch_tokens: 1024
save_steps: 80
evaluation: {battles: 0}
