# One node of two 40 GB GPUs: one trains, and vLLM samples on the other.
# It has not run on a GPU, and its rates are starting points. Try it with `pokecoord check` first.
model: Qwen/Qwen3.5-9B
output_dir: runs/qwen3.5-9b
bf16: true
gradient_checkpointing: true
lora:
  r: 16
  alpha: 32
  target_modules:
    [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj,
     in_proj_qkv, in_proj_z, in_proj_b, in_proj_a, out_proj]  # the second line is linear attention

mode: free-chat
sampling: {thinking: false, max_tokens: 256}
opponents: {"bot:max-damage": 0.6, "bot:max-power": 0.2, self: 0.2}

credit: turn  # use `message` with `sight: blind`
forks: {turns: 1, script: all-round, lucks: 4}
reward: {win: 1, value_model: builtin, invalid_reply: -0.05}
num_generations: 6

max_steps: 400
draws_per_step: 12  # times steps_per_batch and num_generations: 144 replies under way at once
steps_per_batch: 2
learning_rate: 2e-5
beta: 0.002
batch_tokens: 8192
vllm: {start: true, max_staleness: 3}

save_steps: 20
evaluation: {battles: 400, concurrency: 128}
report_to: wandb
