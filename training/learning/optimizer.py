"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient statistics.

Self-play makes samples dear, and a step that costs a little more gets much more out of each.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

_MOMENTUM_DECAY, _SQUARES_DECAY = 0.9, 0.98
_EPSILON = 1e-12
_REFRESH_STEPS = 25  # eigenvectors are dear and change slowly
_LONGEST_ROTATED_SIDE = 1024


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor | None, back: bool = False) -> Tensor:
    if left is not None:
        matrix = (left if back else left.T) @ matrix
    if right is not None:
        matrix = matrix @ (right.T if back else right)
    return matrix


class Soap:
    """All its state is named tensors, so it is saved without pickling. Vectors get plain Adam."""

    def __init__(self, parameters: Mapping[str, Tensor], weight_decay: float) -> None:
        self._parameters, self._weight_decay = parameters, weight_decay
        self.state: dict[str, Tensor] = {"steps": torch.zeros((), dtype=torch.int64)}
        for name, parameter in parameters.items():
            matrix = parameter.detach().reshape(len(torch.atleast_1d(parameter)), -1)
            self.state[f"{name}.momentum"] = torch.zeros_like(matrix)
            self.state[f"{name}.squares"] = torch.zeros_like(matrix)
            for side, size in enumerate(matrix.shape):
                if parameter.dim() > 1 and size <= _LONGEST_ROTATED_SIDE:
                    self.state[f"{name}.covariance{side}"] = matrix.new_zeros(size, size)
                    self.state[f"{name}.basis{side}"] = torch.eye(size, device=matrix.device)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        state = self.state
        steps = int(state["steps"].add_(1))
        size = learning_rate * (1 - _SQUARES_DECAY**steps) ** 0.5 / (1 - _MOMENTUM_DECAY**steps)
        for name, parameter in self._parameters.items():
            if parameter.grad is None:
                continue
            momentum, squares = state[f"{name}.momentum"], state[f"{name}.squares"]
            gradient = parameter.grad.reshape(momentum.shape)
            left, right = state.get(f"{name}.basis0"), state.get(f"{name}.basis1")
            rotated = _rotate(gradient, left, right)
            momentum.lerp_(rotated, 1 - _MOMENTUM_DECAY)
            squares.mul_(_SQUARES_DECAY).addcmul_(rotated, rotated, value=1 - _SQUARES_DECAY)
            update = _rotate(momentum / squares.sqrt().add_(_EPSILON), left, right, back=True)
            if parameter.dim() > 1:
                parameter.mul_(1 - learning_rate * self._weight_decay)
                self._follow_gradients(name, gradient, steps)
            parameter.sub_(update.reshape(parameter.shape), alpha=size)

    def _follow_gradients(self, name: str, gradient: Tensor, steps: int) -> None:
        for side, rows in enumerate((gradient, gradient.T)):
            if (basis := self.state.get(f"{name}.basis{side}")) is None:
                continue
            covariance = self.state[f"{name}.covariance{side}"]
            if steps % 2:
                covariance.addmm_(rows, rows.T, beta=0.95, alpha=0.05)
            if steps % _REFRESH_STEPS == 3:
                # One power iteration moves the basis smoothly, so the averaged squares stay meaningful.
                stretched = covariance @ basis
                strengths = (basis * stretched).sum(dim=0)
                order = strengths.argsort(descending=True, stable=True)
                stretched += basis * (1e-6 * strengths.max() + 1e-30)  # directions never seen stay put
                new_basis = torch.linalg.qr(stretched[:, order].cpu()).Q.to(basis.device)
                momentum, squares = self.state[f"{name}.momentum"], self.state[f"{name}.squares"]
                change = basis.T @ new_basis
                momentum.copy_(change.T @ momentum if side == 0 else momentum @ change)
                squares.copy_(change.square().T @ squares if side == 0 else squares @ change.square())
                basis.copy_(new_basis)
