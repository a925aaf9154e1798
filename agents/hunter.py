"""Perfect play that sets traps. It is a yardstick: its choices and its guide's weights must never change."""

import random
from collections.abc import Sequence
from pathlib import Path

from ..env.game import Game
from ..env.rules import STANDARD, Rules
from ..solver.table import Table, open_table
from .base import Agent, Decision
from .minimax.agent import MinimaxAgent
from .neural import NeuralAgent
from .perfect import BestMoves, best_moves, require_solved

GUIDE = Path(__file__).with_name("hunter-guide.safetensors")
GUIDE_SEARCH = {
    "sims": 32,
    "algorithm": "gumbel",
    "graph": False,
    "prior_temperature": 1.0,
    "precision": "float32",
    "discount": 0.99,
    "proofs": True,
    "considered": 16,
    "value_scale": 0.1,
    "value_floor": 0.1,
}
GUIDE_DEPTH = 4  # of the alpha-beta that guides it in games which the network does not know
VARIED_PLIES = 4  # no shipped opening is shorter, so the game that follows one does not depend on the seed
_VARIETY = 0.2  # the most that chance adds to an outlook in those plies


class HunterAgent:
    """Plays only moves that `perfect` might. Of those that repeat least, it takes the one after which a
    fallible guide likes the opponent's position least: what looks lost to one player is hard for another.
    """

    def __init__(self, rules: Rules = STANDARD, seed: int = 0, table: Table | None = None) -> None:
        self._table = table or open_table(rules=rules)
        require_solved(self._table, rules)
        self._guide = load_guide(rules)
        self._random = random.Random(int(seed))

    def decide(self, games: Sequence[Game]) -> list[Decision]:
        best = best_moves(self._table, games)
        options = [_least_repeated(game, each) for game, each in zip(games, best, strict=True)]
        contested = [option for choice in options if len(choice) > 1 for option in choice]
        outlook = dict(zip(contested, outlooks(self._guide, contested), strict=True))
        for option in contested:
            if _plies_from_start(option) <= VARIED_PLIES:
                outlook[option] += _VARIETY * self._random.random()
        moves = [min(choice, key=lambda option: outlook.get(option, 0.0)).moves[-1] for choice in options]
        return [
            Decision(move, value=float(each.value), line=(move,))
            for move, each in zip(moves, best, strict=True)
        ]


def load_guide(rules: Rules) -> Agent:
    """Who ranks the traps. Only the values of its decisions are used."""
    if rules.same_game(STANDARD):
        return NeuralAgent(GUIDE, rules, **GUIDE_SEARCH)
    return MinimaxAgent(GUIDE_DEPTH)


def outlooks(guide: Agent, games: Sequence[Game]) -> list[float]:
    """What `guide` makes of each game, finished or not, for the side to move. It is asked once for all."""
    decisions = iter(guide.decide([game for game in games if not game.outcome]))
    return [game.outcome.value(game.turn) if game.outcome else next(decisions).value or 0.0 for game in games]


def _least_repeated(game: Game, best: BestMoves) -> list[Game]:
    """The games after the best moves. In a draw a repetition ends the hunt, so new positions come first."""
    options = [game.after(move) for move in best.moves]
    if best.value != 0:
        return options
    repeats = [game.positions.count(option.position) for option in options]
    return [option for option, count in zip(options, repeats, strict=True) if count == min(repeats)]


def _plies_from_start(game: Game) -> int:
    """Exact during placement, wherever the game's record begins. It stops growing after that."""
    return 2 * (game.rules.board.goats - game.position.in_hand) - game.turn
