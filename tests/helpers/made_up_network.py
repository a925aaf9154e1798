"""A network that is a seeded function of the position, so that two searches can be given the same one."""

import numpy as np

from baghzero.agents.search.batched import Evaluator, Search, most_moves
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


def gumbel_noise(seed, games):
    return np.random.RandomState(seed).gumbel(size=(games, ACTIONS)).astype(np.float32)


def search_like_mctx(case):
    """Our moves, visits and policies for one of the cases in data/mctx-searches.json."""
    games = [Game(position) for position in case["positions"]]
    noise = np.zeros((len(games), most_moves(RULES)), np.float32)
    counts = [len(game.legal_moves()) for game in games]
    for row, by_action in enumerate(gumbel_noise(case["seed"], len(games))):
        noise[row, : counts[row]] = by_action[games[row].action_mask() > 0]
    settings = SearchSettings(
        **case["settings"], algorithm="gumbel", proofs=False, graph=False, prior_temperature=1
    )
    found = Search(RULES, settings, MadeUpNetwork(), len(games)).run(batch_games(games), noise)
    return (
        found.actions[np.arange(len(games)), found.choice].tolist(),
        [found.visits[row, :count].tolist() for row, count in enumerate(counts)],
        [found.policy[row, :count] for row, count in enumerate(counts)],
    )
