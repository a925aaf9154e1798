"""The protocol that every agent follows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..env.board import Move
from ..env.game import Game
from ..support.errors import InputError


@dataclass(frozen=True, eq=False)
class Decision:
    """A move, with whatever the agent knows about it. Values are for the side to move."""

    move: Move
    policy: np.ndarray | None = None
    """A probability for each action of the board."""
    value: float | None = None
    """From -1 (a sure loss) to 1 (a sure win)."""
    visits: np.ndarray | None = None
    """The search's simulations through each action of the board."""
    line: tuple[Move, ...] = ()
    """The best line of play, starting with `move`."""
    wdl: tuple[float, float, float] | None = None
    """A value head's probabilities of a win, a draw and a loss, before any search."""
    move_values: np.ndarray | None = None
    """The search's value of each action of the board, and NaN for those that it did not try."""


@runtime_checkable
class Agent(Protocol):
    def decide(self, games: Sequence[Game]) -> list[Decision]:
        """One decision for each game, in order. The games are unfinished, and must be left as they are."""
        ...


AgentLike = str | os.PathLike[str] | Agent | Callable[..., Any]
"""An AGENT, a checkpoint's or run's path, or a live agent, its class, or a function from a game to a move."""


def require_unfinished(games: Sequence[Game]) -> None:
    for game in games:
        if game.outcome:
            raise InputError(
                f"There is no move in {str(game)!r}: the game is over ({game.outcome.termination})."
            )
