"""The unit of work of matches and tournaments: a batch of games between two agents."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle, product

import numpy as np

from ...agents.outside.python_agent import PythonAgent
from ...agents.outside.referee import Attempt, OutsideAgent, ProcessFault, timed
from ...env.game import Game, Side
from ...env.rules import Rules
from ...support.errors import IllegalMoveError, InputError
from .entrant import Entrant
from .openings import Opening

BATCH_GAMES = 32
BOTH_SIDES = (Side.TIGER, Side.GOAT)
FORFEIT = "forfeit"
_Mover = Callable[[Sequence[Game]], Iterable[Attempt]]


@dataclass(frozen=True)
class MatchBatch:
    """Each of `openings` is played once for each of `sides`, which are the first agent's."""

    first: Entrant
    second: Entrant
    rules: Rules
    openings: tuple[Opening, ...]
    sides: tuple[Side, ...]
    seed: tuple[int, ...]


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


def play_batch(batch: MatchBatch) -> list[PlayedGame]:
    """The games by opening, then by side. The result depends on nothing but the batch."""
    seeds = np.random.SeedSequence(batch.seed).generate_state(2).tolist()
    games = [
        _GameInPlay(opening, side, batch.rules) for opening, side in product(batch.openings, batch.sides)
    ]
    with ExitStack() as stack:
        entrants = zip((batch.first, batch.second), seeds, strict=True)
        first, second = (_seat(entrant, games[0].game, seed, stack) for entrant, seed in entrants)
        # The agents take turns over the whole batch, so after the first turn each call holds every live game.
        movers = cycle([(first, True), (second, False)])
        while live := [each for each in games if not (each.game.outcome or each.fault)]:
            mover, is_first = next(movers)
            if due := [each for each in live if (each.game.turn == each.first_side) == is_first]:
                for each, attempt in zip(due, mover([each.game for each in due]), strict=True):
                    each.play(attempt)
    return [each.finished() for each in games]


class _GameInPlay:
    def __init__(self, opening: Opening, first_side: Side, rules: Rules) -> None:
        self.opening = opening
        self.first_side = first_side
        self.game = _begin(opening, rules)
        self.fault = ""
        self._values: list[float | None] = []
        self._times: list[float] = []

    def play(self, attempt: Attempt) -> None:
        if not math.isnan(attempt.ms):
            self._times.append(attempt.ms)
        if isinstance(attempt.answer, InputError):
            self.fault = " ".join([f"{FORFEIT}:", *str(attempt.answer).split()])
        else:
            self.game.play(attempt.answer.move.action)
            self._values.append(attempt.answer.value)

    def finished(self) -> PlayedGame:
        game, outcome = self.game, self.game.outcome
        winner = outcome.winner if outcome else game.turn.opponent
        reason = str(outcome.termination) if outcome else self.fault
        moves = tuple(move.name for move in game.moves[len(self.opening.moves) :])
        values, times = np.array(self._values, float), np.array(self._times)
        return PlayedGame(game.rules, self.opening, moves, self.first_side, winner, reason, values, times)


def _seat(entrant: Entrant, sample: Game, seed: int, stack: ExitStack) -> _Mover:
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
        return lambda games: _held_to_its_clock(refereed, games)
    if "ms" in entrant.spec.options:
        agent.decide([sample])  # loading kernels is no part of thinking
    elif entrant.spec.kind not in ("minimax", "mcts"):
        return lambda games: timed(agent.decide, games)
    # These search one game after another anyway, so each move can have its own time.
    return lambda games: [timed(agent.decide, [game])[0] for game in games]


def _held_to_its_clock(agent: OutsideAgent, games: Sequence[Game]) -> Iterator[Attempt]:
    late = InputError(f"{agent.name} took over {agent.max_ms} ms for a move. A timeout would allow it more.")
    for answer, ms in agent.attempt(games):
        yield Attempt(late if ms > agent.max_ms else answer, ms)


def _begin(opening: Opening, rules: Rules) -> Game:
    try:
        game = opening.game(rules)
        if not game.outcome:
            return game
    except IllegalMoveError:
        pass
    raise InputError(
        f"Under these rules the game ends within the opening {' '.join(opening.moves)}. "
        "Use --openings random or none."
    )
