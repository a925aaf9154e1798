"""The best-first search, against plain minimax, exact solutions and the rules."""

import random
from dataclasses import replace

import numpy as np
import pytest
from small_games import SQUARE, brute_force

from baghzero.agents import SearchAgent
from baghzero.env import Game, InputError, Position, Rules, load_rules

LAST_CAPTURE = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"


def made_up_values(positions):
    return np.sin(positions @ np.array([0.37, 0.11, 1.3, 2.9, 0.7])) / 2


def level(positions):
    return np.zeros(len(positions))


def value_after(game, move):
    return -made_up_values(np.array([game.after(move).position]))[0]


def test_one_simulation_values_every_move_and_plays_the_best():
    game = Game(moves=["C3"])
    (decision,) = SearchAgent(made_up_values, sims=1, discount=0.9).decide([game])
    expected = {move.action: 0.9 * value_after(game, move) for move in game.legal_moves()}
    np.testing.assert_allclose(decision.move_values[list(expected)], list(expected.values()), atol=1e-5)
    assert np.isnan(decision.move_values).sum() == len(decision.move_values) - len(expected)
    assert decision.move.action == max(expected, key=expected.get)
    assert decision.value == pytest.approx(max(expected.values()), abs=1e-5) and decision.wdl is None


def test_a_simulation_backs_up_the_best_reply_and_not_the_mean():
    game = Game(moves=["C3"])
    (decision,) = SearchAgent(made_up_values, sims=2, discount=1).decide([game])
    first = max(game.legal_moves(), key=lambda move: value_after(game, move))
    reply = max(value_after(game.after(first), move) for move in game.after(first).legal_moves())
    assert decision.visits[first.action] == decision.visits.sum() == 1
    assert decision.move_values[first.action] == pytest.approx(-reply, abs=1e-5)


def test_the_prior_saves_evaluations():
    def asked(prune):
        counts = []

        def evaluate(positions):
            counts.append(len(positions))
            return made_up_values(positions), np.tile(np.arange(217) % 7, (len(positions), 1))

        SearchAgent(evaluate, sims=50, prune=prune).decide([Game()])
        return sum(counts)

    assert asked(0.3) < 0.6 * asked(0)


@pytest.mark.parametrize("graph", [True, False])
def test_it_finds_the_forced_wins_of_a_solved_game_against_a_misleading_prior(graph):
    positions, values, plies = brute_force(SQUARE)
    exact = dict(zip(positions, values, strict=True))
    won = [
        each
        for each, value, left in zip(positions, values, plies, strict=True)
        if value == 1 and 3 <= left <= 5
    ]
    games = [Game(position, rules=SQUARE) for position in random.Random(0).sample(won, 40)]
    logits = 3.0 * (np.arange(len(SQUARE.board.moves)) % 5)
    agent = SearchAgent(
        lambda rows: (level(rows), np.tile(logits, (len(rows), 1))),
        rules=SQUARE,
        sims=2000,
        prune=0.9,
        graph=graph,
    )
    for game, decision in zip(games, agent.decide(games), strict=True):
        assert exact[Position(*game.after(decision.move).position)] == -1
        assert decision.value > 0.9


def tigers_are_winning(positions):
    return np.where(positions[:, 4] == 1, 0.9, -0.9)


def shuffled(rules, plies):
    """A game in which a goat and a tiger have gone back and forth."""
    game = Game("TXGGT/GGGGG/GGGGG/GGGGG/TXGGT g @0 c1", rules=rules)
    for move in (["C5B5", "A1B1", "B5C5", "B1A1"] * 2)[:plies]:
        game.play(move)
    return game


def test_a_third_repetition_is_a_draw_and_a_second_is_not():
    agent = SearchAgent(lambda positions: -tigers_are_winning(positions), sims=40, optimism=5)
    back = Rules().board.moves_by_name["B1A1"].action
    second, third = agent.decide([shuffled(Rules(), 3), shuffled(Rules(), 7)])
    assert third.move.action == back and third.move_values[back] == 0
    assert second.move_values[back] <= 0 and second.visits[back] > 0 and len(third.line) == 1


def test_forbidden_repeats_are_never_played():
    rules = load_rules("no-repeat")
    game = shuffled(rules, 3)
    (decision,) = SearchAgent(made_up_values, rules=rules, sims=30).decide([game])
    assert set(np.flatnonzero(~np.isnan(decision.move_values))) == {
        move.action for move in game.legal_moves()
    }
    assert np.isnan(decision.move_values[rules.board.moves_by_name["B1A1"].action])


def test_the_move_limit_ends_a_lead():
    values = [
        SearchAgent(tigers_are_winning, sims=200, optimism=5)
        .decide([Game(rules=replace(Rules(), move_limit=limit), moves=["C3"])])[0]
        .value
        for limit in (2, 400)
    ]
    assert values[0] == 0 and values[1] > 0.8


def test_a_game_s_answer_does_not_depend_on_its_batch_or_on_earlier_calls():
    games = [Game(), Game(moves=["C3"]), Game(LAST_CAPTURE), shuffled(Rules(), 2)]
    agent = SearchAgent(made_up_values, sims=60)
    for game, together in zip(games, agent.decide(games), strict=True):
        np.testing.assert_array_equal(agent.decide([game])[0].move_values, together.move_values)


@pytest.mark.parametrize("algorithm", ["best-first", "gumbel", "puct"])
def test_every_algorithm_takes_a_user_s_function(algorithm):
    assert (
        SearchAgent(level, sims=30, algorithm=algorithm).decide([Game(LAST_CAPTURE)])[0].move.name == "A1C1"
    )


def test_wrong_answers_and_options_are_refused_by_name():
    with pytest.raises(InputError, match=r"finite values of shape \(1,\)"):
        SearchAgent(lambda positions: np.full(len(positions), np.nan)).decide([Game()])
    with pytest.raises(InputError, match="considered does not apply with algorithm = best-first"):
        SearchAgent(level, considered=4)
