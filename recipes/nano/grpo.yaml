# The demo: a tiny model learns the form of replies from random play, then learns to play by GRPO.
model: nano
output_dir: runs/demo
lora: {r: 16, alpha: 32}
warm_start:
  teacher: bot:babbler
  battles: 400
  replies_per_call: 8
  all_weights: true
  learning_rate: 0.003
  rows_per_step: 4

mode: one-message
style: {wording: compact, hints: damage}
sampling: {max_tokens: 6}

credit: turn
forks: {turns: 1, script: all-round, lucks: 2}
reward: {win: 1, value_model: builtin, invalid_reply: -0.05}
num_generations: 6

max_steps: 150
draws_per_step: 2
steps_per_batch: 5
learning_rate: 2e-3
batch_tokens: 1024
save_steps: 75
evaluation: {battles: 200, opponents: ["bot:max-damage", "bot:random"], temperature: 0.5, concurrency: 128}
