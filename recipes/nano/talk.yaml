# Learning to talk. The second seat is blind, so only its partner's message can tell it what to do.
# The team starts as its teacher plays: well, but with random advice, which it mostly takes.
model: nano
output_dir: runs/talk
lora: {r: 16, alpha: 32}
warm_start:
  teacher: bot:chatter
  battles: 400
  replies_per_call: 4
  all_weights: true
  learning_rate: 0.003
  rows_per_step: 4

mode: one-message
announce: true
sight: blind
style: {wording: compact, hints: tactics}
sampling: {max_tokens: 6}

credit: message
forks: {turns: 1, script: all-round, lucks: 1, answers: 2}
# Without the last penalty, a team can fall silent while its advice is still worthless, and never speak again.
reward: {win: 1, value_model: builtin, invalid_reply: -0.05, no_request_followed: -0.2}
num_generations: 4

max_steps: 48
draws_per_step: 2
steps_per_batch: 4
learning_rate: 2e-3
lr_scheduler_type: linear
epsilon: 0.5
epsilon_high: 1
batch_tokens: 1024
save_steps: 48
evaluation: {battles: 200, controls: [none, mute], temperature: 0.5, concurrency: 128}
