"""Learning from all of a board's symmetries: by shared weights for the `mlp`, and at random for the rest."""

import numpy as np
import torch
from torch import Tensor

from ..agents.checkpoint import Checkpoint
from ..agents.network import MlpTrunk, Network, build_network
from ..env.rules import Rules
from .samples import Samples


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
    """

    def __init__(self, network: Network) -> None:
        self._dense = dict(network.named_parameters())
        self._sources: dict[str, Tensor] = {}
        self.parameters: dict[str, Tensor] = {}
        for name, (shape, source) in _sharing(network).items():
            dense = self._dense[name].detach()
            self._sources[name] = torch.from_numpy(source.ravel()).to(dense.device)
            first_copies = np.zeros(np.prod(shape), np.int64)
            first_copies[source.ravel()[::-1]] = np.arange(source.size)[::-1]
            self.parameters[name] = dense.flatten()[first_copies].reshape(shape)
        self.spread()

    def collect(self) -> None:
        """Give each shared weight the sum of its copies' gradients."""
        for name, shared in self.parameters.items():
            if (gradient := self._dense[name].grad) is not None:
                summed = shared.new_zeros(shared.numel()).scatter_add_(
                    0, self._sources[name], gradient.flatten()
                )
                shared.grad = summed.view_as(shared)

    @torch.no_grad()
    def spread(self) -> None:
        for name, shared in self.parameters.items():
            torch.gather(shared.flatten(), 0, self._sources[name], out=self._dense[name].view(-1))


def _sharing(network: Network) -> dict[str, tuple[tuple[int, ...], np.ndarray]]:
    """For each dense tensor: the shape of its shared weights, and which of them each of its entries is."""
    layout, width = network.layout, network.outcome.in_features
    images = np.array(layout.rules.board.symmetries)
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
