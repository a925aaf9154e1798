import random

import numpy as np
import pytest

from baghzero.env import Game, InputError, Termination, observe, parse_position, successors


def random_positions(rules):
    chance, positions = random.Random(0), []
    for _ in range(20):
        game = Game(rules=rules)
        while not game.outcome:
            game.play(chance.choice(game.legal_moves()))
        positions += game.positions
    return positions


def test_successors_count_what_an_independent_solver_does():
    positions = [Game().position]
    for leaves in (21, 252, 5052, 68204):
        positions = successors(positions).positions
        assert len(positions) == leaves


@pytest.mark.parametrize("rules", ["standard", "aadu-puli", "capture-all"])
def test_successors_are_the_moves_of_a_game(rules):
    positions = random_positions(rules)
    expected = []
    for parent, position in enumerate(positions):
        game = Game(position, rules=rules)
        for move in game.legal_moves():
            after = game.after(move)
            assert not after.outcome or after.outcome.winner == game.turn
            ending = after.outcome and after.outcome.termination
            expected.append((parent, move.action, list(after.position), bool(ending), ending))
    columns = successors(np.array(positions), rules)
    assert list(zip(*(column.tolist() for column in columns), strict=True)) == expected


@pytest.mark.parametrize(
    ("position", "move", "termination"),
    [
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4", "A1C1", Termination.CAPTURES),
        ("TGGGT/GGXGG/GXXXG/GGXGG/TGGGT g @4 c0", "C3", Termination.TIGERS_BLOCKED),
    ],
)
def test_a_winning_move_says_how_it_ends_the_game(position, move, termination):
    moves = successors([parse_position(position)])
    assert moves.actions[moves.finished].tolist() == [Game(position).play(move).action]
    assert moves.terminations[moves.finished][0] is termination
    assert len(successors(moves.positions[moves.finished]).actions) == 0


@pytest.mark.parametrize("kind", ["flat", "planes"])
@pytest.mark.parametrize("rules", ["standard", "aadu-puli"])
def test_a_batch_is_observed_as_each_position_is(rules, kind):
    positions = random_positions(rules)
    expected = [observe(Game(position, rules=rules), kind) for position in positions]
    np.testing.assert_array_equal(observe(np.asfortranarray(positions), kind, rules=rules), expected)
    assert observe([], kind, rules=rules).shape == (0, *expected[0].shape)


@pytest.mark.parametrize("function", [successors, observe])
@pytest.mark.parametrize(
    "positions",
    [
        Game().position,
        [Game()],
        "text",
        np.zeros((2, 4)),
        [(-1, 0, 20, 0, 0)],
        [Game(rules="aadu-puli").position],
    ],
)
def test_anything_but_possible_positions_is_refused(function, positions):
    with pytest.raises(InputError, match="Position"):
        function(positions)
