"""Runs that take a fraction of a second."""

from contextlib import contextmanager
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.network import build_network
from baghzero.env import load_rules
from baghzero.training import Context, load_config, train
from baghzero.training.run_folder import RunFolder
from baghzero.training.selfplay.play import play

_COMMON = {
    "iterations": 6,
    "workers": 0,
    "network.blocks": 1,
    "selfplay.games": 8,
    "selfplay.max_plies": 12,
    "selfplay.shards": 2,
    "learner.batch_size": 32,
    "learner.buffer": 300,
    "evaluation.games": 0,
    "evaluation.positions": 0,
    "evaluation.sims": 0,
    "evaluation.checkpoints": 3,
}
# By preset. A pattern network's tables are 10 MB, so most tests of the mechanics use `gumbel`.
TINY = {
    "gumbel": _COMMON | {"network.width": 16, "search.sims": 8, "learner.window": 1},
    "default": _COMMON | {"network.width": 64, "search.sims": 2},
}


def train_tiny(folder, changes=None, preset="gumbel", **arguments):
    return train(preset, overrides=TINY[preset] | (changes or {}), run_dir=folder, quiet=True, **arguments)


@contextmanager
def quickly():
    """Without TensorBoard's pictures, the warm-up of the kernels, or waiting for the disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("baghzero.training.session.Dashboard", MagicMock())
        patch.setattr("baghzero.training.session._compile_kernels", MagicMock())
        patch.setattr("os.fsync", MagicMock())
        yield


def stop_at(number):
    return lambda iteration: iteration.number == number and iteration.stop()


def curve(run, metric):
    return [row[metric] for row in RunFolder(run).read_metrics() if metric in row]


def same_weights(first, second, prefix=""):
    ours, theirs = (load_checkpoint(run).weights for run in (first, second))
    names = [name for name in ours if name.startswith(prefix)]
    assert names and ours.keys() == theirs.keys()
    return all(np.array_equal(ours[name], theirs[name]) for name in names)


def tiny_context(changes=None, preset="gumbel", **fields):
    config = load_config(preset, TINY[preset] | (changes or {}))
    return Context(load_rules(config.rules), config, **fields)


def untrained_weights(context):
    torch.manual_seed(0)
    return build_network(context.rules, context.config.network).weights()


def untrained_games(context, count=12, starts=None, opponent=None):
    """The trajectories of an untrained network, by default from the beginning of the game."""
    starts = np.tile(context.rules.start, (count, 1)) if starts is None else starts
    return play(untrained_weights(context), opponent, starts, context)[0]
