"""Samples from a file in place of self-play's: game records, or what `export` wrote."""

import json
import logging
import zlib
from collections import Counter
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..agents.search.batched import most_moves
from ..arena.records import GameRecord, read_games
from ..env.game import Game
from ..env.kernels import CAPTURED, GOATS, IN_HAND, TIGER, TIGERS, TURN
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.files import user_path
from ..support.versions import Format
from .config import TrainConfig
from .selfplay.samples import UNKNOWN_DELAY, Samples, pack_samples
from .selfplay.shard import Shard

EXPORTED = Format("file of exported samples", 1)
_TIGERS_VALUE = {"tiger": 1, "draw": 0, "goat": -1}
_log = logging.getLogger(__name__)


def read_data(config: TrainConfig, rules: Rules) -> Shard:
    path = user_path(config.learner.data or "")
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Give learner.data game records or exported samples.")
    lines = []
    if path.suffix.lower() != ".npz":
        records = _finished_games(path, rules)
        samples = Samples.join([_from_record(record, config.search.discount) for record in records])
        lines = [np.array(record.game.positions) for record in records] if config.network.heads else []
    elif config.network.heads:
        raise InputError(f"The targets of network.heads come from whole games, and {path} has only samples.")
    else:
        samples = _from_export(path, rules)
    if samples.size > config.learner.buffer:
        raise InputError(f"{path} has {samples.size:,} samples. Raise learner.buffer to hold them.")
    return Shard(samples, Counter(samples=samples.size), lines)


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


def _from_record(record: GameRecord, discount: float) -> Samples:
    """The policy's target is the move that was played, and the value's the discounted result."""
    game = record.game
    actions = np.full((game.ply, most_moves(game.rules)), -1, np.int16)
    stage = Game(game.positions[0], rules=game.rules)
    for row, move in zip(actions, game.moves, strict=True):
        legal = [each.action for each in stage.legal_moves()]
        row[: len(legal)] = legal
        stage.play(move.action)
    policy = (actions == [[move.action] for move in game.moves]).astype(np.float32)
    positions = np.array(game.positions[:-1], np.int64)
    result = _TIGERS_VALUE[record.result]
    kept = discount ** np.arange(game.ply, 0, -1)
    value = np.where(positions[:, TURN] == TIGER, result, -result) * kept
    outcome = np.stack([value, 1 - np.abs(value)], axis=1)
    delay = 1 - kept if result else np.full(game.ply, UNKNOWN_DELAY)
    return pack_samples(game.rules.tables, positions, actions, policy, outcome, np.zeros(game.ply), delay)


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
    delay = np.full(len(positions), UNKNOWN_DELAY)
    return pack_samples(rules.tables, positions, actions.astype(np.int16), policy, outcome, 0 * delay, delay)


def _are_sound(
    rules: Rules, positions: np.ndarray, actions: np.ndarray, policy: np.ndarray, outcome: np.ndarray
) -> bool:
    """Kernels check no bounds."""
    count, board = len(outcome), rules.board
    shapes_fit = positions.shape == (count, 5) and outcome.shape == (count, 2) and actions.ndim == 2
    if not (shapes_fit and actions.size and len(actions) == count and policy.shape == actions.shape):
        return False
    limits = np.zeros(5, np.int64)
    limits[[TIGERS, GOATS]] = (1 << board.points) - 1
    limits[[IN_HAND, CAPTURED, TURN]] = board.goats, rules.captures_to_win, TIGER
    tigers_turn = positions[:, TURN, None] == TIGER
    goat_actions = sum(move.over is None for move in board.moves)
    is_own = np.where(
        tigers_turn, (actions >= board.points) & (actions < len(board.moves)), actions < goat_actions
    )
    checks = (
        (positions >= 0) & (positions <= limits),
        (actions == -1) | ((actions >= 0) & is_own),
        (policy >= 0) & (policy <= (actions >= 0)),
        np.abs(outcome) <= 1.001,
    )
    return all(check.all() for check in checks)
