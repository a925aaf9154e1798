from functools import partial

import numpy as np
import pytest
import torch

from baghzero.agents.checkpoint import in_each_network
from baghzero.agents.mlp_weights import spread_weights
from baghzero.agents.network import MlpTrunk, build_network
from baghzero.agents.settings import NetworkSettings
from baghzero.env import load_rules
from baghzero.training import load_config
from baghzero.training.config import LearnerSettings
from baghzero.training.learning.heads import HEADS
from baghzero.training.learning.learner import Learner
from baghzero.training.learning.losses import measure
from baghzero.training.learning.optimizers import SCHEDULES, StoredOptimizer
from baghzero.training.learning.shared_layers import share_weights
from baghzero.training.learning.soap import Soap
from baghzero.training.selfplay.replay import ReplayBuffer
from baghzero.training.selfplay.samples import augment
from baghzero.training.selfplay.shard import play_shard

NO_STARTS = np.zeros((0, 5), np.int64)


def shard(rules="standard", **overrides):
    config, rules = load_config("smoke", {"selfplay.games": 12, **overrides}), load_rules(rules)
    torch.manual_seed(0)
    return play_shard(config, rules, 1, build_network(rules, config.network).weights(), (0, NO_STARTS))


@pytest.mark.parametrize("steps_a_packing", [1, 30, 1000])
def test_soap_beats_adam_on_an_ill_conditioned_problem(steps_a_packing):
    def final_loss(kind):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(0, -2, 12)
        inputs, truth = torch.randn(200, 12) @ mixing.T, torch.randn(4, 12)
        weight = torch.zeros(4, 12, requires_grad=True)
        optimizer = kind([weight], 0.05)
        for step in range(1, 201):
            weight.grad = None
            (loss := (inputs @ (weight - truth).T).square().mean()).backward()
            optimizer.step()
            if kind is Soap and step % steps_a_packing == 0:
                optimizer.pack()
        return loss.item()

    soap, adam = final_loss(Soap), final_loss(torch.optim.Adam)
    assert soap < adam / 2


@pytest.mark.parametrize("name", ["standard", "aadu-puli"])
def test_shared_weights_give_every_image_of_a_position_the_same_answer(name):
    rules, samples = load_rules(name), shard(name).samples
    network = build_network(rules, NetworkSettings(width=24, blocks=1))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)

    def answers(samples):
        logits, outcome = network(torch.from_numpy(network.layout.encode(samples.positions.astype(np.int64))))
        legal = logits.gather(1, torch.from_numpy(samples.actions).long().clamp(min=0))
        return torch.cat([legal * torch.from_numpy(samples.actions >= 0), outcome], dim=1)

    turned = samples.take(np.arange(samples.size))
    augment(turned, rules, np.random.default_rng(0))
    assert not torch.allclose(answers(turned), answers(samples), atol=0.01)
    share_weights(network, len(rules.board.symmetries))
    torch.testing.assert_close(answers(turned), answers(samples), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "symmetries"), [("standard", 8), ("standard", 1), ("aadu-puli", 2)])
def test_shared_layers_give_the_dense_network_s_outputs_and_gradients(name, symmetries):
    torch.manual_seed(0)
    rules, settings = load_rules(name), NetworkSettings(width=24, blocks=2)
    shared = build_network(rules, settings)
    for parameter in shared.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    sharing = share_weights(shared, symmetries)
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
    monkeypatch.setattr(MlpTrunk, "forward", lambda trunk, inputs: trunk.stem(inputs).relu().flatten(1))
    learner, replay = learner_and_buffer()
    before = learner.weights()
    learner.learn(replay, 900, 0, np.random.default_rng(0))
    changed = {name for name, array in learner.weights().items() if (array != before[name]).any()}
    assert "trunk.stem.weight" in changed and not any("layers" in name for name in changed)


def learner_and_buffer(architecture="mlp", **settings):
    samples, replay = shard().samples, ReplayBuffer(1000, 1)
    replay.add(samples)
    network = build_network(
        load_rules("standard"), NetworkSettings(architecture=architecture, width=32, blocks=1)
    )
    return Learner(network, load_config("smoke", {"learner": settings}).learner, "cpu"), replay


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
def test_the_learner_s_policy_loss_is_the_cross_entropy_of_the_network_s_legal_logits(architecture):
    learner, replay = learner_and_buffer(architecture)
    network, samples = learner.network, replay.draw(50, np.random.default_rng(0))
    logits = network(torch.from_numpy(network.layout.encode(samples.positions.astype(np.int64))))[0].detach()
    losses = [
        -(policy[actions >= 0] * row[actions[actions >= 0].tolist()].log_softmax(0).numpy()).sum()
        for row, actions, policy in zip(logits, samples.actions, samples.policy, strict=True)
    ]
    assert measure(network, HEADS.built_in, samples, "cpu")["policy"].item() == pytest.approx(
        np.mean(losses), abs=1e-4
    )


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
    stored = StoredOptimizer(ours, LearnerSettings(optimizer=name, weight_decay=0.1))
    groups = [{"params": [theirs["w"]], "weight_decay": 0.1}, {"params": [theirs["b"]], "weight_decay": 0}]
    expected = plain(groups, lr=0.2)
    for _ in range(3):
        for parameter in (*ours.values(), *theirs.values()):
            parameter.grad = parameter.sin()
        stored.step(0.2)
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_an_auxiliary_head_means_the_same_after_its_trunk_is_made_dense():
    rules, settings = load_rules("standard"), NetworkSettings(width=32, blocks=1, heads="mine")
    shared = build_network(rules, settings)
    shared.heads["mine"] = torch.nn.Linear(32, 2)
    share_weights(shared, 8)
    dense = build_network(rules, settings, in_each_network(spread_weights, rules, settings, shared.weights()))
    inputs = (torch.rand(5, shared.layout.size) < 0.2).float()
    torch.testing.assert_close(*(each.heads["mine"](each.trunk(inputs)) for each in (shared, dense)))


def test_the_sparsity_penalty_leaves_fewer_units_active():
    def active_share(sparsity):
        learner, replay = learner_and_buffer(sparsity=sparsity)
        learner.learn(replay, 18_000, 0, rng := np.random.default_rng(0))
        network, positions = learner.network, replay.draw(200, rng).positions.astype(np.int64)
        return (network.trunk.stem(torch.from_numpy(network.layout.encode(positions))) > 0).float().mean()

    assert active_share(2) < active_share(0) / 2
