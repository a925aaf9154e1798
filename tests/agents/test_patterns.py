"""The pattern network: its windows by the board's geometry, and its kernels against the torch module."""

import copy
import random

import numpy as np
import pytest
import torch
from places import ROOT
from small_games import OBLONG, SQUARE, grid_rules

from baghzero.agents.inference.bare import ask_network
from baghzero.agents.inference.patterns import PatternEvaluator
from baghzero.agents.inference.torch_evaluator import TorchEvaluator
from baghzero.agents.network import build_network
from baghzero.agents.patterns.layout import pattern_shapes, windows_of
from baghzero.agents.settings import NetworkSettings
from baghzero.env import Game, InputError, Rules, load_rules
from baghzero.env.game import batch_games
from baghzero.training import Samples
from baghzero.training.learning.forward import TorchForward
from baghzero.training.learning.patterns import PatternForward
from baghzero.training.selfplay.samples import turn_samples

CASES = {
    "standard": (Rules(), 64, 1),
    "wide and deep": (Rules(), 128, 2),
    "capture-all": (load_rules("capture-all"), 64, 1),
    "aadu-puli": (load_rules("aadu-puli"), 64, 1),
    "three tigers": (load_rules(ROOT / "examples" / "three-tigers.toml"), 64, 1),
    "oblong": (OBLONG, 128, 1),
    "one long line": (grid_rules(2, 16, tigers=(0,), goats=9, captures=2), 64, 1),
}


def unfinished_games(rules, count):
    rng, games = random.Random(0), []
    while len(games) < count:
        game = Game(rules=rules)
        for _ in range(rng.randrange(70)):
            if not game.outcome:
                game.play(rng.choice(game.legal_moves()))
        games += [] if game.outcome else [game]
    return games


def network_of(rules, width=64, blocks=1):
    """With tops that differ, and no bias of zero."""
    torch.manual_seed(0)
    network = build_network(rules, NetworkSettings(width=width, blocks=blocks))
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def batch_of(games):
    legal = [[move.action for move in game.legal_moves()] for game in games]
    actions = np.concatenate(legal)
    positions = np.array([game.position for game in games])
    samples = Samples.of(positions, np.zeros(len(games)), list(map(len, legal)), actions, 0 * actions)
    return samples.batch(np.arange(len(games)))


def test_the_standard_board_has_nine_squares_and_twelve_lines():
    squares = {
        tuple(5 * (top + row) + left + column for row in range(3) for column in range(3))
        for top in range(3)
        for left in range(3)
    }
    lines = {line for line in Rules().board.lines if len(line) == 5}
    assert set(windows_of(Rules().board)) == squares | lines and len(lines) == 12


@pytest.mark.parametrize("rules", [Rules(), SQUARE, OBLONG, load_rules("aadu-puli")])
def test_a_turned_position_has_the_same_units_in_another_order(rules):
    """Exactly so where no window's pattern is its own image, since such a pattern's row is not symmetric."""
    network = network_of(rules)
    positions = np.array([game.position for game in unfinished_games(rules, 300)])
    symmetries = len(rules.board.symmetries)
    # Making each row's blocks equal gives the symmetric patterns symmetric rows too, but hides the order. So
    # first the rows are checked in that way, and then the order on the positions that need no such help.
    images = []
    for symmetry in range(symmetries):
        images.append(positions.copy())
        turn_samples(rules.tables, np.full(300, symmetry), images[-1], np.zeros((300, 0), np.int16))
    trunk = network.trunk
    for entries in (trunk.entries, trunk.count_entries.flatten()):
        rows, reads = (entries // 8).unique(return_counts=True)
        for row in rows[reads != symmetries]:  # fewer patterns than symmetries share it
            trunk.policy_table.data[row] = trunk.policy_table.data[row, : 64 // symmetries].repeat(symmetries)
    trunk._policy_entries = None  # all the windows, so that their set is symmetric
    units = [trunk(torch.from_numpy(network.layout.encode(image)))[:, :64].detach() for image in images]
    for turned in units[1:]:
        torch.testing.assert_close(turned.sort().values, units[0].sort().values, atol=1e-5, rtol=0)
        assert not torch.allclose(turned, units[0])


@pytest.mark.parametrize("case", CASES)
def test_the_compiled_evaluator_agrees_with_torch(case):
    rules, *size = CASES[case]
    network, games = network_of(rules, *size), batch_games(unfinished_games(rules, 100))
    ours = ask_network(rules, PatternEvaluator(rules, network.settings, network.weights()), games)
    theirs = ask_network(rules, TorchEvaluator(network, "cpu"), games)
    np.testing.assert_allclose(ours.nodes.policy, theirs.nodes.policy, atol=1e-5)
    np.testing.assert_allclose(ours.wdl, theirs.wdl, atol=1e-4)
    assert theirs.nodes.value.std() > 0.01


def some_loss(outputs, batch):
    generator = torch.Generator().manual_seed(1)
    outputs = outputs | {"policy": outputs["policy"] * torch.from_numpy(batch.actions >= 0)}
    return sum(
        (outputs[name] * torch.randn(outputs[name].shape, generator=generator)).sum()
        for name in sorted(outputs)
    )


@pytest.mark.parametrize("case", CASES)
def test_the_compiled_gradients_agree_with_autograd(case):
    rules, *size = CASES[case]
    plain, batch = network_of(rules, *size), batch_of(unfinished_games(rules, 100))
    compiled = copy.deepcopy(plain)
    some_loss(TorchForward(plain, "cpu")(batch), batch).backward()
    forward = PatternForward(compiled)
    some_loss(forward(batch), batch).backward()
    forward.squares[:] = 1e12  # so large that Adagrad's step is the rate, over 1e6, times the gradient
    forward.update_tables(rate=1e6, memory=1e30, batch_size=1)
    for (name, ours), theirs in zip(compiled.named_parameters(), plain.parameters(), strict=True):
        gradient = theirs.detach() - ours if name.endswith("_table") else ours.grad
        torch.testing.assert_close(gradient, theirs.grad, atol=1e-3, rtol=1e-3, msg=name)
        assert theirs.grad.abs().max() > 0.01


def test_a_row_takes_adagrad_s_step():
    plain, batch = network_of(Rules()), batch_of([Game(moves=["B1"])])
    compiled = copy.deepcopy(plain)
    some_loss(TorchForward(plain, "cpu")(batch), batch).backward()
    forward = PatternForward(compiled)
    some_loss(forward(batch), batch).backward()
    forward.squares[:] = 0.3
    forward.update_tables(rate=0.1, memory=4, batch_size=1)
    row = int(plain.trunk.count_entries[19, 0, 1]) // 8  # it is read only once
    gradient = plain.trunk.value_table.grad[row]
    step = 0.1 * gradient / (0.75 * 0.3 + gradient.square().mean() + 1e-4).sqrt()
    torch.testing.assert_close(compiled.trunk.value_table[row], plain.trunk.value_table[row].detach() - step)


def test_tables_that_would_not_fit_are_refused():
    with pytest.raises(InputError, match="MiB.*network.width"):
        pattern_shapes(load_rules("aadu-puli"), NetworkSettings(width=1024))
