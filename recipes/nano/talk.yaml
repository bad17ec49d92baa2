# Learning to collaborate. The second seat is blind, so only its partner's message can tell it what would hit hard.
model: nano
output_dir: runs/talk
lora: {r: 16, alpha: 32}
warm_start:
  teacher: bot:babbler
  battles: 500
  replies_per_call: 8
  all_weights: true
  learning_rate: 0.003
  rows_per_step: 4

mode: one-message
sight: blind
style: {wording: compact, hints: damage}
sampling: {max_tokens: 6}

credit: message
forks: {turns: 1, script: all-round, lucks: 1, answers: 3}
reward: {win: 1, value_model: builtin, invalid_reply: -0.03}
num_generations: 4

max_steps: 150
draws_per_step: 2
steps_per_batch: 5
learning_rate: 1e-3
batch_tokens: 1536
save_steps: 50
evaluation: {battles: 0}  # evaluate it with `--control none --control mute`
