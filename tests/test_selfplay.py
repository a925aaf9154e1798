import numpy as np
import pytest
import torch

from baghzero.agents.network import build_network
from baghzero.agents.settings import NetworkSettings
from baghzero.agents.tree import SearchResult
from baghzero.env import Game, Position, load_rules
from baghzero.env.kernels import CAPTURES, MOVE_LIMIT, ONGOING, canonical
from baghzero.training import load_config
from baghzero.training.learner import Learner
from baghzero.training.optimizer import Soap
from baghzero.training.replay import ReplayBuffer
from baghzero.training.samples import STORED_MOVES, Samples
from baghzero.training.selfplay import Ply, play_shard, value_targets
from baghzero.training.shared_mlp import SharedMlp
from baghzero.training.symmetry import SharedWeights, turn_at_random

NO_STARTS = np.zeros((0, 5), np.int64)


def shard(rules="standard", **overrides):
    config, rules = load_config("smoke", {"selfplay.games": 12, **overrides}), load_rules(rules)
    torch.manual_seed(0)
    return play_shard(config, rules, build_network(rules, config.network).weights(), NO_STARTS, 1, 0)


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize("name", ["standard", "no-repeat", "capture-all", "aadu-puli"])
def test_samples_are_canonical_positions_with_a_policy_over_their_legal_moves(name, algorithm):
    played = shard(name, **{"search.algorithm": algorithm})
    counts, samples = played.counts, played.samples
    assert (
        sum(counts[key] for key in ("tiger_wins", "goat_wins", "draws", "cut_off")) == counts["games"] == 12
    )
    for row in range(samples.size):
        game = Game(Position(*samples.positions[row].tolist()), rules=name)
        assert canonical(game.rules.tables, game.position)[0] == game.position
        stored, legal = (
            set(samples.actions[row].tolist()) - {-1},
            {move.action for move in game.legal_moves()},
        )
        assert stored == legal or (stored < legal and (name == "no-repeat" or len(stored) == STORED_MOVES))
        assert samples.policy[row].sum() == pytest.approx(1, abs=0.01) or len(legal) > STORED_MOVES
    value, draw = samples.outcome.T
    assert (draw >= -1e-5).all()
    assert (np.abs(value) + draw <= 1 + 1e-5).all()


