"""What the tests of devices do in a process that has the stand-in device."""

import numpy as np
import stand_in_device
import torch
from tiny_runs import quickly, tiny_context, untrained_games

from baghzero.agents.inference import evaluators
from baghzero.agents.network import build_network
from baghzero.env.kernels import GOAT, TIGER, TURN
from baghzero.training import default_targets, preflight, train
from baghzero.training.learning import default_loss, learner, register_head
from baghzero.training.selfplay import play


def start():
    """Make `auto` choose the stand-in."""
    stand_in_device.install()
    torch.set_num_threads(1)
    register_head("captures", lambda game: game[-1].captured if len(game) > 2 else None)
    for module in (learner, play, preflight):
        module.resolve_device = _resolve_device


def _resolve_device(name):
    return stand_in_device.NAME if name == "auto" else evaluators.resolve_device(name)


def loss_by_side(outputs, targets, context):
    """A user's loss that reads the positions: the tigers' samples count double."""
    weights = targets["weights"] * (1 + targets["positions"][:, TURN])
    return default_loss(outputs, targets | {"weights": weights}, context)


def operations_in_training(*preset, **arguments):
    """Train, and return the names of the operations that ran on the device."""
    stand_in_device.SHAPES.clear()
    with quickly():
        train(*preset, quiet=True, **arguments)
    return {str(operation) for operation, *_ in stand_in_device.SHAPES}


def shapes_after_each_step(changes, goat_counts):
    """How many shapes the device has seen, after each batch of 64 samples with so many of the goats'."""
    context = tiny_context({"device": "auto", **changes}, "default")
    on_device = learner.Learner(build_network(context.rules, context.config.network), context.config)
    samples = default_targets(untrained_games(context), context)
    goats, tigers = (np.flatnonzero(samples.positions[:, TURN] == side) for side in (GOAT, TIGER))
    counts = []
    for count in goat_counts:
        rows = np.concatenate([np.resize(goats, count), np.resize(tigers, 64 - count)])
        on_device.step(samples.batch(rows), None, context)
        counts.append(len(stand_in_device.SHAPES))
    return counts
