from functools import partial

import numpy as np
import pytest
import torch
from tiny_runs import tiny_context, untrained_games

from baghzero.agents.checkpoint import in_each_network
from baghzero.agents.mlp_weights import mlp_sharing, spread_weights
from baghzero.agents.network import MlpTrunk, build_network
from baghzero.agents.settings import NetworkSettings
from baghzero.env import load_rules
from baghzero.training import default_targets
from baghzero.training.config import LearnerSettings, TrainConfig
from baghzero.training.learning.learner import Learner
from baghzero.training.learning.optimizers import OPTIMIZERS, SCHEDULES, StoredOptimizer
from baghzero.training.learning.shared_layers import share_weights
from baghzero.training.learning.soap import Soap
from baghzero.training.selfplay.samples import apply_symmetries
from baghzero.training.session import torch_settings


@pytest.fixture(autouse=True)
def as_in_a_run():
    """On a busy machine, torch's threads spend their time waiting for each other."""
    with torch_settings(TrainConfig()):
        yield


def some_samples(rules="standard"):
    context = tiny_context({"rules": rules, "selfplay.max_plies": 40})
    return default_targets(untrained_games(context), context)


def test_soap_beats_adam_on_an_ill_conditioned_problem():
    def final_loss(kind):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(0, -2, 12)
        inputs, truth = torch.randn(200, 12) @ mixing.T, torch.randn(4, 12)
        weight = torch.zeros(4, 12, requires_grad=True)
        optimizer = kind([weight], 0.05)
        for _ in range(200):
            weight.grad = None
            (loss := (inputs @ (weight - truth).T).square().mean()).backward()
            optimizer.step()
        return loss.item()

    soap, adam = final_loss(Soap), final_loss(torch.optim.Adam)
    assert soap < adam / 2


@pytest.mark.parametrize("name", ["standard", "aadu-puli"])
def test_shared_weights_give_every_image_of_a_position_the_same_answer(name):
    rules, samples = load_rules(name), some_samples(name)
    network = build_network(rules, NetworkSettings(architecture="mlp", width=24, blocks=1))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)

    def answers(samples):
        logits, outcome = network(torch.from_numpy(network.layout.encode(samples.positions.astype(np.int64))))
        legal = logits.gather(1, torch.from_numpy(samples.actions).long().clamp(min=0))
        return torch.cat([legal * torch.from_numpy(samples.actions >= 0), outcome], dim=1)

    samples, turned = (samples.batch(np.arange(samples.size)) for _ in range(2))
    symmetries = np.arange(len(turned.rows)) % len(rules.board.symmetries)
    apply_symmetries(rules.tables, symmetries, turned.positions, turned.actions)
    assert not torch.allclose(answers(turned), answers(samples), atol=0.01)
    share_weights(network)
    torch.testing.assert_close(answers(turned), answers(samples), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "symmetries"), [("standard", 8), ("aadu-puli", 2)])
def test_shared_layers_give_the_dense_network_s_outputs_and_gradients(name, symmetries):
    torch.manual_seed(0)
    rules, settings = load_rules(name), NetworkSettings(architecture="mlp", width=24, blocks=2)
    shared = build_network(rules, settings)
    for parameter in shared.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    share_weights(shared)
    sharing = mlp_sharing(rules, settings, symmetries)
    dense = build_network(rules, settings, {k: sharing[k].spread(v) for k, v in shared.weights().items()})

    inputs = (torch.rand(30, shared.layout.size) < 0.2).float()
    ours, theirs = (torch.cat(network(inputs), dim=1) for network in (shared, dense))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    (ours.sin().mean() + theirs.sin().mean()).backward()
    for key, parameter in shared.named_parameters():
        copies = dense.get_parameter(key).grad.flatten()
        summed = np.bincount(sharing[key].sources.flatten(), copies, minlength=parameter.numel())
        np.testing.assert_allclose(parameter.grad.flatten(), summed, atol=1e-5, rtol=1e-3)


def test_the_learner_trains_the_trunk_s_own_forward_pass(monkeypatch):
    monkeypatch.setattr(MlpTrunk, "forward", lambda trunk, inputs: trunk.stem(inputs).relu())
    learner, context = learner_and_context()
    before = learner.weights()
    learn(learner, context, steps=3)
    changed = {name for name, array in learner.weights().items() if (array != before[name]).any()}
    assert "trunk.stem.weight" in changed and not any("layers" in name for name in changed)


def learner_and_context(changes=None, preset="gumbel"):
    context = tiny_context(changes, preset)
    torch.manual_seed(0)
    return Learner(build_network(context.rules, context.config.network), context.config), context


def learn(learner, context, steps):
    samples = some_samples()
    for _ in range(steps):
        batch = samples.batch(
            context.rng.integers(samples.size, size=128), context.rng.uniform(0.5, 1.5, 128)
        )
        learner.step(batch, None, context)


