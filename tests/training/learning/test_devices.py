"""Training on a stand-in for a GPU, which refuses a tensor that was left on the CPU."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import device_runs
import numpy as np
import pytest
from tiny_runs import TINY, curve, same_weights

from baghzero.agents.checkpoint import load_checkpoint

RECIPES = {
    "gumbel": ("gumbel", {"selfplay.device": "auto"}),
    "conv": ("gumbel", {"network.architecture": "conv", "network.width": 4, "learner.optimizer": "sgd"}),
    "two patterns with a head": ("default", {"network.sides": "separate", "network.heads": "captures"}),
}
SHORT = {"iterations": 2, "search.sims": 2, "selfplay.games": 4, "learner.schedule": "constant"}


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), device_runs.start) as pool:
        yield pool


@pytest.fixture
def train(process):
    def operations(*preset, **arguments):
        return process.submit(device_runs.operations_in_training, *preset, **arguments).result()

    return operations


def test_a_whole_smoke_run_learns_on_the_device_and_goes_on_without_it(train, tmp_path):
    changes = {"device": "auto", "workers": 0, "learner.batch_size": 1024}  # each operation is slow here
    operations = train("smoke", run_dir=tmp_path, overrides=changes)
    assert {"aten.bmm.default", "aten._fused_adamw_.default"} <= operations
    assert not train(run_dir=tmp_path, resume=True, overrides={"device": "cpu", "iterations": 9})
    losses = curve(tmp_path, "loss/value")
    assert len(losses) == 9 and losses[7] < losses[0]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_on_the_device_resumes_to_the_same_weights(recipe, train, tmp_path):
    preset, changes = RECIPES[recipe]
    settings = TINY[preset] | SHORT | changes | {"device": "auto"}
    assert train(preset, run_dir=tmp_path / "whole", overrides=settings)
    train(preset, run_dir=tmp_path / "halves", overrides=settings | {"iterations": 1})
    train(run_dir=tmp_path / "halves", resume=True, overrides={"iterations": 2})
    assert same_weights(tmp_path / "whole", tmp_path / "halves")


def test_separate_networks_learn_the_same_from_padded_batches_as_on_the_cpu(train, tmp_path):
    plain = {"network.sides": "separate", "learner.optimizer": "sgd", "learner.sparsity": 0, "iterations": 1}
    for device in ("cpu", "auto"):
        settings = TINY["gumbel"] | plain | {"learner.learning_rate": 1, "device": device}
        train("gumbel", run_dir=tmp_path / device, overrides=settings, loss=device_runs.loss_by_side)
    on_cpu, on_device = (load_checkpoint(tmp_path / device).weights for device in ("cpu", "auto"))
    for name, weights in on_cpu.items():
        np.testing.assert_allclose(on_device[name], weights, atol=1e-5)


@pytest.mark.parametrize("sides", ["shared", "separate"])
def test_a_few_more_goat_samples_bring_no_new_shape_for_mps_to_compile(process, sides):
    counts = process.submit(device_runs.shapes_after_each_step, {"network.sides": sides}, [33, 33, 35, 38])
    _, *later = counts.result()
    assert later == [later[0]] * 3
