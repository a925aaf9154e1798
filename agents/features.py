"""What a network is shown of a position: bits that follow from the rules alone.

A checkpoint records their version. A change to the meaning or order of these bits needs a new version,
beside this one. MCTS shows a network the `canonical` image of a position, and best-first search the position.
"""

from dataclasses import dataclass

import numpy as np

from ..env.kernels import Position, can_jump, empty_points, load
from ..env.rules import Rules
from ..env.tables import Tables
from ..support.compiled import inline, kernel, lowest_point, popcount
from ..support.versions import Format

FEATURES = Format("set of input features", 1)
PLANES = (
    "tiger",
    "goat",
    "empty",
    "goat that a tiger could capture",
    "goat whose leaving would let a tiger capture another",
    "point on which a capture would land",
    "empty point that a tiger could step to",
    "empty point on which a goat could be captured",
    "empty point that no tiger can walk to",
    "tiger that cannot move",
)
# Counts are one-hot, and the last bit of these four stands for "this many or more".
_MOBILITY_BITS, _THREAT_BITS, _ENCLOSED_BITS, _SAFE_BITS = 14, 4, 5, 7


@dataclass(frozen=True)
class InputLayout:
    """A network's input: each of PLANES with one bit a point, then the one-hot `counts` in order."""

    rules: Rules

    @property
    def counts(self) -> dict[str, int]:
        """The number of bits of each count."""
        return {
            "side to move (goat, tiger)": 2,
            "goats in hand": self.rules.board.goats + 1,
            "goats captured": self.rules.captures_to_win + 1,
            "tiger moves": _MOBILITY_BITS,
            "goats that a tiger could capture": _THREAT_BITS,
            "empty points that no tiger can walk to": _ENCLOSED_BITS,
            "safe goat moves": _SAFE_BITS,
        }

    @property
    def plane_bits(self) -> int:
        return len(PLANES) * self.rules.board.points

    @property
    def size(self) -> int:
        return self.plane_bits + sum(self.counts.values())

    @property
    def words(self) -> int:
        """The int64 words that hold one position's bits: input n is bit n % 64 of word n // 64."""
        return -(-self.size // 64)

    def encode(self, positions: np.ndarray) -> np.ndarray:
        """(n, 5) positions, exactly as they are oriented, to (n, size) float32 inputs."""
        words = np.empty((len(positions), self.words), np.int64)
        encode_rows(self.rules.tables, positions, words)
        bits = np.unpackbits(words.view(np.uint8), axis=1, count=self.size, bitorder="little")
        return bits.astype(np.float32)


@inline
def _append(words: np.ndarray, offset: int, bits: int, size: int) -> int:
    word, shift = offset >> 6, offset & 63
    words[word] |= bits << shift
    if shift + size > 64:
        words[word + 1] |= bits >> (64 - shift)
    return offset + size


@inline
def _adjacent(tables: Tables, points: int) -> int:
    around = 0
    while points:
        around |= tables.neighbours[lowest_point(points)]
        points &= points - 1
    return around


@kernel
def _encode(tables: Tables, position: Position, words: np.ndarray) -> None:
    tigers, goats, in_hand, captured, turn = position
    empty = empty_points(tables, position)
    threatened = pinned = landings = steps = unsafe = trapped = mobility = 0
    remaining = tigers
    while remaining:
        tiger = lowest_point(remaining)
        remaining &= remaining - 1
        steps |= tables.neighbours[tiger] & empty
        moves = popcount(tables.neighbours[tiger] & empty)
        for jump in range(tables.first_jump[tiger], tables.first_jump[tiger + 1]):
            over, target = tables.over[jump], tables.target[jump]
            captures = can_jump(tables, jump, goats, empty)
            moves += captures
            threatened |= over * captures
            landings |= target * captures
            pinned |= target * can_jump(tables, jump, goats, goats)
            unsafe |= over * can_jump(tables, jump, empty, empty)
        mobility += moves
        trapped |= (moves == 0) << tiger

    enclosed, frontier = empty & ~steps, steps
    while frontier:
        frontier = _adjacent(tables, frontier) & enclosed
        enclosed &= ~frontier

    safe_moves = popcount(empty & ~unsafe)
    if in_hand == 0:
        safe_moves, remaining = 0, empty & ~unsafe
        while remaining:
            safe_moves += popcount(tables.neighbours[lowest_point(remaining)] & goats & ~pinned)
            remaining &= remaining - 1

    for word in range(len(words)):
        words[word] = 0
    offset = 0
    for plane in (tigers, goats, empty, threatened, pinned, landings, steps, unsafe, enclosed, trapped):
        offset = _append(words, offset, plane, tables.points)
    for count, size in (
        (turn, 2),
        (in_hand, tables.goats + 1),
        (captured, tables.captures_to_win + 1),
        (mobility, _MOBILITY_BITS),
        (popcount(threatened), _THREAT_BITS),
        (popcount(enclosed), _ENCLOSED_BITS),
        (safe_moves, _SAFE_BITS),
    ):
        offset = _append(words, offset, 1 << min(count, size - 1), size)


@kernel
def encode_rows(tables: Tables, positions: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(positions)):
        _encode(tables, load(positions[row]), words[row])
