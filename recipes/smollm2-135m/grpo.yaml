# A pretrained model that trains on a CPU. It shows the whole path on real weights; it is too short to learn much.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/smollm2-135m
lora: {r: 16, alpha: 32}
warm_start: {teacher: "bot:babbler", battles: 6, replies_per_call: 2, rows_per_step: 2, learning_rate: 1e-3}

mode: free-chat
style: {wording: compact, hints: damage}
sampling: {max_tokens: 16}

credit: turn
forks: {turns: 2, lucks: 2}
reward: {win: 0, hp_margin: 1, invalid_reply: -0.05}
num_generations: 2

max_steps: 3
draws_per_step: 1
learning_rate: 1e-4
batch_tokens: 1024
save_steps: 3
evaluation: {battles: 2}
