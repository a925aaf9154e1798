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
from baghzero.agents.patterns.layout import SYMMETRY_BITS, pattern_shapes, windows_of
from baghzero.agents.settings import NetworkSettings
from baghzero.env import Game, InputError, Rules, Side, load_rules
from baghzero.env.game import batch_games
from baghzero.training import Samples, TrainConfig
from baghzero.training.context import Context
from baghzero.training.learning.forward import torch_forward
from baghzero.training.learning.losses import default_loss, targets_of
from baghzero.training.learning.patterns import CompiledPatterns, TorchPatterns
from baghzero.training.selfplay.samples import UNKNOWN_DELAY, apply_symmetries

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
    """With random targets and weights, and some delays unknown."""
    rng, count = np.random.default_rng(0), len(games)
    legal = [[move.action for move in game.legal_moves()] for game in games]
    win, draw, loss = rng.dirichlet(np.ones(3), count).T
    samples = Samples.of(
        positions=np.array([game.position for game in games]),
        value=win - loss,
        move_counts=list(map(len, legal)),
        actions=np.concatenate(legal),
        policy=np.concatenate([rng.dirichlet(np.ones(len(actions))) for actions in legal]),
        draw=draw,
        delay=np.where(rng.random(count) < 0.3, UNKNOWN_DELAY, rng.random(count)),
    )
    return samples.batch(np.arange(count), rng.uniform(0.5, 2, count))


def test_the_standard_board_has_nine_squares_and_twelve_lines():
    squares = {
        tuple(5 * (top + row) + left + column for row in range(3) for column in range(3))
        for top in range(3)
        for left in range(3)
    }
    lines = {line for line in Rules().board.lines if len(line) == 5}
    assert set(windows_of(Rules().board)) == squares | lines and len(lines) == 12


def turned(rules, positions, symmetry):
    images = positions.copy()
    no_actions = np.zeros((len(images), 0), np.int16)
    apply_symmetries(rules.tables, np.full(len(images), symmetry), images, no_actions)
    return images


