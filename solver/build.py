"""Building a table: the sliding phase, then one layer for each goat in hand, each saved as it is finished."""

import math
import shutil
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..env.kernels import TIGER
from ..env.rules import STANDARD, Rules
from ..support.errors import InputError
from ..support.files import PARTIAL_SUFFIX
from ..support.locks import locked
from ..support.machine import free_memory
from . import cubes
from .folders import require_solvable, table_folder, values_hold
from .layout import build_layout, count_axes, row_subsets, section_starts
from .sliding import entry_values, solve_sliding
from .sliding_cubes import solve_sliding_on_cubes
from .storage import (
    BLOCK_BYTES,
    MANIFEST,
    Layer,
    Manifest,
    TableError,
    compress_row,
    is_intact,
    layer_path,
    write_layer,
)

Progress = Callable[[float, int], None]
"""Hears how many layers are done, and how many there are to do."""

_COMPRESSION = 4  # the standard table shrinks by more than this
_OVERHEAD_BYTES = 500 << 20
_CUBES_FROM = 0.1  # the share of subsets that are sliding positions: 1% in Bagh Chal, 41% in Aadu Puli


def solve(
    folder: str | Path | None = None,
    *,
    rules: Rules = STANDARD,
    threads: int = 1,
    progress: Progress = lambda done, total: None,
) -> list[int]:
    """Build whichever layers are missing or damaged, and return their counts of goats in hand."""
    require_solvable(rules)
    folder = table_folder(folder, rules)
    with _sole_use(folder) as cleanup:
        for leftover in folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            leftover.unlink()
        manifest = _intact_part(folder, rules)
        missing = [in_hand for in_hand in range(rules.board.goats + 1) if in_hand not in manifest.layers]
        if not missing:
            return []
        _check_room(folder, rules, missing)
        manifest.save(folder)
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share
            progress(done, len(missing))

        pool = ThreadPoolExecutor(threads)
        cleanup.callback(pool.shutdown, cancel_futures=True)
        builder = _Builder(folder, manifest, pool, advance)
        for finished, in_hand in enumerate(missing, 1):
            rows = builder.placement_rows(in_hand) if in_hand else builder.sliding_rows()
            manifest.layers[in_hand] = write_layer(folder, in_hand, rows)
            manifest.save(folder)
            advance(finished - done)
    return missing


def _sole_use(folder: Path) -> ExitStack:
    held = ExitStack()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        refusal = f"Another solve is writing to {folder}. Wait for it to end."
        held.enter_context(locked(folder / "solve.lock", refusal))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --table.") from error
    return held


def _intact_part(folder: Path, rules: Rules) -> Manifest:
    try:
        found = Manifest.load(folder)
    except TableError:
        if (folder / MANIFEST).exists() and not layer_path(folder, 0).exists():
            raise InputError(f"{folder / MANIFEST} is not part of a table. Choose another --table.") from None
        return Manifest(replace(rules, repetition=STANDARD.repetition, move_limit=STANDARD.move_limit), {})
    if not values_hold(rules, found.rules):
        raise InputError(f"{folder} holds a table for other rules. Choose another folder with --table.")
    return Manifest(found.rules, {n: info for n, info in found.layers.items() if is_intact(folder, n, info)})


def _slides_on_cubes(rules: Rules) -> bool:
    return section_starts(rules)[0, -1] >= _CUBES_FROM * (1 << count_axes(rules))


