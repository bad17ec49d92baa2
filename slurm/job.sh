# What the batch scripts share: the site file, ports, vLLM servers, and requeueing.
# shellcheck shell=bash

fail() {
    echo "Error: $*" >&2
    exit 2
}

site=${POKECOORD_SITE:-slurm/site.env}
[[ -f $site ]] || fail "There is no $site. Copy slurm/site.env.example to it and edit it."
# shellcheck source=/dev/null
source "$site"
set -euo pipefail # after the site file, since `module` seldom bears it

export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1} WANDB_MODE=${POKECOORD_WANDB_MODE:-offline} PYTHONUNBUFFERED=1
# vLLM would report its use to its makers, and FlashInfer would build in the home folder whatever XDG says.
export VLLM_NO_USAGE_STATS=${VLLM_NO_USAGE_STATS:-1}
export FLASHINFER_WORKSPACE_BASE=${FLASHINFER_WORKSPACE_BASE:-${XDG_CACHE_HOME:-$HOME}}
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
gpus_per_node=${SLURM_GPUS_ON_NODE:-1}
# Two jobs on one node must not share a port. These stay below the range that the kernel hands out.
# shellcheck disable=SC2034
rendezvous_port=$((20000 + SLURM_JOB_ID % 5000 * 2))
server_port=$((rendezvous_port + 1))
server_pids=() server_urls=()

on_nodes() {
    local names=$1 count=$2
    shift 2
    exec srun --nodelist="$names" --nodes="$count" --ntasks="$count" --ntasks-per-node=1 \
        --cpus-per-task="$SLURM_CPUS_ON_NODE" --kill-on-bad-exit=1 --export=ALL "$@"
}

address_of() {
    scontrol show node "$1" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p'
}

new_key() {
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n'
}

# start_server NODE MODEL [FLAG ...]. The key goes by the environment, where other users cannot read it.
start_server() {
    local node=$1 model=$2 host flags
    shift 2
    host=$(getent ahostsv4 "$(address_of "$node")" | awk 'NR == 1 { print $1 }')
    read -ra flags <<<"${POKECOORD_VLLM_FLAGS:-}"
    on_nodes "$node" 1 "${POKECOORD_VLLM:-vllm}" serve "$model" --host "$host" --port "$server_port" \
        --tensor-parallel-size "$gpus_per_node" "$@" "${flags[@]}" \
        >>"$SLURM_JOB_NAME-$SLURM_JOB_ID-vllm-$node.log" 2>&1 &
    server_pids+=($!)
    server_urls+=("http://$host:$server_port")
    export no_proxy=${no_proxy:+$no_proxy,}$host
}

wait_for_servers() {
    local n deadline=$((SECONDS + ${POKECOORD_VLLM_SECONDS:-1800}))
    local advice="See $SLURM_JOB_NAME-$SLURM_JOB_ID-vllm-*.log."
    for n in "${!server_urls[@]}"; do
        until curl --silent --fail --max-time 10 --output /dev/null "${server_urls[n]}/health"; do
            kill -0 "${server_pids[n]}" 2>/dev/null || fail "vLLM ended before it was ready. $advice"
            ((SECONDS < deadline)) || fail "vLLM was not ready within POKECOORD_VLLM_SECONDS. $advice"
            sleep 2
        done
    done
}

stop_children() {
    jobs -p | xargs -r kill 2>/dev/null || true
    wait
}
trap stop_children EXIT

requeue() {
    echo "Requeueing."
    # The plain id of an array's last task names the whole array.
    scontrol requeue "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
    exit 0
}

# Bash runs a trap only between commands, so long ones run in the background. A trap also cuts `wait` short.
wait_for() {
    while kill -0 "$1" 2>/dev/null; do
        wait "$1" || true
    done
    wait "$1"
}
