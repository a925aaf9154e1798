"""The graph against the plain tree, brute force and the rules, on boards small enough to search through."""

import random
from dataclasses import replace

import numpy as np
import pytest
from made_up_network import chosen_moves, search_all
from small_games import OBLONG, SQUARE, brute_force

from baghzero.agents.inference.evaluators import make_evaluator
from baghzero.agents.mlp_weights import mlp_shapes
from baghzero.agents.search.mcts import MonteCarloSearch
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.env import Game, Rules
from baghzero.env.game import batch_games


def searcher(rules, games, **settings):
    """With a network that knows nothing, so that any value but 0 comes from the rules."""
    network = NetworkSettings(architecture="mlp", width=8, blocks=0)
    weights = {name: np.zeros(shape, np.float32) for name, shape in mlp_shapes(rules, network).items()}
    evaluator = make_evaluator(rules, network, weights, precision="int16")
    settings = {"algorithm": "gumbel", "discount": 1, "value_scale": 0.01} | settings
    return MonteCarloSearch(rules, SearchSettings(**settings), evaluator, games)


def is_proven(found):
    return np.abs(found.value) == 1


def wandering_games(rules, count, seed):
    """Unfinished games whose players like to take their moves back."""
    chance, games = random.Random(seed), []
    while len(games) < count:
        game = Game(rules=rules)
        while not game.outcome:
            games += [game.copy()] * (game.position.in_hand == 0)
            moves = game.legal_moves()
            back = [
                move for move in moves if game.after(move).position[:2] in [p[:2] for p in game.positions]
            ]
            game.play(chance.choice(back if back and chance.random() < 0.7 else moves))
    return games[:count]


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize("rules", [SQUARE, OBLONG], ids=["square", "oblong"])
def test_the_graph_proves_only_what_is_true_and_more_than_the_tree(rules, algorithm):
    positions, values, _ = brute_force(rules)
    truth = dict(zip(positions, values, strict=True))
    games = [Game(position, rules=rules) for position in random.Random(0).sample(positions, 500)]
    games = [game for game in games if not game.outcome]
    proven = {}
    for graph in (True, False):
        found = search_all(searcher(rules, len(games), sims=600, graph=graph, algorithm=algorithm), games)
        moves = chosen_moves(rules, found)
        proven[graph] = is_proven(found).sum()
        for row in np.flatnonzero(is_proven(found)):
            game = games[row]
            assert found.value[row] == truth[game.position]
            assert -truth[game.after(moves[row]).position] == truth[game.position]
    assert proven[True] >= proven[False] + (rules == SQUARE) > 20


@pytest.mark.parametrize("change", [{}, {"repetition": "forbidden"}, {"move_limit": 40}], ids=str)
def test_a_win_that_the_kept_graph_proves_is_won_whatever_the_history(change):
    rules = replace(SQUARE, **change)
    games = wandering_games(rules, 300, seed=1)
    search = searcher(rules, len(games), sims=200, discount=0.999)
    promised = {}
    live = np.arange(len(games))
    for ply in range(40):
        playing = [games[index] for index in live]
        found = search.run(batch_games(games), live, continued=ply > 0)
        for row, (game, move) in enumerate(zip(playing, chosen_moves(rules, found), strict=True)):
            assert found.take([row]).actions.tolist() == [legal.action for legal in game.legal_moves()]
            if search.forest.nodes[search.forest.graphs["root"][live[row]]]["proof"] == 1 and ply < 20:
                promised.setdefault(live[row], game.turn)
            game.play(move)
        if not len(live := live[[not game.outcome for game in playing]]):
            break
    assert len(promised) > 30
    assert all(games[index].outcome.winner == side for index, side in promised.items())


def test_a_kept_graph_learns_that_a_position_has_stood_twice():
    game = Game("TGGGG/GGGGG/GXXGG/GGGGG/TGGTT g @0 c1")
    search = searcher(game.rules, 1, sims=64, considered=32, proofs=False, keep=64)
    for name in ["B2B3", *2 * ["A1B2", "B3C3", "B2A1", "C3B3"]][:-1]:
        search_all(search, [game], continued=game.ply > 0)
        game.play(name)
    search_all(search, [game], continued=True)
    column = [move.name for move in game.legal_moves()].index("C3B3")
    assert search.best_line(0, column) == [game.legal_moves()[column].action]  # the game ends there


def test_images_of_a_position_share_one_evaluation():
    search = searcher(Rules(), 1, sims=21, considered=21)
    search_all(search, [Game()])
    nodes = search.forest.nodes[1 : search.forest.graphs["next_node"][0]]
    assert (nodes["in_hand"][nodes["turn"] == 1] == 19).sum() == 5  # the 21 first moves fall into 5 classes


def test_best_lines_are_legal_and_do_not_depend_on_the_batch():
    games = [Game(rules=SQUARE), *wandering_games(SQUARE, 20, seed=2)]
    search, alone = searcher(SQUARE, len(games), sims=300), searcher(SQUARE, 1, sims=300)
    found = search_all(search, games)
    assert len(search.best_line(0, found.choice[0])) > 3
    for row, game in enumerate(games):
        np.testing.assert_array_equal(search_all(alone, [game]).visits, found.take([row]).visits)
        for action in search.best_line(row, found.choice[row]):
            game.play(action)
