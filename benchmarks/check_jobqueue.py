"""Train through dask-jobqueue on Slurm, lose a worker midway, and compare the weights with a local run's.

    pip install dask-jobqueue
    python benchmarks/local_slurm.py python benchmarks/check_jobqueue.py

Everything listens on loopback. The workers see an empty folder in place of the runs'. Last, it measures
what a shard of the default preset sends over the learner's sockets.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from check_slurm import assert_same_weights
from dask_jobqueue import SLURMCluster
from distributed import Client
from local_slurm import run, wait_until

from baghzero.training import Iteration, default_targets, train

SETTINGS = {"selfplay": {"games": 50, "shards": 2}, "evaluation.games": 2}
LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
WORKER_ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def lose_a_worker(cluster: SLURMCluster, runs: Path, scratch: Path) -> None:
    cancelled = scratch / "cancelled"

    def targets(trajectories, context):
        """The default targets. One worker cancels its own job in the middle of a shard."""
        if (context.iteration, context.stream) == (4, 0) and not cancelled.exists():
            cancelled.touch()
            os.system('scancel "$SLURM_JOB_ID"; sleep 3600')
        return default_targets(trajectories, context)

    address = cluster.scheduler_address
    train("smoke", overrides=SETTINGS, run_dir=runs / "local", quiet=True)
    train("smoke", overrides=SETTINGS, run_dir=runs / "cluster", scheduler=address, targets=targets)
    with Client(address) as client:
        assert list(client.run(os.listdir, runs).values()) == [[]], "one worker is left, and sees no run"
    assert cancelled.exists() and run("squeue", "--noheader", "--states=CANCELLED")
    assert_same_weights(runs / "local", runs / "cluster")
    print("A worker was cancelled within a shard, and the weights are a local run's.")


def measure_traffic(cluster: SLURMCluster, runs: Path) -> None:
    port = cluster.scheduler_address.rpartition(":")[2]
    totals = []

    def note(iteration: Iteration) -> None:
        sockets = run("ss", "--tcp", "--info", "--processes", "--oneline", "dport", port).splitlines()
        own = " ".join(line for line in sockets if f"pid={os.getpid()}," in line)
        sent, received = (
            sum(map(int, re.findall(rf"bytes_{way}:(\d+)", own))) for way in ("acked", "received")
        )
        totals.append((sent, received, iteration.metrics["samples"]))

    settings = {
        "iterations": 3,
        "selfplay": {"shards": 1, "lag": 0},
        "evaluation": {"games": 0, "positions": 0},
    }
    train(overrides=settings, run_dir=runs / "wire", scheduler=cluster.scheduler_address, callbacks=[note])
    sent, received, samples = np.diff(totals, axis=0).mean(axis=0)
    print(f"A shard: {sent / 1e6:.1f} MB out, {received / 1e6:.1f} MB back with {samples:,.0f} samples.")


def main(scratch: Path) -> None:
    (runs := scratch / "runs").mkdir()
    hidden = f"""unshare --map-root-user --mount sh -c 'mount -t tmpfs none {runs} && exec "$@"' sh"""
    with SLURMCluster(
        cores=1,
        processes=1,
        memory="2GB",
        python=f"{hidden} {sys.executable}",
        log_directory=str(scratch),
        local_directory=str(scratch),
        scheduler_options=LOOPBACK,
        worker_extra_args=WORKER_ON_LOOPBACK,
    ) as cluster:
        cluster.scale(jobs=2)
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        lose_a_worker(cluster, runs, scratch)
        measure_traffic(cluster, runs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
