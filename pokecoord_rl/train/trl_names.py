"""What to tell a user who writes a key as TRL, peft or open-r1 spell it."""

_RENAMED = {
    "model_name_or_path": "model",
    "lora_r": "lora.r",
    "lora_alpha": "lora.alpha",
    "lora.lora_alpha": "lora.alpha",
    "lora_target_modules": "lora.target_modules",
    "target_modules": "lora.target_modules",
    "peft_config": "lora",
    "temperature": "sampling.temperature",
    "max_completion_length": "sampling.max_tokens",
    "max_new_tokens": "sampling.max_tokens",
    "chat_template_kwargs": "sampling.thinking",
    "max_prompt_length": "style.prompt_budget",
    "per_device_train_batch_size": "batch_tokens",
    "gradient_accumulation_steps": "draws_per_step",
    "generation_batch_size": "draws_per_step",
    "steps_per_generation": "steps_per_batch",
    "num_train_epochs": "max_steps",
    "warmup_ratio": "warmup_steps",
    "eval_steps": "save_steps",
    "activation_checkpointing": "gradient_checkpointing",
    "dtype": "bf16",
    "torch_dtype": "bf16",
    "reward_funcs": "reward.function",
    "reward_weights": "reward",
    "system_prompt": "system",
    "use_vllm": "vllm.servers",
    "vllm_mode": "vllm.servers",
    "vllm_server_base_url": "vllm.servers",
    "vllm_server_host": "vllm.servers",
    "vllm_server_port": "vllm.servers",
    "project": "wandb_project",
}
_WHOLE_DISTRIBUTION = "Training samples the whole distribution"
_FIXED = {
    "use_peft": "LoRA is always used",
    "lora_dropout": "Adapters have no dropout, so that sampler and trainer agree",
    "lora.dropout": "Adapters have no dropout, so that sampler and trainer agree",
    "loss_type": "The loss is always TRL's dapo",
    "num_iterations": "Each sample is trained on once",
    "logging_steps": "Every step is logged",
    "resume_from_checkpoint": "The same command resumes",
    "dataset_name": "Battles take the place of a dataset",
    **dict.fromkeys(("top_p", "top_k", "min_p", "repetition_penalty"), _WHOLE_DISTRIBUTION),
}
TRL_NAMES = {name: f"Here the key for that is {ours!r}." for name, ours in _RENAMED.items()}
TRL_NAMES |= {name: f"{reason}, so leave it out." for name, reason in _FIXED.items()}
