# The demo's training, five times over and with a falling rate. Run `make demo` first.
model: runs/demo/warm-start
output_dir: runs/long

mode: one-message
style: {wording: compact, hints: damage}
sampling: {max_tokens: 6}

credit: turn
forks: {turns: 2, lucks: 2}
reward: {win: 0, hp_margin: 1, invalid_reply: -0.05}
num_generations: 6
scale_rewards: true

max_steps: 500
draws_per_step: 3
steps_per_batch: 5
learning_rate: 2e-3
lr_scheduler_type: linear
batch_tokens: 1024
save_steps: 100
evaluation: {battles: 0}  # docs/training.md has the command
