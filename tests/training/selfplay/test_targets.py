"""Targets of made-up games, worked out by hand."""

import numpy as np
import pytest
from tiny_runs import tiny_context

from baghzero.env import Game
from baghzero.env.kernels import CAPTURES, MOVE_LIMIT
from baghzero.training import Nodes, Trajectories, default_targets, value_targets
from baghzero.training.selfplay.samples import UNKNOWN_DELAY

WON, CUT_OFF = CAPTURES, MOVE_LIMIT


def made_up(*games):
    """Each game is the search's values and an ending, in which the last mover may win.

    Every position has two moves. The first was played, and the other was not searched.
    """
    values = np.concatenate([values for values, _ in games]).astype(np.float32)
    plies, endings = len(values), np.array([ending for _, ending in games])
    played = Nodes.allocate(plies, 2 * plies)
    played.positions[:], played.value[:], played.network_value[:] = Game().position, values, 0
    played.choice[:], played.move_counts[:], played.visits[:] = 0, 2, 0
    played.actions[:], played.priors[:], played.policy[:], played.move_values[:] = 1, 0.5, 0.5, np.nan
    return Trajectories(
        played=played,
        lengths=np.array([len(values) for values, _ in games]),
        move=np.zeros(plies, np.int64),
        is_random=np.zeros(plies, bool),
        by_opponent=np.zeros(plies, bool),
        inner=Nodes.allocate(0, 0),
        last_positions=played.positions[: len(games)],
        results=(endings == WON).astype(np.int64),
        endings=endings,
    )


def context_of(discount=1, preset="gumbel", **selfplay):
    return tiny_context({"search.discount": discount, "selfplay": {"td_lambda": 1, **selfplay}}, preset)


@pytest.mark.parametrize(
    ("games", "settings", "expected"),
    [
        ([([0.1, 0.2, 0.3], WON)], {"discount": 0.9}, [0.729, -0.81, 0.9]),
        ([([0.1, 0.2, 0.3], WON)], {"discount": 0.9, "td_lambda": 0}, [0.1, 0.2, 0.3]),
        ([([0.2, 0.4], WON)], {"td_lambda": 0.5}, [-0.25, 0.7]),
        ([([0.1, 0.2, 0.3], CUT_OFF)], {"discount": 0.5}, [0.075, -0.15, 0.3]),
        ([([0.1, 0.2, 0.3], CUT_OFF)], {"bootstrap": False}, [0, 0, 0]),
        ([([0, 0], WON), ([0.4], CUT_OFF), ([0], WON)], {}, [-1, 1, 0.4, 1]),
    ],
    ids=["result", "search", "mixed", "cut-off", "cut-off as a draw", "each game by itself"],
)
def test_lambda_returns(games, settings, expected):
    assert value_targets(made_up(*games), context_of(**settings)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("other_value", "other_visits", "mark", "settings", "expected"),
    [
        (0.5, 10, None, {}, [-0.3, 0.3, 1]),
        (-0.9, 10, None, {}, [1, -1, 1]),
        (0.5, 9, None, {}, [1, -1, 1]),
        (0.5, 0, None, {"preset": "default"}, [-0.3, 0.3, 1]),
        (0.5, 10, "by_opponent", {}, [1, -1, 1]),
        (0.5, 10, "is_random", {}, [-0.5, 0.5, 1]),
        # From the end: 0.5 * 0.8; then 0.5 * max(-0.8 * 0.4, 0.5 - 0.2); then 0.5 * -0.8 * 0.15.
        (0.5, 10, None, {"td_lambda": 0.5, "discount": 0.8}, [-0.06, 0.15, 0.4]),
    ],
    ids=[
        "taken back",
        "within the margin",
        "hardly searched",
        "best-first has valued every move",
        "an opponent's blunder",
        "a random move pays no margin",
        "with lambda and a discount",
    ],
)
def test_hindsight_takes_back_a_losing_move_that_had_a_good_alternative(
    other_value, other_visits, mark, settings, expected
):
    game = made_up(([0, 0, 0], WON))
    game.played.visits[2:4] = 20, other_visits
    game.played.move_values[2:4] = 0.9, other_value
    if mark:
        getattr(game, mark)[1] = True
    targets = value_targets(game, context_of(hindsight_margin=0.2, **settings))
    assert targets == pytest.approx(expected, abs=1e-6)
    assert value_targets(game, context_of(weighting="none")).tolist() == [1, -1, 1]


def test_capture_credit_mixes_a_cut_off_game_s_value_with_the_captures():
    games = made_up(([0.2], CUT_OFF), ([0.2], CUT_OFF), ([0.2], WON))
    games.played.positions[:, 3:] = (3, 1), (3, 0), (3, 1)  # 3 captures of 5, and the side to move
    assert value_targets(games, context_of(capture_credit=0.5)) == pytest.approx([0.4, -0.2, 1])


def test_only_a_won_game_tells_the_delay():
    samples = default_targets(made_up(([0, 0, 0], WON), ([0, 0], CUT_OFF), ([0], WON)), context_of(0.9))
    assert samples.delay == pytest.approx([0.271, 0.19, 0.1, UNKNOWN_DELAY, UNKNOWN_DELAY, 0.1])


def test_an_inner_node_is_a_sample_with_the_search_s_value():
    inner = made_up(([0.25, -0.5], CUT_OFF)).played
    samples = default_targets(made_up(([0], WON))._replace(inner=inner), context_of(0.9))
    assert samples.value == pytest.approx([0.9, 0.25, -0.5])
    assert samples.surprise == pytest.approx([0.9, 0.25, 0.5])
    assert samples.delay == pytest.approx([0.1, UNKNOWN_DELAY, UNKNOWN_DELAY])


@pytest.mark.parametrize(("min_visits", "kept"), [(1, [0.1, 0.2, 0.3]), (3, [0.2, 0.3]), (4, [0.3]), (9, [])])
def test_inner_nodes_with_few_visits_are_left_out_and_plies_never(min_visits, kept):
    inner = made_up(([0.1, 0.2, 0.3], CUT_OFF)).played
    inner.visits[:] = [0, 0, 1, 1, 0, 7]  # with the visit that expanded it, the nodes have 1, 3 and 8
    context = context_of(0.9, "default", min_visits=min_visits)
    samples = default_targets(made_up(([0], WON))._replace(inner=inner), context)
    assert samples.value == pytest.approx([0.9, *kept])
    assert default_targets(made_up(([0], WON)), context).size == 1
