"""Looking positions up in a table."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..env.batches import Positions, expand, position_rows
from ..env.board import Move
from ..env.kernels import GOAT, IN_HAND, Position, load
from ..env.rules import STANDARD, Rules
from ..env.tables import Tables
from ..support.compiled import kernel
from ..support.errors import InputError
from .cubes import ENTRIES_PER_BYTE
from .folders import require_solvable, table_folder, values_hold
from .layout import Layout, build_layout, locate
from .sliding import entry_values
from .storage import BLOCK_BYTES, MANIFEST, Layer, Manifest, table_error

VALUE_NAMES = {1: "win", 0: "draw", -1: "loss"}
_POSITIONS_AT_ONCE = 1 << 16
_BLOCKS_AT_ONCE = 1 << 12


class Solution(NamedTuple):
    """What a move is worth to the side that makes it."""

    value: int
    """1 a win, 0 a draw, -1 a loss."""
    plies: int | None
    """To the end under best play, counting this move. None for a draw, or while goats stay in hand."""


class Table:
    """The exact value of every position, for the side to move, with endless play a draw.

    Values know no history: neither earlier repetitions nor the move limit. Methods take `Position`s, or an
    integer array with a row for each, and may be called from several threads.
    """

    def __init__(self, folder: Path) -> None:
        manifest = Manifest.load(folder)
        self.folder = folder
        self.rules = manifest.rules
        count = self.rules.board.goats + 1
        if len(manifest.layers) < count:
            raise table_error(
                folder, self.rules, f"partial ({len(manifest.layers)} of {count} layers)", "Finish"
            )
        self._layout = build_layout(self.rules)
        classes = len(self._layout.leaders)
        self._layers = [Layer(folder, manifest, n, classes) for n in range(count)]

    def __reduce__(self) -> tuple[object, ...]:
        return open_table, (self.folder,)  # a copy opens the same files

    def values(self, positions: Positions) -> np.ndarray:
        """An int8 for each position, finished or not: 1 a win, 0 a draw, -1 a loss."""
        rows = position_rows(positions, self.rules)
        values = np.empty(len(rows), np.int8)
        order = np.argsort(rows[:, IN_HAND], kind="stable")  # so that one part reads few layers
        for start in range(0, len(rows), _POSITIONS_AT_ONCE):
            part = order[start : start + _POSITIONS_AT_ONCE]
            values[part] = self._look_up(rows[part])[0]
        return values

    def move_values(self, position: Position) -> dict[Move, int]:
        """The value of each move, for the side that makes it. Empty if the game is over."""
        return {move: solution.value for move, solution in self.solve_moves([position])[0].items()}

    def solve_moves(self, positions: Positions) -> list[dict[Move, Solution]]:
        """For each position, the value of each move and its distance to the end."""
        rows = position_rows(positions, self.rules)
        moves = self.rules.board.moves
        solved: list[dict[Move, Solution]] = [{} for _ in rows]
        step = _POSITIONS_AT_ONCE // 16
        for start in range(0, len(rows), step):
            children = expand(self.rules, rows[start : start + step])
            columns = (children.parents + start, children.actions, *self._look_up(children.positions))
            for parent, action, value, plies in zip(*(column.tolist() for column in columns), strict=True):
                solved[parent][moves[action]] = Solution(-value, plies + 1 if plies >= 0 else None)
        return solved

    def _look_up(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values, and plies to the end or -1. A goat's turn in placement follows from the moves it has."""
        values, plies = np.full(len(rows), -1, np.int8), np.full(len(rows), -1, np.int16)
        _, _, in_hand, captured, turn = rows.T
        over = captured >= self.rules.captures_to_win
        values[over & (turn != GOAT)] = 1
        plies[over] = 0
        placing = np.flatnonzero(~over & (in_hand > 0) & (turn == GOAT))
        if len(placing):
            children = expand(self.rules, rows[placing])
            np.maximum.at(values, placing[children.parents], -self._look_up(children.positions)[0])

        stored = ~over & ((in_hand == 0) | (turn != GOAT))
        for layer in np.unique(in_hand[stored]).tolist():
            chosen = np.flatnonzero(stored & (in_hand == layer))
            classes, entries = np.empty((2, len(chosen)), np.int64)
            _locate_all(self.rules.tables, self._layout, rows[chosen], classes, entries)
            if layer == 0:
                found = self._read(layer, classes, turn[chosen] * self._layout.section_start[0, -1] + entries)
                values[chosen], plies[chosen] = entry_values(found), found.astype(np.int16) - 1
            else:  # two bits an entry: see ENTRIES_PER_BYTE
                byte, place = np.divmod(entries, ENTRIES_PER_BYTE)
                values[chosen] = (self._read(layer, classes, byte) >> 2 * place & 3) - 1
        return values, plies

    def _read(self, in_hand: int, classes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Bytes at offsets in the rows of classes. Each block is decompressed once."""
        layer = self._layers[in_hand]
        blocks, block_of = np.unique(classes * layer.row_blocks + offsets // BLOCK_BYTES, return_inverse=True)
        found = np.empty(len(offsets), np.uint8)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            data = layer.blocks(blocks[start : start + _BLOCKS_AT_ONCE])
            inside = np.flatnonzero((start <= block_of) & (block_of < start + _BLOCKS_AT_ONCE))
            found[inside] = data[(block_of[inside] - start) * BLOCK_BYTES + offsets[inside] % BLOCK_BYTES]
        return found


def open_table(folder: str | Path | None = None, rules: Rules | None = None) -> Table:
    """The table for `rules` in `folder`, or among the user's own. An InputError says why there is none."""
    if rules is not None:
        require_solvable(rules)
    folder = table_folder(folder, rules).absolute()
    if rules is not None and not values_hold(rules, Manifest.load(folder, rules).rules):
        raise InputError(f"{folder} holds a table for other rules. Move it, or choose another --table.")
    return _shared_table(folder, _written(folder))


def find_table(rules: Rules = STANDARD) -> Table | None:
    """The user's table for `rules`, if there is a whole one."""
    try:
        return open_table(rules=rules)
    except (InputError, OSError):
        return None


def _written(folder: Path) -> tuple[tuple[int, int], ...]:
    files = [*folder.glob(MANIFEST), *sorted(folder.glob("in-hand-*.bin"))]
    return tuple((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))


@lru_cache(maxsize=8)
def _shared_table(folder: Path, _written: object) -> Table:
    """Agents are loaded afresh for each unit of work, so a process keeps its table until a file changes."""
    return Table(folder)


@kernel
def _locate_all(
    tables: Tables, layout: Layout, rows: np.ndarray, classes: np.ndarray, entries: np.ndarray
) -> None:
    for index in range(len(rows)):
        classes[index], entries[index] = locate(tables, layout, load(rows[index]))
