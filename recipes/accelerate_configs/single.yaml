# One device. Precision and clipping come from the recipe, here as in the other configs.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_processes: 1
