# A whole copy of the model on each device. Without GPUs the ranks run on CPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
same_network: true
