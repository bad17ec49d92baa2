#!/bin/bash
# sbatch --array=0-7 [--nodes N] slurm/study.sbatch OUT [FLAG of pokecoord eval ...]
# sbatch [--nodes N] slurm/study.sbatch --check --config RECIPE [--KEY VALUE ...]
# A player written vllm:MODEL is served by the job, on a node of its own.
#SBATCH --job-name=pokecoord-study
#SBATCH --output=%x-%A_%a.log
#SBATCH --open-mode=append
#SBATCH --array=0
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --signal=B:USR1@300

# shellcheck source=slurm/job.sh
source slurm/job.sh || exit
trap requeue USR1 # each battle is written as it ends, so there is nothing to save

[[ ${1:--} != -* || ${1:-} == --check ]] || fail "Give the study's folder first."
out=$1
shift
shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN)) shards=$SLURM_ARRAY_TASK_COUNT
((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 == shards)) || fail "--array takes a whole range, such as 0-7."

declare -A served
flags=()
for word; do
    if [[ $word == vllm:* ]]; then
        if [[ ! ${served[$word]:-} ]]; then
            ((${#server_urls[@]} < ${#nodes[@]})) || fail "Each vllm: model needs a node. Raise sbatch's --nodes."
            export VLLM_API_KEY=${VLLM_API_KEY:-$(new_key)}
            # The study plays on the first node, so that one serves last, and then leaves room for hf: players.
            node=$((${#nodes[@]} - 1 - ${#server_urls[@]})) setup=(setup --vllm-flags "${word#vllm:}")
            ((node)) || setup+=(--shares-cards)
            serving=$(pokecoord "${setup[@]}" -- "$@")
            read -ra vllm_flags <<<"$serving"
            start_server "${nodes[node]}" "${word#vllm:}" "${vllm_flags[@]}"
            export POKECOORD_JOB_SERVERS=${server_urls[*]}
            served[$word]=openai:${word#vllm:}@${server_urls[-1]}/v1
        fi
        word=${served[$word]}
    fi
    flags+=("$word")
done
wait_for_servers

if [[ $out == --check ]]; then
    trap '' USR1
    pokecoord check "${flags[@]}"
    exit
fi
pokecoord eval "${flags[@]}" --out "$out" --shard "$shard/$shards" &
wait_for $!

# The shard that finishes last merges them all. Of two that finish together, one wins the mkdir.
marks=$out/shards/.finished-$SLURM_ARRAY_JOB_ID
mkdir -p "$marks" && touch "$marks/$shard"
finished=("$marks"/*)
if ((${#finished[@]} == shards)) && mkdir "$marks/.merging" 2>/dev/null; then
    pokecoord merge "$out"
fi
