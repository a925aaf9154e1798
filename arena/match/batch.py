"""The unit of work of matches and tournaments: a batch of games between two agents."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...agents.outside.python_agent import PythonAgent
from ...agents.outside.referee import Answer, OutsideAgent, ProcessFault
from ...env.game import Game, Side
from ...env.rules import Rules
from ...support.errors import IllegalMoveError, InputError
from .entrant import Entrant
from .openings import Opening

BATCH_GAMES = 32
FORFEIT = "forfeit"
_Mover = Callable[[Sequence[Game]], Sequence[Answer]]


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


def play_batch(batch: MatchBatch) -> list[PlayedGame]:
    """The games by opening, then by side. The result depends on nothing but the batch."""
    first_seed, second_seed = np.random.SeedSequence(batch.seed).generate_state(2).tolist()
    openings = [opening for opening in batch.openings for _ in batch.sides]
    sides = batch.sides * len(batch.openings)
    games = [_begin(opening, batch.rules) for opening in openings]
    with (
        _seated(batch.first, batch.rules, first_seed) as first,
        _seated(batch.second, batch.rules, second_seed) as second,
    ):
        faults = _play_out(games, sides, (first, second))

    played = []
    for index, (game, opening, side) in enumerate(zip(games, openings, sides, strict=True)):
        if outcome := game.outcome:
            winner, reason = outcome.winner, str(outcome.termination)
        else:
            winner, reason = game.turn.opponent, f"{FORFEIT}: {faults[index]}"
        moves = tuple(move.name for move in game.moves[len(opening.moves) :])
        played.append(PlayedGame(batch.rules, opening, moves, side, winner, reason))
    return played


@contextmanager
def _seated(portable: Entrant, rules: Rules, seed: int) -> Iterator[_Mover]:
    """Other people's agents answer with their faults, where a fault in ours stops the match."""
    try:
        agent = portable.load(rules, seed)
    except ProcessFault as error:
        fault = error
        yield lambda games: [fault] * len(games)
        return
    if not portable.spec.is_outside:
        yield agent.decide
        return
    refereed = agent if isinstance(agent, OutsideAgent) else PythonAgent(portable.name, agent)
    try:
        yield refereed.attempt
    finally:
        if refereed is not portable.spec.source:  # the caller's own stays open
            refereed.close()


def _play_out(games: list[Game], sides: Sequence[Side], movers: tuple[_Mover, _Mover]) -> dict[int, str]:
    """Returns the reason for each forfeited game, by its index."""
    faults: dict[int, str] = {}
    # The agents take turns over the whole batch, so after the first turn each call holds every live game.
    mover = 0
    while live := [index for index, game in enumerate(games) if not game.outcome and index not in faults]:
        due = [index for index in live if (games[index].turn == sides[index]) == (mover == 0)]
        asked = [games[index] for index in due]
        for index, answer in zip(due, movers[mover](asked) if asked else [], strict=True):
            if isinstance(answer, InputError):
                faults[index] = " ".join(str(answer).split())
            else:
                games[index].play(answer.move.action)
        mover = 1 - mover
    return faults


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
