#!/bin/bash
# sbatch [--nodes N] slurm/train.sbatch [--check] --config RECIPE [--accelerate ddp|zero2|zero3]
#     [--vllm-gpus G | --vllm-nodes K] [--KEY VALUE ...]
#SBATCH --job-name=pokecoord-train
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --signal=B:USR1@1800

trap '' USR1 # a check's short time limit brings the signal at once
# shellcheck source=slurm/job.sh
source slurm/job.sh || exit
[[ " $* " == *' --check '* ]] || trap requeue USR1

recipe='' launcher='' vllm_nodes=0 vllm_gpus='' command=train overrides=()
while (($#)); do
    [[ $1 != --check ]] || { command=check && shift && continue; }
    [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
    (($# > 1)) || fail "$1 needs a value."
    case $1 in
    --config) recipe=$2 ;;
    --accelerate) launcher=$2 ;;
    --vllm-nodes) vllm_nodes=$2 ;;
    --vllm-gpus) vllm_gpus=$2 ;;
    *) overrides+=("$1" "$2") ;;
    esac
    shift 2
done
[[ $recipe ]] || fail "Give --config RECIPE."
[[ $vllm_nodes =~ ^(0|[1-9][0-9]*)$ ]] || fail "--vllm-nodes takes a number, not $vllm_nodes."
machines=$((${#nodes[@]} - vllm_nodes))
((machines > 0)) || fail "--vllm-nodes $vllm_nodes leaves none of ${#nodes[@]} nodes to train. Raise sbatch's --nodes."
[[ $vllm_gpus =~ ^(|0|[1-9][0-9]*)$ ]] || fail "--vllm-gpus takes a number, not $vllm_gpus."
[[ ! $vllm_gpus ]] || overrides+=(--vllm.start true)

# A server on another node takes the requests of all ranks.
facts=$(WORLD_SIZE=$((machines * gpus_per_node)) pokecoord train --for-job --config "$recipe" "${overrides[@]}")
fact() {
    sed -n "s/^$1=//p" <<<"$facts"
}
stop_file=$(fact stop_file) last_card=$(fact last_card) base_model=$(fact base_model) starts_vllm=$(fact starts_vllm)
read -ra vllm_flags <<<"$(fact vllm_flags)"

processes=$((machines * gpus_per_node))
if [[ $starts_vllm ]] && ((!vllm_nodes)); then
    # The trainer starts vLLM on the cards that no rank takes, or else on theirs.
    ((machines == 1)) || fail "On several nodes give --vllm-nodes K, or --vllm.start false to sample in process."
    processes=$((gpus_per_node - ${vllm_gpus:-$((gpus_per_node / 2))}))
    ((processes > 0)) || fail "--vllm-gpus $vllm_gpus leaves none of $gpus_per_node GPUs to train. With 0 they are shared."
fi
if [[ ! $launcher ]]; then
    ((processes > 1)) && launcher=ddp || launcher=single
fi
[[ -f $launcher ]] || launcher=recipes/accelerate_configs/$launcher.yaml
[[ -f $launcher ]] || fail "There is no $launcher. --accelerate takes single, ddp, zero2, zero3 or a file."
[[ $command == check ]] || rm -f "$stop_file" # an attempt that was killed may have left it

if ((vllm_nodes)); then
    export VLLM_API_KEY=${VLLM_API_KEY:-$(new_key)} VLLM_ALLOW_RUNTIME_LORA_UPDATING=1
    for node in "${nodes[@]:machines}"; do
        start_server "$node" "$base_model" "${vllm_flags[@]}"
    done
    wait_for_servers
    overrides+=(--vllm.servers "[$(printf '"%s",' "${server_urls[@]}")]")
fi

# A signal would stop at srun or at the launcher, so a file carries it to the trainer.
# A trainer that cannot save in time is requeued all the same, and resumes from its last checkpoint.
signalled=''
ask_to_save() {
    [[ ! $signalled ]] || return 0
    signalled=yes
    echo "The time limit is near. Asking the trainer to save."
    mkdir -p "$(dirname "$stop_file")" && touch "$stop_file"
    (sleep "${POKECOORD_SAVE_SECONDS:-1500}" && kill -USR2 $$) &
}
[[ $command == check ]] || trap ask_to_save USR1
trap requeue USR2

# The single quotes leave the rank for each node to expand.
# shellcheck disable=SC2016
on_nodes "$(IFS=, && echo "${nodes[*]:0:machines}")" "$machines" \
    bash -c 'exec accelerate launch --machine_rank "$SLURM_PROCID" "$@"' accelerate \
    --config_file "$launcher" --num_machines "$machines" --num_processes "$processes" \
    --main_process_ip "$(address_of "${nodes[0]}")" --main_process_port "$rendezvous_port" \
    -m pokecoord_rl.cli "$command" --config "$recipe" "${overrides[@]}" &
wait_for $!
if [[ $signalled && ! -f $last_card ]]; then
    requeue
fi
