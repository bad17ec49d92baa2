# Published weights learn to talk, on two CPU cores. The second seat is blind, so it needs its partner's advice.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/smollm2-135m
bf16: auto
lora:
  r: 12
  alpha: 32
  last_layers: 20
  target_modules: [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj]
# The teacher plays and advises at random. It shows only how to make a request and how to obey one.
warm_start:
  teacher: bot:apprentice
  battles: 16
  replies_per_call: 8
  requests_per_message: 6
  rows_per_step: 1
  learning_rate: 1e-3

mode: one-message
announce: false
sight: blind
talk: {opener: first}
style: {wording: facts, hints: damage}
sampling: {temperature: 0.7, max_tokens: 20, constrained: true}
starts: {script: all-round, candidates: 6, share: 1}

credit: call
forks: {turns: 1, script: all-round, lucks: 3}
# The value model expects a kept Tera to be used well later, so a team that it judges never learns to use one.
reward: {win: 0, value_model: null, hp_margin: 4, no_request_followed: -0.2}
num_generations: 12
scale_rewards: true

max_steps: 64
draws_per_step: 3
steps_per_batch: 4
learning_rate: 5e-4
lr_scheduler_type: linear
epsilon: 0.5
epsilon_high: 1
batch_tokens: 640
save_steps: 64
evaluation: {battles: 40, seed: 1230, controls: [none, mute], concurrency: 32}  # more would crowd out the cache
