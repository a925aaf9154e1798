"""An `mlp`'s weights as the kernel in `sparse_mlp` reads them: each distinct cache line stored once.

An equivariant network holds each line of weights once for each of the board's symmetries. Without the
copies, and as int16, a layer of 256 units is 16 KB, and stays in the processor's fastest cache.
"""

from typing import NamedTuple

import numpy as np

from ...env.rules import Rules
from ...support.lanes import LINE_BYTES, aligned
from ..features import InputLayout
from ..mlp_weights import Weights
from ..settings import NetworkSettings

TILE_LINES = 4  # the sums that the kernel holds in registers
ROWS = 16  # positions that pass through a layer together, while its weights are in the cache
FULL_SCALE = 32_767
PRODUCT_SHIFT = 65_536  # an int16 product keeps its high half


class PackedMlp(NamedTuple):
    """An `mlp`'s weights, padded to whole tiles. Layer 0 is the stem. `Number` is int16 or float32."""

    lines: np.ndarray  # Number: the distinct lines of the layers' weights, each input's scaled to FULL_SCALE
    places: np.ndarray  # (layers, tiles, inputs * TILE_LINES) uint32: where in `lines` an input's weights are
    scales: np.ndarray  # (layers, inputs) float32: the size of each input's largest weight
    biases: np.ndarray  # (layers, width) float32
    rounding: np.ndarray  # (inputs + 1,) Number: what a sum of this many products loses, on average
    head_lines: np.ndarray  # float32
    head_places: np.ndarray  # (outputs, lines) uint32: the goats' actions, the tigers', then the outcome
    head_biases: np.ndarray  # (outputs,) float32
    # The rest is scratch space.
    words: np.ndarray  # (ROWS, input words) int64
    units: np.ndarray  # (2, ROWS, width) float32: the residual stream, and the inside of a block
    strengths: np.ndarray  # (inputs,) float32: each input times its scale
    active: np.ndarray  # (inputs,) uint16: the inputs above zero
    factors: np.ndarray  # (inputs,) Number: the strengths, scaled so that no sum can overflow
    sums: np.ndarray  # (width,) Number


def pack_mlp(rules: Rules, settings: NetworkSettings, weights: Weights, precision: str) -> PackedMlp:
    """Pack an `mlp`'s dense weights for the kernel."""
    layout = InputLayout(rules)
    number = np.dtype(precision)
    tile = TILE_LINES * LINE_BYTES // number.itemsize
    width = -(-settings.width // tile) * tile
    inputs = max(width, layout.size)
    names = ["trunk.stem", *(f"trunk.layers.{layer}" for layer in range(2 * settings.blocks))]

    layers = np.stack([_padded(weights[f"{name}.weight"].T, inputs, width) for name in names])
    scales = np.abs(layers).max(axis=2)
    layers *= (FULL_SCALE / np.maximum(scales, 1e-20))[:, :, None]
    layers = layers.round().astype(number) if number == np.int16 else layers / PRODUCT_SHIFT
    lines, places = _distinct_lines(layers.reshape(len(names), inputs, -1, tile).transpose(0, 2, 1, 3))

    heads, head_biases = _heads(rules, weights, width)
    head_lines, head_places = _distinct_lines(heads)
    return PackedMlp(
        lines=lines,
        places=places.reshape(*places.shape[:2], -1),
        scales=aligned(scales),
        biases=aligned(np.stack([_padded(weights[f"{name}.bias"], width) for name in names])),
        rounding=(np.arange(inputs + 1) // 2 * (number == np.int16)).astype(number),
        head_lines=head_lines,
        head_places=head_places,
        head_biases=head_biases,
        words=np.zeros((ROWS, layout.words), np.int64),
        units=aligned(np.zeros((2, ROWS, width), np.float32)),
        strengths=aligned(np.zeros(inputs, np.float32)),
        active=np.zeros(inputs, np.uint16),
        factors=aligned(np.zeros(inputs, number)),
        sums=aligned(np.zeros(width, number)),
    )


def _heads(rules: Rules, weights: Weights, width: int) -> tuple[np.ndarray, np.ndarray]:
    actions = len(rules.board.moves)
    firsts = {
        "goat_policy": 0,
        "tiger_policy": actions + rules.board.points,
        "outcome": 2 * actions,
        "delay": 2 * actions + 3,
    }
    heads = np.zeros((firsts["delay"] + 1, width), np.float32)
    biases = np.zeros(len(heads), np.float32)
    for name, first in firsts.items():
        outputs, features = weights[f"{name}.weight"].shape
        heads[first : first + outputs, :features] = weights[f"{name}.weight"]
        biases[first : first + outputs] = weights[f"{name}.bias"]
    return heads, biases


def _distinct_lines(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct cache lines along the last axis, end to end, and the offset among them of every line."""
    every = np.ascontiguousarray(array).view(f"V{LINE_BYTES}")
    numbers: dict[bytes, int] = {}
    places = np.array([numbers.setdefault(line, len(numbers)) for line in every.ravel().tolist()], np.uint32)
    lines = np.frombuffer(b"".join(numbers), array.dtype)
    return aligned(lines), places.reshape(every.shape) * (LINE_BYTES // array.itemsize)


def _padded(array: np.ndarray, *shape: int) -> np.ndarray:
    padding = [(0, size - used) for size, used in zip(shape, array.shape, strict=True)]
    return np.pad(array.astype(np.float32), padding)
