"""The tensors of an `mlp` network, and which of their entries are equal when it is equivariant.

The units of an equivariant `mlp` form one group for each of the board's symmetries, and group g sees the
board turned by g. All groups have the same weights, so one sample teaches what all its images would.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..env.rules import Rules
from .features import InputLayout
from .settings import NetworkSettings

Weights = dict[str, np.ndarray]


def mlp_shapes(rules: Rules, settings: NetworkSettings) -> dict[str, tuple[int, ...]]:
    """The name and shape of each of an `mlp` network's tensors."""
    width, board = settings.width, rules.board
    linear = {
        "trunk.stem": (width, InputLayout(rules).size),
        **{f"trunk.layers.{layer}": (width, width) for layer in range(2 * settings.blocks)},
        "goat_policy": (sum(move.over is None for move in board.moves), width),
        "tiger_policy": (len(board.moves) - board.points, width),
        "outcome": (3, width),
        "delay": (1, width),
    }
    return {
        **{f"{name}.weight": shape for name, shape in linear.items()},
        **{f"{name}.bias": shape[:1] for name, shape in linear.items()},
    }


class Sharing(NamedTuple):
    """How a dense tensor is made of distinct weights."""

    shape: tuple[int, ...]
    """Of the distinct weights."""
    sources: np.ndarray
    """For each dense entry, its flat index among them."""

    def spread(self, distinct: np.ndarray) -> np.ndarray:
        return distinct.ravel()[self.sources]

    def fold(self, dense: np.ndarray) -> np.ndarray:
        """The first copy of each distinct weight."""
        first_copies = np.zeros(np.prod(self.shape), np.int64)
        first_copies[self.sources.ravel()[::-1]] = np.arange(self.sources.size)[::-1]
        return dense.ravel()[first_copies].reshape(self.shape)


def can_share(rules: Rules, settings: NetworkSettings) -> bool:
    return settings.architecture == "mlp" and settings.width % len(rules.board.symmetries) == 0


def is_equivariant(rules: Rules, settings: NetworkSettings, weights: Mapping[str, np.ndarray]) -> bool:
    """Whether dense weights are already as sharing would make them."""
    return can_share(rules, settings) and all(
        np.allclose(sharing.spread(sharing.fold(weights[name])), weights[name], atol=1e-4)
        for name, sharing in mlp_sharing(rules, settings, len(rules.board.symmetries)).items()
    )


def fold_weights(rules: Rules, settings: NetworkSettings, dense: Weights) -> Weights:
    """Each distinct weight once, if that loses nothing. Otherwise they stay dense."""
    if not can_share(rules, settings) or not fit_mlp(rules, settings, dense):
        return dense
    sharing = mlp_sharing(rules, settings, len(rules.board.symmetries))
    folded = {name: sharing[name].fold(array) for name, array in dense.items()}
    exact = all(np.array_equal(sharing[name].spread(folded[name]), dense[name]) for name in dense)
    return folded if exact else dense


def spread_weights(rules: Rules, settings: NetworkSettings, weights: Weights) -> Weights:
    """The inverse of `fold_weights`. Any that are not folded pass through."""
    symmetries = len(rules.board.symmetries)
    stem_shape = (settings.width // symmetries, InputLayout(rules).size)
    if not can_share(rules, settings) or np.shape(weights.get("trunk.stem.weight", 0)) != stem_shape:
        return weights
    # Counted first, so that a damaged description cannot ask for enormous tables.
    if (
        sum(array.shape == (stem_shape[0], settings.width) for array in weights.values())
        < 2 * settings.blocks
    ):
        return weights
    sharing = mlp_sharing(rules, settings, symmetries)
    if _shapes(weights) != _shapes(sharing):
        return weights
    return {name: sharing[name].spread(array) for name, array in weights.items()}


def fit_mlp(rules: Rules, settings: NetworkSettings, dense: Weights) -> bool:
    return _shapes(dense) == mlp_shapes(rules, settings)


def _shapes(tensors: Mapping[str, np.ndarray | Sharing]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}


@lru_cache(maxsize=2)
def mlp_sharing(rules: Rules, settings: NetworkSettings, symmetries: int) -> dict[str, Sharing]:
    """For each tensor. `symmetries` is the board's count, or 1 for the identity alone: nothing is shared."""
    layout, shapes = InputLayout(rules), mlp_shapes(rules, settings)
    images = np.array(rules.board.symmetries[:symmetries])
    points, width = rules.board.points, settings.width
    size = width // symmetries
    group, member = np.divmod(np.arange(width), size)

    number = {tuple(image): index for index, image in enumerate(images)}
    relative = np.array([[number[tuple(other[own.argsort()])] for other in images] for own in images])
    inputs = np.tile(np.arange(layout.size), (symmetries, 1))  # the counts are the same in every image
    plane, point = np.divmod(np.arange(layout.plane_bits), points)
    inputs[:, : layout.plane_bits] = plane * points + images[:, point]
    actions = rules.tables["action_image"][:symmetries, : len(rules.board.moves)].astype(np.int64)
    goat_actions = actions[:, : shapes["goat_policy.bias"][0]]
    tiger_actions = actions[:, points:] - points

    sharing = {
        "trunk.stem.weight": Sharing((size, layout.size), member[:, None] * layout.size + inputs[group]),
        "outcome.weight": Sharing((3, size), np.arange(3)[:, None] * size + member),
        "outcome.bias": Sharing((3,), np.arange(3)),
        "delay.weight": Sharing((1, size), member[None]),
        "delay.bias": Sharing((1,), np.arange(1)),
    }
    for head, turned in (("goat_policy", goat_actions), ("tiger_policy", tiger_actions)):
        sharing[f"{head}.weight"] = Sharing((turned.shape[1], size), turned[group].T * size + member)
        sharing[f"{head}.bias"] = Sharing((turned.shape[1],), turned.min(axis=0))
    hidden = Sharing((size, width), member[:, None] * width + relative[group][:, group] * size + member)
    return {
        name: sharing.get(name) or (hidden if len(shape) == 2 else Sharing((size,), member))
        for name, shape in shapes.items()
    }
