"""Samples from a file in place of self-play's: game records, or what `export` wrote."""

import json
import logging
import zlib
from collections import Counter
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..arena.records import GameRecord, read_games
from ..env.batches import are_possible
from ..env.game import stages
from ..env.kernels import TIGER, TURN
from ..env.rules import Rules
from ..execution.executor import Executor
from ..support.errors import InputError
from ..support.files import user_path
from ..support.versions import Format
from .actors import Actors, ShardResult
from .context import Context
from .selfplay.samples import UNKNOWN_DELAY, Samples
from .selfplay.targets import head_targets

EXPORTED = Format("file of exported samples", 1)
_TIGERS_VALUE = {"tiger": 1, "draw": 0, "goat": -1}
_log = logging.getLogger(__name__)


class DataInPlaceOfActors(Actors):
    """Gives all the data as the first iteration's samples, so that the run keeps it for resuming."""

    def __init__(self, context: Context, executor: Executor, is_read: bool) -> None:
        super().__init__(context.config, executor)
        self._unread = Samples.empty() if is_read else read_data(context)

    def iterations_to_start(self, iteration: int) -> list[int]:
        return []

    def collect(self, *_: Any) -> ShardResult:
        samples, self._unread = self._unread, Samples.empty()
        return ShardResult(samples, Counter(), {})


def read_data(context: Context) -> Samples:
    path = user_path(context.config.learner.data or "")
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Give learner.data game records or exported samples.")
    if path.suffix.lower() != ".npz":
        return Samples.join(
            [_from_record(record, context) for record in _finished_games(path, context.rules)]
        )
    if context.heads:
        raise InputError(f"The targets of network.heads come from whole games, and {path} has only samples.")
    return _from_export(path, context.rules)


def _require_rules(path: Path, found: Rules, rules: Rules) -> None:
    if not found.same_game(rules):
        raise InputError(f"{path} has other rules ({found.name}) than the run ({rules.name}). Give --rules.")


def _finished_games(path: Path, rules: Rules) -> list[GameRecord]:
    records = read_games(path, rules=rules)
    for record in records:
        _require_rules(path, record.game.rules, rules)
    if not (finished := [record for record in records if record.result != "*" and record.game.ply]):
        raise InputError(f"{path} has no game with moves and a result, so there is nothing to learn from.")
    if left_out := len(records) - len(finished):
        _log.warning("%d of the games in %s have no result or no moves, and are left out.", left_out, path)
    return finished


def _from_record(record: GameRecord, context: Context) -> Samples:
    """The policy's target is the move that was played, and the value's the discounted result."""
    game = record.game
    legal = [stage.legal_moves() for stage in stages(game)][:-1]
    actions = [move.action for moves in legal for move in moves]
    policy = [move == played for moves, played in zip(legal, game.moves, strict=True) for move in moves]
    positions = np.array(game.positions[:-1])
    result = _TIGERS_VALUE[record.result]
    kept = context.config.search.discount ** np.arange(game.ply, 0, -1)
    value = np.where(positions[:, TURN] == TIGER, result, -result) * kept
    return Samples.of(
        positions,
        value,
        *map(np.array, (list(map(len, legal)), actions, policy)),
        delay=1 - kept if result else np.full(game.ply, UNKNOWN_DELAY),
        auxiliary=head_targets(game.positions, context),
    )


def _from_export(path: Path, rules: Rules) -> Samples:
    damaged = InputError(f"{path} is damaged, or is not samples as `baghzero export` writes them.")
    try:
        with open(path, "rb") as file, np.load(file) as archive:
            version = archive["format_version"].item()
            found = Rules.from_dict(json.loads(archive["rules"].item()))
            positions = archive["positions"].astype(np.int64, casting="same_kind")
            actions = archive["actions"].astype(np.int64, casting="same_kind")
            policy = archive["policy"].astype(np.float32)
            outcome = np.stack([archive["value"], archive["draw"]], axis=1).astype(np.float32)
    except (AttributeError, BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise damaged from error
    EXPORTED.check(version, path)
    _require_rules(path, found, rules)
    if not _are_sound(rules, positions, actions, policy, outcome):
        raise damaged
    legal = actions >= 0
    return Samples.of(
        positions, outcome[:, 0], legal.sum(axis=1), actions[legal], policy[legal], draw=outcome[:, 1]
    )


def _are_sound(
    rules: Rules, positions: np.ndarray, actions: np.ndarray, policy: np.ndarray, outcome: np.ndarray
) -> bool:
    """Whether the arrays are samples of this game. Kernels check no bounds."""
    count, board = len(outcome), rules.board
    shapes_fit = positions.shape == (count, 5) and outcome.shape == (count, 2) and actions.ndim == 2
    if not (shapes_fit and actions.size and len(actions) == count and policy.shape == actions.shape):
        return False
    tigers_turn = positions[:, TURN, None] == TIGER
    goat_actions = sum(move.over is None for move in board.moves)
    is_own = np.where(
        tigers_turn, (actions >= board.points) & (actions < len(board.moves)), actions < goat_actions
    )
    checks = (
        are_possible(rules, positions),
        (actions == -1) | ((actions >= 0) & is_own),
        (policy >= 0) & (policy <= (actions >= 0)),
        np.abs(outcome) <= 1.001,
    )
    return all(check.all() for check in checks)
