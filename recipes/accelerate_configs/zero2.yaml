# Shards the adapter's gradients and optimiser state. Each device holds the whole model.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
num_processes: 2
same_network: true
deepspeed_config:
  zero_stage: 2
  deepspeed_multinode_launcher: standard  # srun starts the nodes, not ssh
