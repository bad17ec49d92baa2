#!/bin/bash
# slurm/install.sh, on the login node, installs pokecoord-rl and vLLM in $POKECOORD_STORE.
# Both are built for CUDA 13, so the GPU nodes need NVIDIA's driver 580 or newer.
set -euo pipefail
store=${POKECOORD_STORE:?Run \`source slurm/site.env\` first.}

python3 -m venv "$store/venv"
pip=("$store/venv/bin/pip" install --constraint requirements.lock)
# Without this, DeepSpeed's installer looks for a GPU, which a login node lacks.
DS_ACCELERATOR=cpu "${pip[@]}" --editable '.[cluster]' flash-linear-attention 'triton>=3.7.1' wheel
# It compiles against the torch above, with nvcc. A job is slower without it, and says so.
"${pip[@]}" --no-build-isolation causal-conv1d ||
    echo "Warning: causal-conv1d did not build. Load a CUDA 13 module and run this again." >&2

# vLLM needs another torch and an older transformers, so it has an environment of its own.
python3 -m venv "$store/vllm"
"$store/vllm/bin/pip" install vllm==0.35.0
# It would otherwise fetch or compile these as it starts. Unless told a device, its command line needs a GPU.
VLLM_TARGET_DEVICE=cpu FLASHINFER_WORKSPACE_BASE=${FLASHINFER_WORKSPACE_BASE:-${XDG_CACHE_HOME:-$HOME}} \
    "$store/vllm/bin/vllm" download-kernels ||
    echo "Warning: vLLM's kernels did not download. Without them a job may fail to start its server." >&2
