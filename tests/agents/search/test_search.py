"""MCTS, against mctx, exhaustive search and the rules."""

import json

import numpy as np
import pytest
from made_up_network import MadeUpNetwork, chosen_moves, search_all, search_like_mctx
from places import DATA

from baghzero.agents.search.mcts import MonteCarloSearch
from baghzero.agents.settings import SearchSettings
from baghzero.env import Game, Rules

MCTX_CASES = json.loads((DATA / "mctx-searches.json").read_text())
ALGORITHMS = ["gumbel", "puct"]


def search(games, algorithm="gumbel", **settings):
    """The moves that a search with a senseless network picks, and all that it found."""
    rules, settings = games[0].rules, SearchSettings(algorithm=algorithm, **settings)
    searcher = MonteCarloSearch(rules, settings, MadeUpNetwork(), len(games))
    found = search_all(searcher, games)
    return chosen_moves(rules, found), found, searcher


def wins_within(game, side, plies):
    """Plain exhaustive search: can `side` force a win in this many plies?"""
    if game.outcome or plies == 0:
        return bool(game.outcome) and game.outcome.winner == side
    choose = any if game.turn == side else all
    return choose(wins_within(game.after(move), side, plies - 1) for move in game.legal_moves())


@pytest.fixture(scope="module")
def forced_wins(reference):
    """For each side, positions that it wins in three plies but not in one, with their optimal moves."""
    found = {0: [], 1: []}
    for row in reference("critical-positions.tsv"):
        game = Game(row["position"])
        if row["value"] != "win" or len(found[game.turn]) == 5 or len(game.legal_moves()) > 10:
            continue
        if wins_within(game, game.turn, 3) and not wins_within(game, game.turn, 1):
            found[game.turn].append((game, row["optimal_moves"].split()))
    return found


@pytest.mark.parametrize("case", MCTX_CASES, ids=lambda case: f"{case['settings']['sims']}-sims")
def test_gumbel_search_gives_mctx_s_moves_visits_and_policy(case):
    actions, visits, policy = search_like_mctx(case)
    assert actions == case["actions"]
    assert visits == case["visits"]
    np.testing.assert_allclose(np.concatenate(policy), np.concatenate(case["policy"]), atol=1e-4)


@pytest.mark.parametrize("graph", [True, False], ids=["graph", "tree"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("side", [0, 1], ids=["goat", "tiger"])
def test_search_finds_forced_wins(forced_wins, side, algorithm, graph):
    games, optimal = zip(*forced_wins[side], strict=True)
    assert len(games) >= 3
    moves, found, _ = search(
        games, sims=3000, algorithm=algorithm, exploration=20, value_scale=0.01, graph=graph
    )
    assert all(move.name in names for move, names in zip(moves, optimal, strict=True))
    assert (found.value > 0.8).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_lost_position_has_a_negative_value_and_still_a_legal_move(algorithm):
    game = Game("TGXGT/XXXXX/XXXXX/XXXXX/TGXXT g @13 c4")  # two separate threats
    moves, found, _ = search(
        [game], sims=100, algorithm=algorithm, considered=32, exploration=100, discount=0.9
    )
    assert moves[0] in game.legal_moves()
    assert found.value[0] == pytest.approx(-0.81)


def test_search_sees_a_third_repetition_in_the_game_s_history():
    shuffle = ["B2B3", *2 * ["A1B2", "B3C3", "B2A1", "C3B3"]]
    game = Game("TGGGG/GGGGG/GXXGG/GGGGG/TGGTT g @0 c1", moves=shuffle[:-1])
    assert game.after("C3B3").outcome.termination == "repetition"
    _, found, _ = search([game], sims=64, considered=32, proofs=False)
    column = [move.name for move in game.legal_moves()].index("C3B3")
    assert np.flatnonzero(found.move_values == 0).tolist() == [column]


def test_search_stops_at_the_move_limit():
    _, found, searcher = search([Game(rules=Rules(move_limit=1))], sims=50)
    assert found.value[0] == 0 != found.network_value[0]
    assert searcher.counts["evaluations"] == 1


def test_search_never_offers_a_move_that_no_repeat_forbids():
    moves = ["B2B3", "A1B2", "B3C3", "B2A1", "C3B3"]
    game = Game("TGGGG/GGGGG/GXXGG/GGGGG/TGGTT g @0 c1", rules="no-repeat", moves=moves[:-1])
    _, found, _ = search([game], sims=30)
    offered = found.actions.tolist()
    assert offered == [move.action for move in game.legal_moves()]
    assert game.rules.board.moves_by_name[moves[-1]].action not in offered


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_result_depends_on_neither_the_batch_nor_earlier_searches(reference, algorithm):
    games = [Game(row["position"]) for row in reference("perft.tsv")]
    settings = {"sims": 40, "algorithm": algorithm, "graph": False}
    _, together, searcher = search(games, **settings)
    np.testing.assert_array_equal(search_all(searcher, games).visits, together.visits)
    alone = [search([game], **settings)[1].visits for game in games]
    np.testing.assert_array_equal(np.concatenate(alone), together.visits)


def test_puct_root_noise_replaces_its_share_of_the_prior():
    settings = SearchSettings(sims=0, algorithm="puct", noise_share=0.25)
    searcher = MonteCarloSearch(Rules(), settings, MadeUpNetwork(), 1)
    plain = search_all(searcher, [Game()]).policy
    noise = searcher.sample_noise(np.random.default_rng(0), 1)
    noisy = search_all(searcher, [Game()], noise=noise).policy
    np.testing.assert_allclose(noisy, 0.75 * plain + 0.25 * noise[0, :21] / noise[0, :21].sum(), atol=1e-6)
