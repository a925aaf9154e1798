"""Check examples/train.sbatch, and a sweep as a job array, against local runs. It needs a Slurm.

    python benchmarks/check_slurm.py requeue
    python benchmarks/check_slurm.py array

Run it in a folder that the nodes share, or under local_slurm.py. It takes some minutes, mostly waiting.
"""

import argparse
import contextlib
import json
import re
import tempfile
from pathlib import Path

import numpy as np
from local_slurm import run, wait_until

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.training.run_folder import RunFolder

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SMOKE = ["smoke", "--workers=2", "--set=selfplay.games=50", "--set=evaluation.games=0"]
ONE_THREAD = "--export=ALL,OMP_NUM_THREADS=1"  # the weights depend on the learner's threads
# The default starts, which hold up a job's first two starts until they are stopped.
HELD_UP = """
import os, pathlib, time
from baghzero.training import default_starts

def starts(samples, count, context):
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    if restarts < 2 and context.iteration == 4 + 3 * restarts:
        pathlib.Path(f"held-up-{restarts}").touch()
        time.sleep(3600)
    return default_starts(samples, count, context)
"""


def locally(*arguments: str) -> str:
    return run("env", "OMP_NUM_THREADS=1", "baghzero", *arguments)


def assert_same_weights(first: Path | str, second: Path | str) -> None:
    np.testing.assert_equal(load_checkpoint(first).weights, load_checkpoint(second).weights)


def wait_for(job: str) -> str:
    """Slurm's account of a job that has ended well."""
    wait_until(lambda: not run("squeue", "--noheader", f"--jobs={job}"))
    account = run("scontrol", "show", "job", job)
    logs = "".join(log.read_text() for log in Path().glob("slurm-*.out"))
    assert set(re.findall(r"JobState=(\w+)", account)) == {"COMPLETED"}, account + logs
    return account


def requeue() -> None:
    """The first stop is like pre-emption. The second is the signal before a time limit that is cut short."""
    locally("train", *SMOKE, "--run-dir=unbroken")
    Path("held_up.py").write_text(HELD_UP)
    arguments = [*SMOKE, "--run-dir=job", "--part=starts=held_up:starts"]
    job = run("sbatch", "--parsable", ONE_THREAD, EXAMPLES / "train.sbatch", *arguments)
    wait_until(Path("held-up-0").exists)
    run("scontrol", "requeue", job)
    wait_until(Path("held-up-1").exists)
    minutes = int(run("squeue", "--noheader", f"--jobs={job}", "--format=%M").partition(":")[0])
    run("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes + 4}")
    account = wait_for(job)
    print(log := Path(f"slurm-{job}.out").read_text())
    assert "Restarts=2" in account, account
    assert re.findall(r"Resuming after iteration (\d+)", log) == ["2", "5"], "a stop lost finished work"
    assert "Traceback" not in log
    assert_same_weights("job", "unbroken")
    assert [row["iteration"] for row in RunFolder("job").read_metrics()] == list(range(1, 9))
    print("Requeued twice: the weights of an unbroken run, and each iteration logged once.")


def array() -> None:
    sweep = ["sweep", *SMOKE, "--iterations=3", "--grid=learner.learning_rate=0.001,0.003", "--seeds=2"]
    locally(*sweep, "--out=local")
    task = f"exec baghzero {' '.join(sweep)} --out=array --task=$SLURM_ARRAY_TASK_ID"
    wait_for(run("sbatch", "--parsable", ONE_THREAD, "--array=0-3", "--mem=2G", f"--wrap={task}"))
    runs = [folder for folder in Path("local").iterdir() if folder.is_dir()]
    for folder in runs:
        assert_same_weights(folder, "array" / Path(folder.name))
    local, side_by_side = (_figures(locally("compare", folder, "--json")) for folder in ("local", "array"))
    assert len(runs) == 4 and local == side_by_side, (local, side_by_side)
    print("An array of 4 tasks: a local sweep's weights, and the same figures from `compare`.")


def _figures(report: str) -> list:
    """All that a comparison says, but for paths and times."""
    keys = ("name", "seeds", "finished", "metrics", "differences")
    return [[group[key] for key in keys] for group in json.loads(report)["groups"]]


if __name__ == "__main__":
    checks = {"requeue": requeue, "array": array}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    check = checks[parser.parse_args().check]
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch, contextlib.chdir(scratch):
        check()
