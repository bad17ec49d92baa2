# Shards the weights too. Sampling in process gathers them again, so a model too large for one device needs vLLM.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
num_processes: 2
same_network: true
deepspeed_config:
  zero_stage: 3
  zero3_init_flag: true  # no rank ever loads the whole model
  zero3_save_16bit_model: true
  deepspeed_multinode_launcher: standard  # srun starts the nodes, not ssh
