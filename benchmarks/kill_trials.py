"""Stop a run at random moments, resume it each time, and compare the end with an unbroken run's.

    python benchmarks/kill_trials.py [STOPS]

Stops are kill -9, and now and then SIGTERM, two Ctrl-Cs or a killed worker. Only every third
iteration is saved, so most stops leave some to be done again. Unix only.
"""

import logging
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.training.run_folder import RunFolder

ITERATIONS_A_STOP = 4  # at most
ITERATIONS_A_CHECKPOINT = 3
SETTINGS = [
    "workers=1",
    "selfplay.games=8",
    "selfplay.shards=2",
    "selfplay.max_plies=12",
    "learner.batch_size=64",
    "learner.buffer=1000",
    "evaluation.games=0",
    "evaluation.sims=0",
    "evaluation.keep=3",
]


def start(folder: Path, iterations: int) -> subprocess.Popen:
    command = [
        sys.executable,
        "-m",
        "baghzero",
        "train",
        "smoke",
        "--resume-or-start",
        f"--run-dir={folder}",
        f"--iterations={iterations}",
        f"--set=evaluation.checkpoints={iterations // ITERATIONS_A_CHECKPOINT}",
    ]
    command += [f"--set={setting}" for setting in SETTINGS]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def logged(folder: RunFolder) -> int:
    metrics = folder.path / "metrics.jsonl"
    return metrics.read_bytes().count(b"\n") if metrics.exists() else 0


def stop_once(folder: RunFolder, iterations: int, how: str, rng: random.Random) -> None:
    done = logged(folder)
    process = start(folder.path, iterations)

    def wait(seconds: float, until_logged: int) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and logged(folder) < until_logged and process.poll() is None:
            time.sleep(0.01)

    if how == "kill while starting":
        wait(rng.uniform(0, 4), done + 1)
    else:
        wait(math.inf, done + 1)
        wait(rng.uniform(0, 0.5), done + ITERATIONS_A_STOP)
    assert process.poll() is None, "the run ended before it could be stopped"
    workers = psutil.Process(process.pid).children(recursive=True)
    if how == "worker, then kill":
        next(each for each in workers if "LokyProcess" in " ".join(each.cmdline())).kill()
        time.sleep(0.2)
    process.send_signal(
        {"terminate": signal.SIGTERM, "two interrupts": signal.SIGINT}.get(how, signal.SIGKILL)
    )
    if how == "two interrupts":
        time.sleep(rng.uniform(0, 0.02))
        process.send_signal(signal.SIGINT)
    messages = process.communicate()[1]
    # Python itself complains in a worker whose parent is killed in the instant of spawning it.
    orphans = messages.count("pickle.load(from_parent)") * ("kill" in how)
    assert messages.count("Traceback") <= orphans, f"{how}: {messages}"
    strays = [left for left in psutil.wait_procs(workers, 2)[1] if left.status() != psutil.STATUS_ZOMBIE]
    assert not strays, f"{how} left {strays}"


def main(stops: int) -> None:
    rng = random.Random(0)
    iterations = ITERATIONS_A_STOP * stops + 10
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it reports each restart
    kinds = ["terminate", "two interrupts", "worker, then kill", "kill while starting", "kill", "kill"]
    with tempfile.TemporaryDirectory() as scratch:
        broken, whole = RunFolder(Path(scratch, "broken")), Path(scratch, "whole")
        unsaved = 0
        for stop in range(stops):
            stop_once(broken, iterations, kinds[stop % len(kinds)], rng)
            saved = broken.last_state()
            unsaved += logged(broken) - (saved.history.iteration if saved else 0)
        for folder in (broken.path, whole):
            process = start(folder, iterations)
            messages = process.communicate()[1]
            assert process.returncode == 0, messages
        for name, array in load_checkpoint(whole).weights.items():
            np.testing.assert_array_equal(load_checkpoint(broken.path).weights[name], array)
        curve = EventAccumulator(str(broken.path)).Reload().Scalars("loss/value")
        assert [point.step for point in curve] == list(range(1, iterations + 1))
        assert [row["iteration"] for row in broken.read_metrics()] == list(range(1, iterations + 1))
    print(f"{stops} stops: the same weights, each iteration logged once, no traceback, no stray process.")
    print(f"The stops left {unsaved} iterations that were logged but not saved.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
