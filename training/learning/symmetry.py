"""Learning from all of a board's symmetries: by shared weights for the `mlp`, and at random for the rest."""

import numpy as np
import torch
from torch import Tensor

from ...agents.checkpoint import Checkpoint
from ...agents.network import MlpTrunk, Network, build_network
from ...env.rules import Rules
from ..selfplay.samples import Samples


def turn_at_random(samples: Samples, rules: Rules, rng: np.random.Generator) -> None:
    """Replace each sample by its image under a random symmetry."""
    tables, symmetry = rules.tables, rng.integers(len(rules.board.symmetries), size=(samples.size, 1))
    pieces = samples.positions[:, :2]
    pieces[:] = sum(tables["byte_image"][symmetry, byte, pieces >> 8 * byte & 255] for byte in range(4))
    samples.actions[:] = np.where(samples.actions < 0, -1, tables["action_image"][symmetry, samples.actions])


def can_share(network: Network) -> bool:
    symmetries = len(network.layout.rules.board.symmetries)
    return isinstance(network.trunk, MlpTrunk) and network.outcome.in_features % symmetries == 0


def is_symmetric(checkpoint: Checkpoint) -> bool:
    """Whether its weights are already as sharing would make them."""
    network = build_network(checkpoint.info.rules, checkpoint.info.network, checkpoint.weights)
    if not can_share(network):
        return False
    SharedWeights(network)
    return all(
        np.allclose(array, checkpoint.weights[name], atol=1e-4) for name, array in network.weights().items()
    )


class SharedWeights:
    """Makes an `mlp` exactly symmetric, so that one sample teaches what all its images would.

    The units form one group for each symmetry, and group g sees the board turned by g. All groups have the
    same weights, which are the `parameters` that are learned. The network keeps ordinary dense copies.
    Unless `symmetric`, the only symmetry is the identity, and nothing is shared.
    """

    def __init__(self, network: Network, symmetric: bool = True) -> None:
        self.network = network
        self.images = np.array(network.layout.rules.board.symmetries[: None if symmetric else 1])
        self.sources: dict[str, Tensor] = {}
        """For each dense tensor, the flat index in its shared weights of each of its entries."""
        self.parameters: dict[str, Tensor] = {}
        for name, (shape, source) in _sharing(network, self.images).items():
            dense = network.get_parameter(name).detach()
            self.sources[name] = torch.from_numpy(source).to(dense.device)
            first_copies = np.zeros(np.prod(shape), np.int64)
            first_copies[source.ravel()[::-1]] = np.arange(source.size)[::-1]
            self.parameters[name] = dense.flatten()[first_copies].reshape(shape)
        self.spread()

    @torch.no_grad()
    def spread(self) -> None:
        """Copy the shared weights into the network."""
        for name, shared in self.parameters.items():
            self.network.get_parameter(name).copy_(shared.flatten()[self.sources[name]])


def _sharing(network: Network, images: np.ndarray) -> dict[str, tuple[tuple[int, ...], np.ndarray]]:
    """For each dense tensor: the shape of its shared weights, and which of them each of its entries is."""
    layout, width = network.layout, network.outcome.in_features
    (order, points), size = images.shape, width // len(images)
    group, member = np.divmod(np.arange(width), size)

    number = {tuple(image): index for index, image in enumerate(images)}
    relative = np.array([[number[tuple(other[own.argsort()])] for other in images] for own in images])
    inputs = np.tile(np.arange(layout.size), (order, 1))  # the counts are the same in every image
    plane, point = np.divmod(np.arange(layout.plane_bits), points)
    inputs[:, : layout.plane_bits] = plane * points + images[:, point]
    actions = layout.rules.tables["action_image"][:order, : len(layout.rules.board.moves)].astype(np.int64)

    sharing: dict[str, tuple[tuple[int, ...], np.ndarray]] = {
        "trunk.stem.weight": ((size, layout.size), member[:, None] * layout.size + inputs[group]),
        "outcome.weight": ((3, size), np.arange(3)[:, None] * size + member),
        "outcome.bias": ((3,), np.arange(3)),
    }
    for head, turned in (
        ("goat", actions[:, : network.goat_policy.out_features]),
        ("tiger", actions[:, points:] - points),
    ):
        sharing[f"{head}_policy.weight"] = ((turned.shape[1], size), turned[group].T * size + member)
        sharing[f"{head}_policy.bias"] = ((turned.shape[1],), turned.min(axis=0))
    between_units = member[:, None] * width + relative[group][:, group] * size + member
    for name, parameter in network.named_parameters():
        sharing.setdefault(
            name, ((size, width), between_units) if parameter.dim() == 2 else ((size,), member)
        )
    return sharing
