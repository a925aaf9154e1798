"""The learner's pass through an `mlp` with shared weights, at a fraction of the dense arithmetic.

A hidden layer with shared weights is a convolution over the board's symmetries. Take k reflections that
commute and are closed under composition (4 on the standard board). A Hadamard transform over them turns the
layer into k separate layers of width / k units, which is a k-th of the work.
"""

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor
from torch.nn import functional

from .symmetry import SharedWeights


def _commuting_reflections(images: np.ndarray) -> list[np.ndarray]:
    """A group of symmetries that undo themselves, in which number a followed by number b is number a ^ b."""
    found = [images[0]]
    for image in images:
        fits = all((image[other] == other[image]).all() and (image != other).any() for other in found)
        if fits and (image[image] == images[0]).all():
            found += [other[image] for other in found]
    return found


class SharedMlp:
    """Computes the network of `shared` from its `parameters`, which gradients reach."""

    def __init__(self, shared: SharedWeights) -> None:
        self._parameters = {name: tensor.requires_grad_() for name, tensor in shared.parameters.items()}
        images, width = shared.images, shared.network.outcome.in_features
        reflections = _commuting_reflections(images)
        number = {tuple(image): index for index, image in enumerate(images)}
        cosets = [[number[tuple(image[reflection])] for reflection in reflections] for image in images]
        groups = np.array([coset for coset in cosets if coset[0] == min(coset)]).T
        # Units are reordered into one part for each reflection.
        units = torch.from_numpy(np.arange(width).reshape(len(images), -1)[groups.ravel()].ravel())
        first_part = units[: width // len(reflections)]

        self._sources = {}
        for name, source in shared.sources.items():
            if name.startswith("trunk.stem"):
                source = source[units]
            elif name.startswith("trunk") and source.dim() == 2:  # as (part, input, output)
                source = source[first_part][:, units].T.reshape(len(reflections), -1, len(first_part))
            elif name.startswith("trunk"):
                source = source[first_part]
            elif source.dim() == 2:
                source = source[:, units]
            self._sources[name] = source.contiguous()
        self._layers = sum(name.startswith("trunk.layers") for name in self._sources) // 2
        self._hadamard = shared.parameters["outcome.bias"].new_tensor(hadamard(len(reflections)))

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        """The stem, or a head on the features that `trunk` gives."""
        return functional.linear(inputs, self._weights(f"{name}.weight"), self._weights(f"{name}.bias"))

    def trunk(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The features, and what each hidden layer was given, as (parts, batch, units)."""
        stream = self.linear("trunk.stem", inputs).unflatten(1, (len(self._hadamard), -1))
        stream, hidden = stream.transpose(0, 1).contiguous(), []
        for layer in range(0, self._layers, 2):
            hidden.append(stream.relu())
            hidden.append(self._layer(layer, hidden[-1]).relu())
            stream = stream + self._layer(layer + 1, hidden[-1])
        return stream.transpose(0, 1).flatten(1).relu(), hidden

    def _layer(self, layer: int, units: Tensor) -> Tensor:
        weights = self._transform(self._weights(f"trunk.layers.{layer}.weight")) / len(self._hadamard)
        return self._transform(self._transform(units) @ weights) + self._weights(f"trunk.layers.{layer}.bias")

    def _transform(self, parts: Tensor) -> Tensor:
        return parts if len(parts) == 1 else (self._hadamard @ parts.flatten(1)).view(parts.shape)

    def _weights(self, name: str) -> Tensor:
        source = self._sources[name]
        return self._parameters[name].flatten().gather(0, source.flatten()).view(source.shape)
