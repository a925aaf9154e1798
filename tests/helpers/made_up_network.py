"""A network that is a seeded function of the position, so that two searches can be given the same one."""

import numpy as np

from baghzero.agents.search.base import Evaluator
from baghzero.agents.search.mcts import MonteCarloSearch
from baghzero.agents.search.memory import max_moves
from baghzero.agents.settings import SearchSettings
from baghzero.env import Game, Position, Rules
from baghzero.env.game import batch_games
from baghzero.env.kernels import canonical

RULES = Rules()
ACTIONS = len(RULES.board.moves)


def _logits(position):
    numbers = np.random.RandomState([int(number) for number in position]).normal(size=ACTIONS + 3)
    return numbers[:ACTIONS], numbers[ACTIONS:]


class MadeUpNetwork(Evaluator):
    def evaluate(self, leaves, count):
        for row in range(count):
            logits, leaves.outcomes[row, :3] = _logits(leaves.positions[row])
            leaves.logits[row] = logits[leaves.actions[row]]


def judge_position(game):
    """What MadeUpNetwork says of a game, as logits by action and a value."""
    image, symmetry = canonical(RULES.tables, Position(*game.position))
    logits, outcome = _logits(image)
    win, _, loss = np.exp(outcome) / np.exp(outcome).sum()
    return logits[RULES.tables["action_image"][symmetry, :ACTIONS]], win - loss


def search_all(search, games, **options):
    """What `search` finds in these games, each with the graph of its own number."""
    return search.run(batch_games(games), np.arange(len(games)), **options)


def chosen_moves(rules, found):
    return [rules.board.moves[action] for action in found.actions[found.first_moves + found.choice]]


def gumbel_noise(seed, games):
    return np.random.RandomState(seed).gumbel(size=(games, ACTIONS)).astype(np.float32)


def search_like_mctx(case):
    """Our moves, visits and policies for one of the cases in data/mctx-searches.json."""
    games = [Game(position) for position in case["positions"]]
    noise = np.zeros((len(games), max_moves(RULES)), np.float32)
    counts = [len(game.legal_moves()) for game in games]
    for row, by_action in enumerate(gumbel_noise(case["seed"], len(games))):
        noise[row, : counts[row]] = by_action[games[row].action_mask() > 0]
    settings = SearchSettings(
        **case["settings"], algorithm="gumbel", proofs=False, graph=False, prior_temperature=1
    )
    found = search_all(MonteCarloSearch(RULES, settings, MadeUpNetwork(), len(games)), games, noise=noise)
    return (
        [move.action for move in chosen_moves(RULES, found)],
        [visits.tolist() for visits in np.split(found.visits, found.first_moves[1:])],
        np.split(found.policy, found.first_moves[1:]),
    )
