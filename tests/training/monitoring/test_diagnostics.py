import math
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from tiny_runs import curve, quickly, same_weights, tiny_context, train_tiny, untrained_games
from torch import nn

from baghzero.agents.network import ARCHITECTURES, build_network, register_architecture
from baghzero.training import Nodes, Replay, Samples, default_targets
from baghzero.training.learning import default_loss
from baghzero.training.learning.learner import Learner
from baghzero.training.monitoring.diagnostics import diagnose
from baghzero.training.monitoring.games import log_search_kl

both_methods = pytest.mark.parametrize("preset", ["default", "gumbel"])


def diagnosed(samples, preset, fill=None):
    """The curves of a network whose weights are all 0, but for those in `fill`."""
    context = tiny_context(preset=preset)
    learner = Learner(build_network(context.rules, context.config.network), context.config)
    for name, tensor in learner.model.state_dict().items():
        tensor.copy_(torch.as_tensor((fill or {}).get(name, 0.0)))
    diagnose(samples, learner, context)
    return {name: value for name, (value,) in context.curves.items()}


def two_samples():
    """A won position with two moves, and one with four that is half a draw and half a loss."""
    start = tiny_context().rules.start
    return Samples.of([start, start], np.array([1, -0.5]), [2, 4], [1, 2, 1, 2, 3, 5], [1, 0, 0.5, 0.5, 0, 0])


@both_methods
def test_the_fresh_losses_are_cross_entropies_over_the_legal_moves(preset):
    curves = diagnosed(two_samples(), preset, {"outcome.bias": np.log([0.5, 0.3, 0.2])})
    assert curves["loss/fresh_policy"] == pytest.approx((math.log(2) + math.log(4)) / 2)
    assert curves["loss/fresh_value"] == pytest.approx(-(math.log(0.5) + math.log(0.3 * 0.2) / 2) / 2)


@both_methods
@pytest.mark.parametrize("sides", ["shared", "separate"])
def test_the_fresh_losses_are_those_of_a_first_step_on_the_same_samples(preset, sides, monkeypatch):
    monkeypatch.setattr("baghzero.training.learning.learner.apply_symmetries", MagicMock())
    context = tiny_context({"network.sides": sides}, preset)
    samples = default_targets(untrained_games(tiny_context(preset=preset)), context)
    learner = Learner(build_network(context.rules, context.config.network), context.config)
    diagnose(samples, learner, context)
    learner.step(samples.batch(np.arange(samples.size)), default_loss, context)
    for head in ("policy", "value"):
        assert context.curves[f"loss/fresh_{head}"] == pytest.approx(context.curves[f"loss/{head}"], rel=1e-4)


def test_dead_units_are_counted_in_every_layer():
    # Three ReLUs of 16 units, of which the one inside the residual block is dead.
    mlp = {"trunk.stem.bias": 1.0, "trunk.layers.0.bias": -1.0}
    assert diagnosed(two_samples(), "gumbel", mlp)["learner/dead_units"] == pytest.approx(16 / 48)
    # Two tables of 64 units, of which the policy's is dead, and two layers of 32, with 8 dead.
    patterns = {
        "trunk.value_table": 1.0,
        "trunk.policy_table": -1.0,
        "trunk.top_biases": [1.0] * 56 + [-1] * 8,
    }
    assert diagnosed(two_samples(), "default", patterns)["learner/dead_units"] == pytest.approx(72 / 192)


def test_a_unit_that_one_sample_wakes_is_not_dead(monkeypatch):
    class OnTheGoats(nn.Module):
        def forward(self, inputs):
            return nn.functional.relu(inputs[:, 25:50])  # a unit for each point

    monkeypatch.setattr(ARCHITECTURES, "added", {})
    register_architecture("goats", lambda *_: OnTheGoats())
    context, samples = tiny_context({"network.architecture": "goats"}), two_samples()
    samples.positions[:, 1] = 0b0110, 0b1100
    diagnose(samples, Learner(build_network(context.rules, context.config.network), context.config), context)
    assert context.curves["learner/dead_units"] == pytest.approx([22 / 25])


def test_a_duplicate_is_a_sample_whose_position_came_before():
    samples = two_samples().take(np.zeros(8, int))
    for column in range(1, 5):  # four differ from the start, each in one field, and the others are the start
        samples.positions[column, column] ^= 2 if column == 1 else 1
    assert diagnosed(samples, "gumbel")["learner/duplicates"] == 3 / 8


def test_the_kl_is_the_mean_over_plies_from_the_prior_to_the_search_s_policy():
    plies = Nodes.allocate(2, 5)
    plies.move_counts[:] = 2, 3
    plies.priors[:] = 0.25, 0.75, 0.5, 0.5, 0
    plies.policy[:] = 1, 0, 0.5, 0.5, 0
    log_search_kl(SimpleNamespace(played=plies), context := tiny_context())
    assert context.curves["selfplay/search_kl"] == pytest.approx([(math.log(4) + 0) / 2])


class Oldest(Replay):
    def batches(self, count, context):
        yield self.samples.batch(np.array([0, 2]))


@both_methods
def test_a_run_logs_every_curve_and_the_age_of_what_its_replay_draws(tmp_path, preset):
    with quickly():
        run = train_tiny(
            tmp_path, {"iterations": 3, "learner": {"window": 1, "buffer": 9999}}, preset, replay=Oldest()
        )
    totals = np.array(curve(run, "samples"))
    # Of n samples, n - 1 came after the first and n - 3 after the third.
    assert curve(run, "learner/sample_age") == pytest.approx((totals - 2) / np.diff(totals, prepend=0))
    for name in ("loss/fresh_policy", "loss/fresh_value", "learner/duplicates", "selfplay/search_kl"):
        assert len(curve(run, name)) == 3 and max(curve(run, name)) > 0
    assert len(curve(run, "learner/dead_units")) == 3


def test_the_fresh_losses_are_taken_before_the_samples_are_learned(tmp_path):
    with quickly():
        slow, fast = (
            train_tiny(tmp_path / str(rate), {"iterations": 1, "learner.learning_rate": rate})
            for rate in (1e-5, 0.1)
        )
    assert curve(slow, "loss/fresh_value") == curve(fast, "loss/fresh_value")
    assert curve(slow, "loss/value") != curve(fast, "loss/value")


def noisy_trunk(layout, width, _blocks):
    return nn.Sequential(nn.Linear(layout.size, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout())


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("default", {}),
        ("gumbel", {}),
        ("gumbel", {"network": {"architecture": "noisy", "sides": "separate"}, "selfplay.side": "goat"}),
    ],
)
def test_the_weights_are_the_same_without_the_diagnostics(tmp_path, monkeypatch, preset, changes):
    monkeypatch.setattr(ARCHITECTURES, "added", {})
    register_architecture("noisy", noisy_trunk)
    with quickly():
        watched = train_tiny(tmp_path / "watched", changes | {"iterations": 3}, preset)
        for name in (
            "monitoring.diagnostics.diagnose",
            "monitoring.diagnostics.log_age",
            "loop.log_search_kl",
        ):
            monkeypatch.setattr(f"baghzero.training.{name}", MagicMock())
        unwatched = train_tiny(tmp_path / "unwatched", changes | {"iterations": 3}, preset)
    assert curve(watched, "learner/dead_units") and not curve(unwatched, "learner/dead_units")
    assert same_weights(watched, unwatched)