def make_rows_of_symmetric_patterns_symmetric(trunk, symmetries):
    """A pattern that is its own image reads its row in one order, where turning it would ask for another."""
    for entries in (trunk.entries, trunk.count_entries):
        rows, patterns = (entries >> SYMMETRY_BITS).unique(return_counts=True)
        rows = rows[patterns != symmetries]  # any other row has one pattern for each symmetry
        table = trunk.policy_table.data
        table[rows] = table[rows, : 64 // symmetries].repeat(1, symmetries)


@pytest.mark.parametrize("rules", [Rules(), SQUARE, OBLONG, load_rules("aadu-puli")])
def test_a_turned_position_has_the_same_units_in_another_order(rules):
    network, symmetries = network_of(rules), len(rules.board.symmetries)
    make_rows_of_symmetric_patterns_symmetric(network.trunk, symmetries)
    network.trunk._policy_entries = None  # read every window, since the policy's own need not be symmetric
    positions = np.array([game.position for game in unfinished_games(rules, 100)])

    def policy_units(symmetry):
        inputs = network.layout.encode(turned(rules, positions, symmetry))
        return network.trunk(torch.from_numpy(inputs))[:, :64].detach()

    upright, *images = map(policy_units, range(symmetries))
    for units in images:
        torch.testing.assert_close(units.sort().values, upright.sort().values, atol=1e-5, rtol=0)
        assert not torch.allclose(units, upright)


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


def context_with(rules, **learner):
    return Context(rules, TrainConfig(learner={"schedule": "constant", **learner}))


def descending_plainly(network):
    """A forward pass and a context in which a table's row moves by just its gradient."""
    forward = CompiledPatterns(network)
    forward.squares[:] = 1e12  # so large that Adagrad's step is the rate, over 1e6, times the gradient
    config = TrainConfig(learner={"schedule": "constant", "table_memory": 1e9})
    beyond_its_limit = config.learner.model_copy(update={"table_rate": 1e6})
    return forward, Context(network.layout.rules, config.model_copy(update={"learner": beyond_its_limit}))


def assert_same_gradients(compiled, plain, tables):
    """Of the tables, which show theirs by how they moved, or else of all the other parameters."""
    for (name, ours), theirs in zip(compiled.named_parameters(), plain.parameters(), strict=True):
        if name.endswith("_table") == tables:
            gradient = theirs.detach() - ours if tables else ours.grad
            largest = float(theirs.grad.abs().max())
            assert largest > 1e-3, name
            torch.testing.assert_close(gradient, theirs.grad, atol=1e-3 * largest, rtol=0, msg=name)


@pytest.mark.parametrize("case", CASES)
def test_the_compiled_gradients_of_any_loss_agree_with_autograd(case):
    rules, *size = CASES[case]
    plain, batch = network_of(rules, *size), batch_of(unfinished_games(rules, 100))
    compiled = copy.deepcopy(plain)
    forward, context = descending_plainly(compiled)
    some_loss(torch_forward(plain, batch, context), batch).backward()
    some_loss(forward(batch, context), batch).backward()
    assert_same_gradients(compiled, plain, tables=False)
    assert_same_gradients(compiled, plain, tables=True)


def learn_in_torch(network, batch):
    """Leave `default_loss`'s gradients in the network. Returns its curves, and the value's errors."""
    context = context_with(network.layout.rules)
    outputs = torch_forward(network, batch, context)
    default_loss(outputs, targets_of(batch, context, "cpu"), context).backward()
    win, _, loss = outputs["value"].detach().softmax(dim=1).numpy().T
    return context.curves, np.abs(win - loss - batch.value)


@pytest.mark.parametrize("case", CASES)
def test_the_compiled_default_loss_agrees_with_torch_s_and_so_do_its_gradients(case):
    """The tables are held still, since otherwise each sample would see the steps of those before it."""
    rules, *size = CASES[case]
    plain, batch = network_of(rules, *size), batch_of(unfinished_games(rules, 100))
    compiled, context = copy.deepcopy(plain), context_with(rules, table_rate=0)
    curves, errors = learn_in_torch(plain, batch)
    np.testing.assert_allclose(CompiledPatterns(compiled).learn(batch, context), errors, atol=1e-4)
    for name in ("loss/policy", "loss/value", "loss/delay"):
        assert context.curves[name] == pytest.approx(curves[name], rel=1e-4)
    assert_same_gradients(compiled, plain, tables=False)


@pytest.mark.parametrize("case", CASES)
def test_under_the_compiled_default_loss_a_sample_moves_the_tables_by_its_gradient(case):
    rules, *size = CASES[case]
    games = unfinished_games(rules, 100)
    for side in Side:
        game = next(game for game in games if game.turn == side and len(game.legal_moves()) > 1)
        plain, batch = network_of(rules, *size), batch_of([game])
        compiled = copy.deepcopy(plain)
        forward, context = descending_plainly(compiled)
        forward.learn(batch, context)
        curves, _ = learn_in_torch(plain, batch)
        assert_same_gradients(compiled, plain, tables=True)
        assert context.curves == {name: pytest.approx(curve, abs=1e-4) for name, curve in curves.items()}


def test_a_row_takes_adagrad_s_step():
    plain, batch = network_of(Rules()), batch_of([Game(moves=["B1"])])
    compiled = copy.deepcopy(plain)
    context = context_with(Rules(), table_rate=0.1, table_memory=4, batch_size=2)
    some_loss(torch_forward(plain, batch, context), batch).backward()
    forward = CompiledPatterns(compiled)
    forward.squares[:] = 0.3
    some_loss(forward(batch, context), batch).backward()
    row = int(plain.trunk.count_entries[19, 0, 1]) >> SYMMETRY_BITS  # it is read only once
    gradient = plain.trunk.value_table.grad[row]
    step = 0.1 * gradient / (0.75 * 0.3 + gradient.square().mean() + 1e-4 / 2**2).sqrt()
    torch.testing.assert_close(compiled.trunk.value_table[row], plain.trunk.value_table[row].detach() - step)


def test_in_torch_a_row_takes_one_step_for_a_batch_and_leaks_for_each_use():
    plain, batch = network_of(Rules()), batch_of([Game(moves=[move]) for move in ("B1", "C3", "B2")])
    trained = copy.deepcopy(plain)
    context = context_with(Rules(), table_rate=0.1, table_memory=4, batch_size=2)
    some_loss(torch_forward(plain, batch, context), batch).backward()
    forward = TorchPatterns(trained)
    forward.squares[:] = 0.3
    some_loss(forward(batch, context), batch).backward()
    row, unused = (int(plain.trunk.count_entries[in_hand, 0, 1]) >> SYMMETRY_BITS for in_hand in (19, 5))
    for name in ("trunk.value_table", "trunk.policy_table"):
        before, after = plain.get_parameter(name), trained.get_parameter(name)
        gradient = before.grad[row]
        step = 0.1 * gradient / (0.75**3 * 0.3 + gradient.square().mean() + 1e-4 / 2**2).sqrt()
        torch.testing.assert_close(after[row], before[row] - step)
        assert torch.equal(after[unused], before[unused]) and after.grad is None
    assert (forward.squares[:, unused] == 0.3).all()


def test_low_precision_products_do_not_change_which_rows_are_read():
    network, batch = network_of(Rules()), batch_of(unfinished_games(Rules(), 100))
    inputs = torch.from_numpy(network.layout.encode(batch.positions))
    exact, _ = network.trunk.look_up(inputs)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(network.trunk.look_up(inputs)[0], exact)


def test_tables_that_would_not_fit_are_refused():
    with pytest.raises(InputError, match="MiB.*network.width"):
        pattern_shapes(load_rules("aadu-puli"), NetworkSettings(width=1024))
