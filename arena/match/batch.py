"""The unit of work of matches and tournaments: a batch of games between two agents."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np

from ...agents.base import Decision
from ...agents.outside.python_agent import PythonAgent
from ...agents.outside.referee import Attempt, OutsideAgent, ProcessFault, timed
from ...env.game import Game, Side
from ...env.rules import Rules
from ...support.errors import InputError
from .entrant import Entrant
from .openings import Opening

BATCH_GAMES = 32
BOTH_SIDES = (Side.TIGER, Side.GOAT)
FORFEIT = "forfeit"


@dataclass(frozen=True)
class PlayedGame:
    rules: Rules
    opening: Opening
    moves: tuple[str, ...]
    """The moves after the opening."""
    first_side: Side
    winner: Side | None
    reason: str
    """A `Termination`, or "forfeit: " and what the loser did."""
    values: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False, repr=False)
    """For each of `moves`, its player's value of the position, or NaN."""
    times: np.ndarray = field(default_factory=lambda: np.zeros(0), compare=False, repr=False)
    """The milliseconds for each of `moves`, and then for any answer that forfeited."""

    @property
    def game(self) -> Game:
        """The whole game, opening moves included."""
        return Game(self.opening.start, rules=self.rules, moves=self.opening.moves + self.moves)

    @property
    def opening_plies(self) -> int:
        return len(self.opening.moves)

    @property
    def score(self) -> float:
        """The first agent's."""
        return 0.5 if self.winner is None else float(self.winner == self.first_side)

    def times_of(self, side: Side) -> np.ndarray:
        return self.times[(self.opening.start.turn + self.opening_plies + side) % 2 :: 2]


def play_batch(
    entrants: Sequence[Entrant],
    rules: Rules,
    openings: Sequence[Opening],
    sides: Sequence[Side],
    seed: Sequence[int],
) -> list[PlayedGame]:
    """A game for each opening and, within that, each of the first entrant's `sides`."""
    seeds = np.random.SeedSequence(seed).generate_state(2).tolist()
    starts = list(product(openings, sides))
    games = [opening.game(rules) for opening, _ in starts]
    attempts: dict[Game, list[Attempt]] = {game: [] for game in games}
    live = {game: side for game, (_, side) in zip(games, starts, strict=True)}
    with ExitStack() as stack:
        movers = [_seat(*each, games[0], stack) for each in zip(entrants, seeds, strict=True)]
        # The agents take turns over the whole batch, so after the first turn each call holds every live game.
        while live:
            for mover, is_first in zip(movers, (True, False), strict=True):
                due = [game for game, first_side in live.items() if (game.turn == first_side) == is_first]
                for game, attempt in zip(due, mover(due) if due else [], strict=True):
                    attempts[game].append(attempt)
                    if isinstance(attempt.answer, Decision):
                        game.play(attempt.answer.move.action)
                    if isinstance(attempt.answer, InputError) or game.outcome:
                        del live[game]
    return [_finished(game, attempts[game], *start) for game, start in zip(games, starts, strict=True)]


def _seat(
    entrant: Entrant, seed: int, sample: Game, stack: ExitStack
) -> Callable[[Sequence[Game]], Iterable[Attempt]]:
    """Load an agent until `stack` closes. Other people's forfeit by a fault, where ours stop the match."""
    try:
        agent = entrant.load(sample.rules, seed)
    except ProcessFault as error:
        fault = Attempt(error)
        return lambda games: [fault] * len(games)
    if entrant.spec.is_outside:
        refereed = agent if isinstance(agent, OutsideAgent) else PythonAgent(entrant.name, agent)
        if refereed is not entrant.spec.source:  # the caller's own stays open
            stack.callback(refereed.close)
        return partial(refereed.attempt, max_ms=refereed.max_ms)
    if "ms" in entrant.spec.options:
        agent.decide([sample])  # loading kernels is no part of thinking
    elif entrant.spec.kind not in ("minimax", "mcts"):
        return partial(timed, agent.decide)
    # These search one game after another anyway, so each move can have its own time.
    return lambda games: [timed(agent.decide, [game])[0] for game in games]


def _finished(game: Game, attempts: list[Attempt], opening: Opening, first_side: Side) -> PlayedGame:
    if outcome := game.outcome:
        winner, reason = outcome.winner, str(outcome.termination)
    else:
        winner, reason = game.turn.opponent, " ".join(f"{FORFEIT}: {attempts[-1].answer}".split())
    moves = tuple(move.name for move in game.moves[len(opening.moves) :])
    values = np.array([answer.value for answer, _ in attempts if isinstance(answer, Decision)], float)
    times = np.array([ms for _, ms in attempts if ms is not None])
    return PlayedGame(game.rules, opening, moves, first_side, winner, reason, values, times)
