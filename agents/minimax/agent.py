"""Minimax, the classical baseline. Ratings are measured against it, so its choices must not change."""

import math
import random
import time
from collections.abc import Sequence

import numpy as np

from ...env.board import Move
from ...env.game import Game, batch_games
from ...support.errors import IllegalMoveError
from ..base import Decision, require_unfinished
from .alpha_beta import MAX_DEPTH, WIN, begin_iteration, new_workspace, search
from .heuristic import CAPTURED_GOAT

VALUE_SCALE = 3 * CAPTURED_GOAT
"""A score that is not a forced result is reported as the value tanh(score / VALUE_SCALE)."""
_NODES_BETWEEN_CHECKS = 4096  # of the clock, and for Ctrl-C


class MinimaxAgent:
    """Iterative deepening to `depth` plies or for `ms` milliseconds a move, whichever ends first.

    With neither, the depth is 4. Of the moves with the best score, it plays one at random from `seed`.
    """

    def __init__(self, depth: int | None = None, ms: int | None = None, seed: int = 0) -> None:
        self._depth = depth or (MAX_DEPTH if ms else 4)
        self._ms = ms
        self._random = random.Random(int(seed))
        self._space = new_workspace(self._depth)

    @property
    def nodes(self) -> int:
        """Positions visited since this agent was made."""
        return int(self._space.progress["nodes"][0])

    def decide(
        self, games: Sequence[Game], *, depth: int | None = None, ms: int | None = None
    ) -> list[Decision]:
        """If `depth` or `ms` is given, the two replace the agent's own limits for this call."""
        if depth or ms:
            return [self._deepen(game, None, depth or MAX_DEPTH, ms) for game in games]
        return [self.choose(game) for game in games]

    def choose(self, game: Game, among: Sequence[Move] | None = None) -> Decision:
        """The best of the legal moves, or of just those in `among`."""
        return self._deepen(game, among, self._depth, self._ms)

    def _deepen(self, game: Game, among: Sequence[Move] | None, max_depth: int, ms: int | None) -> Decision:
        require_unfinished([game])
        if max_depth >= len(self._space.frames):
            self._space = new_workspace(MAX_DEPTH)._replace(progress=self._space.progress)
        moves, space, batch = game.rules.board.moves, self._space, batch_games([game])
        actions = self._ranked_actions(game, among)
        deadline = math.inf  # depth 1 always finishes, and compiling is not on the clock
        for depth in range(1, max_depth + 1):
            begin_iteration(space, batch.positions[0], actions, depth)
            finished = False
            while not finished and time.perf_counter() < deadline:
                finished = search(game.rules.tables, space, batch.history[0], game.ply, _NODES_BETWEEN_CHECKS)
            if not finished:
                break
            root = space.frames[0]
            score, line = int(root["best"]), root["line"][: root["line_length"]].tolist()
            forced = abs(score) >= WIN - MAX_DEPTH
            if forced:
                break
            if depth == 1 and ms:
                deadline = time.perf_counter() + ms / 1000
        value = math.copysign(1, score) if forced else math.tanh(score / VALUE_SCALE)
        return Decision(moves[line[0]], value=value, line=tuple(moves[action] for action in line))

    def _ranked_actions(self, game: Game, among: Sequence[Move] | None) -> np.ndarray:
        legal = [move.action for move in game.legal_moves()]
        actions = legal if among is None else sorted({move.action for move in among})
        if not actions or not set(actions) <= set(legal):
            raise IllegalMoveError(f"Minimax needs one or more legal moves to choose among in {str(game)!r}.")
        # Python promises that `random()` gives the same numbers in every version, and not so `shuffle`.
        return np.array(sorted(actions, key=lambda _: self._random.random()), np.int16)
