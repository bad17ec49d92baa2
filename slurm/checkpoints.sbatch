#!/bin/bash
# sbatch --gpus-per-node=1 slurm/checkpoints.sbatch RUN
# Evaluates a run's checkpoints as they appear. Train that run with `--evaluation.inline false`.
#SBATCH --job-name=pokecoord-checkpoints
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
#SBATCH --cpus-per-task=8
#SBATCH --requeue
#SBATCH --signal=B:USR1@300

# shellcheck source=slurm/job.sh
source slurm/job.sh || exit
trap requeue USR1 # each battle is written as it ends, so there is nothing to save

(($# == 1)) || fail "Give the training run's folder."
pokecoord eval-checkpoints "$1" --watch &
wait_for $!
