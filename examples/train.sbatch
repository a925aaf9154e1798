#!/bin/bash
# A run that outlasts Slurm's time limit and pre-emption. The arguments are those of `baghzero train`:
#
#     sbatch examples/train.sbatch long --run-dir runs/long
#
#SBATCH --job-name=baghzero
#SBATCH --cpus-per-task=4
#SBATCH --mem=4G
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Near the time limit, stop the run, which saves itself, and queue this job again.
trap 'kill $!; wait $!; scontrol requeue "$SLURM_JOB_ID"' USR1
# When Slurm stops the job, it kills whatever outlives this script. So wait for the run to save itself.
trap 'wait $!' TERM

baghzero train --resume-or-start "$@" &
wait $!
