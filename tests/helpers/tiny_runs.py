"""Runs that take a fraction of a second."""

from contextlib import contextmanager, nullcontext
from unittest.mock import MagicMock

import pytest

from baghzero.execution.executor import Executor
from baghzero.training import run, train

TINY = {
    "iterations": 6,
    "workers": 1,
    "network.width": 16,
    "selfplay.games": 8,
    "selfplay.max_plies": 12,
    "selfplay.shards": 2,
    "learner.batch_size": 32,
    "learner.buffer": 300,
    "evaluation.games": 0,
    "evaluation.checkpoints": 3,
}


@contextmanager
def in_this_process():
    """Results do not depend on the executor, which the test of a killed run shows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "open_executor", lambda *_: nullcontext(Executor()))
        yield patch


def train_tiny(folder, changes=None, **arguments):
    return train("smoke", overrides=TINY | (changes or {}), run_dir=folder, quiet=True, **arguments)


@contextmanager
def quickly():
    """Also without TensorBoard, which waits for the next second at each restart, and other waiting."""
    with in_this_process() as patch:
        patch.setattr("baghzero.training.loop.Dashboard", MagicMock())
        patch.setattr("baghzero.training.loop.compile_kernels", MagicMock())
        patch.setattr("os.fsync", MagicMock())
        yield