def _check_room(folder: Path, rules: Rules, missing: list[int]) -> None:
    """It goes by counts alone, because the layout itself may not fit."""
    board = rules.board
    tiger_sets = math.comb(board.points, len(board.tiger_starts))
    classes = math.ceil(tiger_sets / len(board.symmetries))  # a few per cent short
    subsets = 1 << count_axes(rules)
    entries = section_starts(rules)[:, -1].tolist()
    row_bytes = [2 * entries[0], *(count // cubes.ENTRIES_PER_BYTE for count in entries[1:])]
    stored = [classes * max(size, BLOCK_BYTES) // _COMPRESSION for size in row_bytes]
    two_layers = classes * subsets // 2  # of cubes
    sliding = classes * row_bytes[0]
    sliding += max(two_layers, stored[0]) if _slides_on_cubes(rules) else 2 * sliding
    numbering = 16 * (subsets + tiger_sets * len(board.tiger_starts) * len(board.symmetries))
    memory = max(two_layers + 2 * max(stored), sliding) + numbering + _OVERHEAD_BYTES
    disk = sum(stored[in_hand] for in_hand in missing)
    for need, free, what, fix in (
        (memory, free_memory(), "memory", "Close other programs, or choose a smaller game"),
        (disk, shutil.disk_usage(folder).free, f"disk in {folder}", "Make room, or move it with --table"),
    ):
        if need > free:
            raise InputError(
                f"The solve needs {need / 1e9:,.1f} GB of {what}, and {free / 1e9:.1f} is free. {fix}."
            )


class _Builder:
    """Computes layers. Between two of them it keeps the cubes for the goats' turn, which are never stored."""

    def __init__(
        self, folder: Path, manifest: Manifest, pool: Executor, advance: Callable[[float], None]
    ) -> None:
        self._folder, self._manifest, self._pool, self._advance = folder, manifest, pool, advance
        self._rules = manifest.rules
        self._layout = build_layout(self._rules)
        self._classes = len(self._layout.leaders)
        self._cubes_in_hand = 0  # the layer whose cubes are ready; none has cubes at 0
        self._goat_layers = cubes.new_cubes(self._layout.axes, 2, self._classes)  # by goats in hand % 2

    @cached_property
    def _tiger_moves(self) -> list[np.ndarray]:
        return cubes.plan_tiger_moves(self._rules)

    def sliding_rows(self) -> list[list[bytes]]:
        total = 2 * self._classes * int(self._layout.section_start[0, -1])
        method = solve_sliding_on_cubes if _slides_on_cubes(self._rules) else solve_sliding
        entries = method(self._rules, self._pool, lambda settled: self._advance(settled / total))
        return list(self._pool.map(compress_row, entries))

    def placement_rows(self, in_hand: int) -> list[list[bytes]]:
        if self._cubes_in_hand != in_hand:
            self._restore_cubes(in_hand)
        axes = self._layout.axes
        goat_layer = self._goat_layers[in_hand % 2]
        moves = self._tiger_moves  # planned here, and not once in each thread
        subsets = row_subsets(self._rules, in_hand)
        subsets = np.pad(subsets, (0, -len(subsets) % cubes.ENTRIES_PER_BYTE))

        def solve_class(tiger_class: int) -> list[bytes]:
            tiger_cubes = cubes.new_cubes(axes)
            for plane, cube in enumerate(tiger_cubes):
                cubes.move_tigers(axes, moves[tiger_class], goat_layer, plane, cube, cubes.new_scratch(axes))
            self._place_goat(in_hand + 1, tiger_class, tiger_cubes)
            row = np.zeros(len(subsets) // cubes.ENTRIES_PER_BYTE, np.uint8)
            cubes.pack(tiger_cubes, subsets, row)
            return compress_row(row)

        rows = []
        for row in self._pool.map(solve_class, range(self._classes)):
            rows.append(row)
            self._advance(1 / self._classes)
        self._cubes_in_hand = in_hand + 1
        return rows

    def _restore_cubes(self, in_hand: int) -> None:
        """Derive a layer's cubes from the stored layer before it."""
        layer = Layer(self._folder, self._manifest, in_hand - 1, self._classes)
        subsets = row_subsets(self._rules, in_hand - 1)

        def restore_class(tiger_class: int) -> None:
            row = layer.row(tiger_class)
            if in_hand == 1:
                values = entry_values(row[TIGER * len(subsets) :])
            else:  # two bits an entry: see ENTRIES_PER_BYTE
                values = (row[:, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3).astype(np.int8).ravel() - 1
            tiger_cubes = cubes.new_cubes(self._layout.axes)
            cubes.spread(values, subsets, tiger_cubes)
            self._place_goat(in_hand, tiger_class, tiger_cubes)

        list(self._pool.map(restore_class, range(self._classes)))

    def _place_goat(self, in_hand: int, tiger_class: int, tiger_cubes: np.ndarray) -> None:
        axes = self._layout.axes
        lost_from = cubes.empty_after_last_capture(self._rules, in_hand)
        cubes.place_goat(axes, tiger_cubes, self._goat_layers[in_hand % 2, tiger_class], lost_from)
