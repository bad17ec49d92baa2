# The demo: a tiny model learns the form of replies from random play, then learns to play by GRPO.
model: nano
output_dir: runs/demo
nano: {layers: 2, width: 64}
lora: {r: 16, alpha: 32}
warm_start: {teacher: "bot:babbler", battles: 1000, epochs: 2, learning_rate: 0.01, all_weights: true}

mode: one-message
style: {wording: compact, hints: damage}
sampling: {max_tokens: 8}

credit: turn
forks: {turns: 2, lucks: 1}
reward: {win: 0, hp_margin: 1, invalid_reply: -0.05}
num_generations: 6

max_steps: 200
draws_per_step: 3
steps_per_batch: 5
learning_rate: 1e-3
save_steps: 100
evaluation: {battles: 200, opponents: ["bot:max-damage", "bot:random"], concurrency: 128}