@pytest.mark.parametrize("architecture", ["mlp", "conv"])
def test_search_threads_give_the_same_samples_every_time(architecture):
    settings = {"selfplay.max_plies": 6, "network.architecture": architecture, "network.width": 8}
    first, second = (shard(**settings, **{"selfplay.threads": 3}) for _ in range(2))
    assert first.counts["games"] == 36
    for ours, theirs in zip(first.samples, second.samples, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def one_game(values, ending, policy=(1.0, 0.0)):
    """Plies in which the search said `values`, and column 0 was played. The last mover wins by capture."""
    plies = []
    for number, value in enumerate(values):
        found, last = SearchResult.allocate(1, 2), number == len(values) - 1
        found.outcome[0], found.policy[0] = (value, 0), policy
        zero, endings = np.zeros(1, int), np.array([ending if last else ONGOING])
        plies.append(Ply(zero, None, found, zero, endings, np.array([int(last and ending == CAPTURES)]), 0))
    return plies


@pytest.mark.parametrize(
    ("plies", "td_lambda", "discount", "expected"),
    [
        (one_game([0.1, 0.2, 0.3], CAPTURES), 1, 0.9, [0.729, -0.81, 0.9]),
        (one_game([0.1, 0.2, 0.3], CAPTURES), 0, 0.9, [0.1, 0.2, 0.3]),
        (one_game([0.2, 0.4], CAPTURES), 0.5, 1, [-0.25, 0.7]),
        (one_game([0.1, 0.2, 0.3], MOVE_LIMIT), 1, 1, [0.3, -0.3, 0.3]),
        (one_game([0.2], CAPTURES, policy=(0.2, 0.8)), 1, 1, [0.4]),
    ],
    ids=["result", "search", "mixed", "cut-off", "explored"],
)
def test_value_targets(plies, td_lambda, discount, expected):
    assert np.concatenate(value_targets(plies, td_lambda, discount))[:, 0] == pytest.approx(expected)


def test_the_buffer_keeps_and_draws_only_the_newest_samples():
    replay, rng = ReplayBuffer(capacity=50, window=0.5), np.random.default_rng(0)
    for first, size, oldest in [(0, 20, 0), (20, 20, 20), (40, 20, 30), (60, 70, 80), (130, 5, 85)]:
        samples = Samples.allocate(size)
        samples.surprise[:] = np.arange(first, first + size)
        replay.add(samples)
        assert set(replay.draw(2000, rng).surprise) == set(range(oldest, first + size))


def test_soap_beats_adam_on_an_ill_conditioned_problem():
    def final_loss(make_step):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(12, 12)).Q * torch.logspace(0, -2, 12)
        inputs, truth = torch.randn(200, 12) @ mixing.T, torch.randn(4, 12)
        weight = torch.zeros(4, 12, requires_grad=True)
        step = make_step(weight)
        for _ in range(200):
            weight.grad = None
            (loss := (inputs @ (weight - truth).T).square().mean()).backward()
            step()
        return loss.item()

    def soap(weight):
        optimizer = Soap({"weight": weight}, weight_decay=0)
        return lambda: optimizer.step(0.05)

    assert final_loss(soap) < final_loss(lambda weight: torch.optim.Adam([weight], 0.05).step) / 2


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
    turn_at_random(turned, rules, np.random.default_rng(0))
    assert not torch.allclose(answers(turned), answers(samples), atol=0.01)
    SharedWeights(network)
    torch.testing.assert_close(answers(turned), answers(samples), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "symmetric"), [("standard", True), ("standard", False), ("aadu-puli", True)]
)
def test_the_transformed_pass_gives_the_dense_network_s_outputs_and_gradients(name, symmetric):
    torch.manual_seed(0)
    network = build_network(load_rules(name), NetworkSettings(width=24, blocks=2))
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    shared = SharedWeights(network, symmetric)
    model, inputs = SharedMlp(shared), (torch.rand(30, network.layout.size) < 0.2).float()

    heads, features = ("goat_policy", "tiger_policy", "outcome"), model.trunk(inputs)[0]
    ours = torch.cat([model.linear(head, features) for head in heads], dim=1)
    dense = torch.cat([network.get_submodule(head)(network.trunk(inputs)) for head in heads], dim=1)
    torch.testing.assert_close(ours, dense, atol=1e-4, rtol=1e-4)
    (ours.sin().mean() + dense.sin().mean()).backward()
    for key, parameter in network.named_parameters():
        summed = np.bincount(
            shared.sources[key].flatten(), parameter.grad.flatten(), minlength=shared.parameters[key].numel()
        )
        np.testing.assert_allclose(shared.parameters[key].grad.flatten(), summed, atol=1e-5)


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
    network, samples = learner.averaged, replay.draw(50, np.random.default_rng(0))
    logits = network(torch.from_numpy(network.layout.encode(samples.positions.astype(np.int64))))[0].detach()
    losses = [
        -(policy[actions >= 0] * row[actions[actions >= 0].tolist()].log_softmax(0).numpy()).sum()
        for row, actions, policy in zip(logits, samples.actions, samples.policy, strict=True)
    ]
    assert learner._measure(samples)[0][0].item() == pytest.approx(np.mean(losses), abs=1e-4)


def test_the_sparsity_penalty_leaves_fewer_units_active():
    def active_share(sparsity):
        learner, replay = learner_and_buffer(sparsity=sparsity)
        learner.learn(replay, 6000, 0, rng := np.random.default_rng(0))
        network, positions = learner.averaged, replay.draw(200, rng).positions.astype(np.int64)
        return (network.trunk.stem(torch.from_numpy(network.layout.encode(positions))) > 0).float().mean()

    assert active_share(2) < active_share(0) / 2


def test_full_capture_credit_values_a_cut_off_game_by_its_captures():
    settings = {"max_plies": 1, "random_starts": 1, "replay_starts": 0, "capture_credit": 1}
    samples = shard("capture-all", selfplay=settings).samples
    captured, tigers_turn = samples.positions[:, 3].astype(float), samples.positions[:, 4] == 1
    assert captured.max() > 5
    np.testing.assert_allclose(samples.outcome[:, 0], np.where(tigers_turn, 1, -1) * captured / 20, atol=1e-3)
