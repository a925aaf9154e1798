"""How a run's time, memory and disk grow with its length, and with ten times the work.

python benchmarks/growth.py
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from baghzero.training import load_config
from baghzero.training.run_folder import RunFolder

DEFAULT = load_config()
NO_GRADING = ["evaluation.games=0", "evaluation.positions=0"]


def watch(settings: list[str]) -> tuple[dict[str, float], list[tuple[int, float, float]]]:
    """Train, and return the last metrics and, over time, (iteration, MB of memory, MB of disk)."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "baghzero", "train", f"--run-dir={folder}"]
        command += [f"--set={setting}" for setting in NO_GRADING + settings]
        process, seen = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), []
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                memory = sum(part.memory_info().rss for part in [process, *process.children(recursive=True)])
                disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
                seen.append((len(RunFolder(folder).read_metrics()), memory / 1e6, disk / 1e6))
            time.sleep(0.25)
        assert process.returncode == 0
        return RunFolder(folder).read_metrics()[-1], seen


def with_length() -> None:
    small = ["selfplay.games=200", "learner.buffer=50000"]
    _, seen = watch([*small, "iterations=200", "evaluation.checkpoints=50", "evaluation.keep=5"])
    for end in (50, 100, 150, 200):
        memory, disk = np.max([row[1:] for row in seen if end - 50 < row[0] <= end], axis=0)
        print(f"iterations {end - 49} to {end}: {memory:.0f} MB of memory, {disk:.1f} MB of disk")


def with_work() -> None:
    games, sims = 10 * DEFAULT.selfplay.games, 10 * DEFAULT.search.sims
    for change in ("seed=0", f"selfplay.games={games}", f"search.sims={sims}"):
        last, seen = watch(["iterations=2", change])
        cost, memory = 1e6 * last["core_seconds"] / last["simulations"], max(row[1] for row in seen)
        print(f"{change}: {last['core_seconds']:.1f} core-s, {cost:.1f} us a simulation, {memory:.0f} MB")


if __name__ == "__main__":
    with_length()
    with_work()
