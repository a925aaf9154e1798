"""Stop a run at random moments, resume it each time, and compare the end with an unbroken run's.

    python benchmarks/kill_trials.py [STOPS]

Stops are kill -9, and now and then SIGTERM, two Ctrl-Cs or a killed worker. Unix only.
"""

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

SETTINGS = [
    "network.width=16",
    "selfplay.games=8",
    "learner.buffer=1000",
    "evaluation.games=0",
    "evaluation.checkpoints=20",
]


def start(folder: Path, iterations: int) -> subprocess.Popen:
    command = [
        sys.executable,
        "-m",
        "baghzero",
        "train",
        "smoke",
        f"--run-dir={folder}",
        f"--iterations={iterations}",
    ]
    command += [f"--set={setting}" for setting in SETTINGS] + ["--resume"] * (folder / "config.toml").exists()
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def stop_once(folder: RunFolder, iterations: int, how: str, rng: random.Random) -> None:
    process, done = start(folder.path, iterations), len(folder.read_metrics())
    if how == "kill while starting":
        time.sleep(rng.uniform(0, 4))
    else:
        while len(folder.read_metrics()) <= done and process.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.15))
    assert process.poll() is None, "the run ended before it could be stopped"
    workers = psutil.Process(process.pid).children(recursive=True)
    if how == "worker, then kill":
        workers[-1].kill()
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
    rng, iterations = random.Random(0), 10 * stops
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    kinds = ["terminate", "two interrupts", "worker, then kill", "kill while starting", "kill", "kill"]
    with tempfile.TemporaryDirectory() as scratch:
        broken, whole = RunFolder(Path(scratch, "broken")), Path(scratch, "whole")
        for stop in range(stops):
            stop_once(broken, iterations, kinds[stop % len(kinds)], rng)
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


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 76)  # 50 of them by kill -9