@pytest.mark.parametrize("architecture", ["mlp", "conv", "patterns"])
def test_the_learner_s_policy_loss_is_the_cross_entropy_of_the_network_s_legal_logits(architecture):
    still = {"learner.table_rate": 0} if architecture == "patterns" else {}  # else they move within a batch
    learner, context = learner_and_context({"network": {"architecture": architecture, "width": 64}, **still})
    learn(learner, context, steps=10)  # an untrained policy is nearly uniform
    network = build_network(context.rules, context.config.network, dense_weights(learner, context))
    batch = some_samples().batch(np.arange(50))
    learner.step(batch, None, context)  # which may turn the batch in place
    logits = network(torch.from_numpy(network.layout.encode(batch.positions)))[0].detach()
    losses = [
        -(policy[actions >= 0] * row[actions[actions >= 0].tolist()].log_softmax(0).numpy()).sum()
        for row, actions, policy in zip(logits, batch.actions, batch.policy, strict=True)
    ]
    assert context.curves["loss/policy"][-1] == pytest.approx(np.mean(losses), abs=1e-3)


@pytest.mark.parametrize("architecture", ["mlp", "conv", "patterns"])
def test_the_gradient_s_norm_is_logged_as_it_was_before_clipping(architecture):
    plain = {"learner.sparsity": 0} if architecture == "mlp" else {}
    learner, context = learner_and_context({"network": {"architecture": architecture, "width": 64}, **plain})
    bias, batch = learner.model.outcome.bias, some_samples().batch(np.arange(50))
    for slopes in ([0.3, 0.4, 0], [0, 3, 4]):
        learner.step(batch, lambda *_, slopes=slopes: bias @ torch.tensor(slopes).float(), context)
    assert context.curves["learner/gradient_norm"] == pytest.approx([0.5, 5])
    assert context.curves["learner/clipped_share"] == [0, 1]


def test_a_second_thread_for_the_policy_changes_no_weight_and_no_curve():
    found = []
    for shards in (1, 15):
        network = {"architecture": "patterns", "width": 64}
        learner, context = learner_and_context({"network": network, "selfplay.shards": shards})
        learn(learner, context, steps=5)
        found.append((learner.weights(), context.curves))
    np.testing.assert_equal(*found)


def dense_weights(learner, context):
    return in_each_network(spread_weights, context.rules, context.config.network, learner.weights())


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [("constant", [1, 1, 1]), ("linear", [1, 0.7625, 0.05]), ("cosine", [1, 0.8609, 0.05])],
)
def test_schedules(schedule, shares):
    assert [SCHEDULES[schedule](progress) for progress in (0, 0.25, 1)] == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "plain"), [("adamw", torch.optim.AdamW), ("sgd", partial(torch.optim.SGD, momentum=0.9))]
)
def test_named_optimizers_step_as_torch_s_plain_ones_and_decay_only_matrices(name, plain):
    ours, theirs = ({"w": torch.ones(2, 2), "b": torch.ones(2)} for _ in range(2))
    stored = StoredOptimizer(ours, LearnerSettings(optimizer=name, weight_decay=0.1, learning_rate=0.4))
    groups = [{"params": [theirs["w"]], "weight_decay": 0.1}, {"params": [theirs["b"]], "weight_decay": 0}]
    expected = plain(groups, lr=0.2)
    for _ in range(3):
        for parameter in (*ours.values(), *theirs.values()):
            parameter.grad = parameter.sin()
        stored.step(0.5)
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_an_auxiliary_head_means_the_same_after_its_trunk_is_made_dense():
    rules, settings = (
        load_rules("standard"),
        NetworkSettings(architecture="mlp", width=32, blocks=1, heads="mine"),
    )
    shared = build_network(rules, settings)
    shared.heads["mine"] = torch.nn.Linear(32, 2)
    share_weights(shared)
    dense = build_network(rules, settings, in_each_network(spread_weights, rules, settings, shared.weights()))
    inputs = (torch.rand(5, shared.layout.size) < 0.2).float()
    torch.testing.assert_close(*(each.heads["mine"](each.trunk(inputs)) for each in (shared, dense)))


def test_the_sparsity_penalty_leaves_fewer_units_active():
    def active_share(sparsity):
        learner, context = learner_and_context(
            {"network": {"width": 32, "blocks": 1}, "learner.sparsity": sparsity}
        )
        learn(learner, context, steps=280)
        network, positions = learner.model, some_samples().positions
        return (network.trunk.stem(torch.from_numpy(network.layout.encode(positions))) > 0).float().mean()

    assert active_share(2) < active_share(0) / 2


def test_the_schedule_scales_each_group_s_own_rate(monkeypatch):
    def slow_vectors(groups, lr):
        return torch.optim.SGD([groups[0], groups[1] | {"lr": lr / 10}], lr)

    monkeypatch.setattr(OPTIMIZERS, "added", {"mine": slow_vectors})
    parameters = {"w": torch.zeros(1, 1), "b": torch.zeros(1)}
    stored = StoredOptimizer(parameters, LearnerSettings(optimizer="mine", learning_rate=1, weight_decay=0))
    for parameter in parameters.values():
        parameter.grad = -torch.ones_like(parameter)
    stored.step(1)
    stored.step(0.5)
    assert [parameter.item() for parameter in parameters.values()] == pytest.approx([1.5, 0.15])


def test_separate_networks_learn_from_batches_that_have_only_one_side():
    learner, context = learner_and_context({"network.sides": "separate", "learner.sparsity": 0.1})
    learn(learner, context, steps=1)
    samples, before = some_samples(), learner.weights()
    for _ in range(8):  # the sparsity penalty comes only every few steps
        learner.step(samples.batch(np.flatnonzero(samples.positions[:, 4] == 0)), None, context)
    assert {
        name.split(".")[0] for name, array in learner.weights().items() if (array != before[name]).any()
    } == {"goat"}
