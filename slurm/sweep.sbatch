#!/bin/bash
# sbatch --array=0-N slurm/sweep.sbatch FOLDER TRIALS --config RECIPE [other flags of train.sbatch]
# Task K trains in FOLDER/trial-K with the flags on line K of the file TRIALS, from 0. Comments and blanks do not count.
#SBATCH --job-name=pokecoord-sweep
#SBATCH --output=%x-%A_%a.log
#SBATCH --open-mode=append
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --signal=B:USR1@1800

trap '' USR1
# shellcheck source=slurm/job.sh
source slurm/job.sh || exit

[[ ${1:--} != -* && -f ${2:-} ]] || fail "Give a folder and a file of trials first, then the flags of train.sbatch."
mapfile -t trials < <(tr -d '\r' <"$2" | grep -Ev '^\s*(#|$)')
((${#trials[@]})) || fail "$2 has no trials."
task=${SLURM_ARRAY_TASK_ID:-${#trials[@]}}
((task < ${#trials[@]})) || fail "$2 has ${#trials[@]} trials, so give sbatch --array=0-$((${#trials[@]} - 1))."
# xargs reads quotes as a shell does, and runs nothing.
words=$(xargs printf '%s\n' <<<"${trials[task]}") || fail "Trial $task of $2 has a quote that is not closed."
mapfile -t flags <<<"$words"

# shellcheck source=slurm/train.sbatch
source slurm/train.sbatch "${@:3}" "${flags[@]}" --output_dir "$1/trial-$task"
