"""Linear layers that share their weights across the board's symmetries, which makes an `mlp` equivariant.

Such a hidden layer is a group convolution. Take k reflections that commute and are closed under composition
(4 on the standard board). A Hadamard transform over them turns the layer into k separate layers of width / k
units, which is a k-th of the work. So units pass between these layers in k parts.
"""

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn import functional

from ...agents.mlp_weights import Sharing, mlp_sharing
from ...agents.network import Network

Order = np.ndarray | slice
ALL = slice(None)


class SharedLinear(nn.Module):
    """Learns the distinct weights of a dense layer. `rows` and `columns` reorder its outputs and inputs."""

    weight_sources: Tensor
    bias_sources: Tensor

    def __init__(
        self, dense: nn.Module, weight: Sharing, bias: Sharing, rows: Order = ALL, columns: Order = ALL
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.from_numpy(weight.fold(dense.state_dict()["weight"].numpy())))
        self.bias = nn.Parameter(torch.from_numpy(bias.fold(dense.state_dict()["bias"].numpy())))
        self.register_buffer("weight_sources", torch.tensor(weight.sources[rows][:, columns].copy()), False)
        self.register_buffer("bias_sources", torch.tensor(bias.sources[rows]), False)

    def dense(self) -> tuple[Tensor, Tensor]:
        return _gather(self.weight, self.weight_sources), _gather(self.bias, self.bias_sources)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, *self.dense())


class SharedStem(SharedLinear):
    def __init__(self, dense: nn.Module, weight: Sharing, bias: Sharing, parts: np.ndarray) -> None:
        super().__init__(dense, weight, bias, rows=parts.ravel())
        self._shape = parts.shape

    def forward(self, inputs: Tensor) -> Tensor:
        units = super().forward(inputs).unflatten(1, self._shape)
        return units.transpose(0, 1).contiguous().transpose(0, 1)  # each part whole in memory


class SharedHidden(SharedLinear):
    hadamard: Tensor

    def __init__(self, dense: nn.Module, weight: Sharing, bias: Sharing, parts: np.ndarray) -> None:
        super().__init__(dense, weight, bias, rows=parts[0], columns=parts.ravel())
        self.weight_sources = self.weight_sources.T.unflatten(0, parts.shape).contiguous()  # part, in, out
        self.register_buffer("hadamard", torch.tensor(hadamard(len(parts)), dtype=torch.float32), False)

    def forward(self, units: Tensor) -> Tensor:
        weight, bias = self.dense()
        spectrum = self._transform(units.transpose(0, 1)) @ (self._transform(weight) / len(self.hadamard))
        return (self._transform(spectrum) + bias).transpose(0, 1)

    def _transform(self, parts: Tensor) -> Tensor:
        return parts if len(parts) == 1 else (self.hadamard @ parts.flatten(1)).view(parts.shape)


def share_weights(network: Network, symmetries: int) -> None:
    """Swap the layers of an `mlp` on the CPU for shared ones."""
    rules, width = network.layout.rules, network.settings.width
    sharing = mlp_sharing(rules, network.settings, symmetries)
    parts = _parts(np.array(rules.board.symmetries[:symmetries]), width)
    for name in [name.removesuffix(".bias") for name in sharing if name.endswith(".bias")]:
        layer = network.get_submodule(name), sharing[f"{name}.weight"], sharing[f"{name}.bias"]
        if name == "trunk.stem":
            network.set_submodule(name, SharedStem(*layer, parts))
        elif name.startswith("trunk"):
            network.set_submodule(name, SharedHidden(*layer, parts))
        else:
            network.set_submodule(name, SharedLinear(*layer, columns=parts.ravel()))
    dense_order = np.argsort(parts.ravel())
    for head in network.heads.values():  # auxiliary heads stay dense
        head.register_forward_pre_hook(lambda _, given: given[0][:, dense_order])


def _gather(distinct: Tensor, sources: Tensor) -> Tensor:
    return distinct.flatten().gather(0, sources.flatten()).view(sources.shape)


def _parts(images: np.ndarray, width: int) -> np.ndarray:
    """(k, width / k): the numbers of the units in each part, one part for each reflection."""
    reflections = _commuting_reflections(images)
    number = {tuple(image): index for index, image in enumerate(images)}
    cosets = [[number[tuple(image[reflection])] for reflection in reflections] for image in images]
    groups = np.array([coset for coset in cosets if coset[0] == min(coset)]).T
    return np.arange(width).reshape(len(images), -1)[groups].reshape(len(reflections), -1)


def _commuting_reflections(images: np.ndarray) -> list[np.ndarray]:
    """A group of symmetries that undo themselves, in which number a followed by number b is number a ^ b."""
    found = [images[0]]
    for image in images:
        fits = all((image[other] == other[image]).all() and (image != other).any() for other in found)
        if fits and (image[image] == images[0]).all():
            found += [other[image] for other in found]
    return found
