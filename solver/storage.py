"""A table on disk: a manifest, and one file for each count of goats in hand.

A layer's rows are cut into blocks of 4 KiB, the last padded with zeros, and each block is a gzip member with
its own CRC-32. The file starts with little-endian uint64 offsets: where each block starts, then its own end.
The manifest lists a layer only once its file is whole, which is what lets a solve resume.
"""

import hashlib
import json
import mmap
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ..env.rules import STANDARD, Rules
from ..support.errors import InputError
from ..support.files import write_atomically
from ..support.versions import Format, NewerFormatError

FORMAT = Format("table format", 1)
_KIND = "baghzero-table"
MANIFEST = "table.json"
BLOCK_BYTES = 4096
_GZIP = 31
_LEVEL = 1


class TableError(InputError):
    """A table that is missing, partial or damaged."""


def table_error(folder: Path, rules: Rules, state: str, verb: str) -> TableError:
    return TableError(f"The solver's table in {folder} is {state}.\n{verb} it with {how_to_build(rules)}.")


def how_to_build(rules: Rules) -> str:
    name = replace(rules, repetition=STANDARD.repetition).name
    if name == "standard":
        return "`baghzero solve` (about 4 minutes on 2 cores, 3 GB of memory and 1.1 GB of disk)"
    return "`baghzero solve` and the same --rules" if name == "custom" else f"`baghzero solve --rules {name}`"


def layer_path(folder: Path, in_hand: int) -> Path:
    return folder / f"in-hand-{in_hand:02}.bin"


@dataclass(frozen=True)
class LayerInfo:
    size: int
    row_blocks: int
    offsets_crc32: int
    sha256: str


@dataclass
class Manifest:
    rules: Rules
    layers: dict[int, LayerInfo]
    """The finished layers, by goats in hand."""

    def save(self, folder: Path) -> None:
        layers = {in_hand: asdict(info) for in_hand, info in sorted(self.layers.items())}
        rules = self.rules.to_dict()
        content = {"format": _KIND, "version": FORMAT.version, "rules": rules, "layers": layers}
        write_atomically(folder / MANIFEST, json.dumps({**content, "crc32": _checksum(content)}, indent=1))

    @staticmethod
    def load(folder: Path, expected: Rules = STANDARD) -> "Manifest":
        """`expected` only words the advice, should there be no manifest to read."""
        path = folder / MANIFEST
        if not path.is_file():
            raise table_error(folder, expected, "missing", "Build")
        try:
            content = json.loads(path.read_bytes())
            version = content["format"] == _KIND and FORMAT.check(content["version"], path)
            if version and content.pop("crc32") == _checksum(content):
                content = FORMAT.upgrade(content, version, path)
                layers = {int(in_hand): LayerInfo(**info) for in_hand, info in content["layers"].items()}
                return Manifest(Rules.from_dict(content["rules"]), layers)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            if isinstance(error, NewerFormatError):
                raise
        raise table_error(folder, expected, f"damaged ({MANIFEST})", "Rebuild")


def _checksum(content: dict) -> int:
    return zlib.crc32(json.dumps(content).encode())


def compress_row(row: np.ndarray) -> list[bytes]:
    padded = np.pad(row.ravel(), (0, -row.size % BLOCK_BYTES))
    return [zlib.compress(block.data, _LEVEL, _GZIP) for block in padded.reshape(-1, BLOCK_BYTES)]


def write_layer(folder: Path, in_hand: int, rows: Sequence[list[bytes]]) -> LayerInfo:
    blocks = [block for row in rows for block in row]
    offsets = np.cumsum([8 * (len(blocks) + 1), *map(len, blocks)]).astype("<u8").tobytes()
    data = b"".join([offsets, *blocks])
    write_atomically(layer_path(folder, in_hand), data)
    return LayerInfo(len(data), len(rows[0]), zlib.crc32(offsets), hashlib.sha256(data).hexdigest())


def is_intact(folder: Path, in_hand: int, info: LayerInfo) -> bool:
    """Whether every byte of a layer is as it was written."""
    try:
        with open(layer_path(folder, in_hand), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == info.sha256
    except FileNotFoundError:
        return False


class Layer:
    """A layer's file, mapped. Whatever is read from it is checked."""

    def __init__(self, folder: Path, manifest: Manifest, in_hand: int, classes: int) -> None:
        info = manifest.layers[in_hand]
        self._rules = manifest.rules
        self.row_blocks = info.row_blocks
        self._path = layer_path(folder, in_hand)
        if not self._path.is_file() or self._path.stat().st_size != info.size:
            raise self._damaged()
        with open(self._path, "rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._offsets = np.frombuffer(self._map, "<u8", classes * info.row_blocks + 1)
        if zlib.crc32(self._offsets.data) != info.offsets_crc32:
            raise self._damaged()

    def blocks(self, numbers: np.ndarray) -> np.ndarray:
        """The bytes of some blocks, end to end."""
        spans = zip(self._offsets[numbers].tolist(), self._offsets[numbers + 1].tolist(), strict=True)
        try:
            blocks = [zlib.decompress(self._map[start:end], _GZIP, BLOCK_BYTES) for start, end in spans]
        except zlib.error as error:
            raise self._damaged() from error
        return np.frombuffer(b"".join(blocks), np.uint8)

    def row(self, tiger_class: int) -> np.ndarray:
        return self.blocks(tiger_class * self.row_blocks + np.arange(self.row_blocks))

    def _damaged(self) -> TableError:
        return table_error(self._path.parent, self._rules, f"damaged ({self._path.name})", "Repair")
