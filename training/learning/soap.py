"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient statistics.

Where samples are costly, as with MCTS, a step that costs a little more gets much more out of each.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

_MOMENTUM_DECAY, _SQUARES_DECAY = 0.9, 0.98
_EPSILON = 1e-12
_REFRESH_STEPS = 25  # eigenvectors are costly and change slowly
_MAX_ROTATED_SIDE = 1024


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor | None, back: bool = False) -> Tensor:
    if left is not None:
        matrix = (left if back else left.T) @ matrix
    if right is not None:
        matrix = matrix @ (right.T if back else right)
    return matrix


class Soap(Optimizer):
    """The SOAP optimiser, with decoupled weight decay. Vectors get plain Adam."""

    def __init__(self, parameters: ParamsT, lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    if not (state := self.state[parameter]):
                        state.update(_first_state(parameter))
                    _update(parameter, parameter.grad, state, group["lr"], group["weight_decay"])


def _first_state(parameter: Tensor) -> dict[str, Any]:
    matrix = parameter.detach().reshape(len(torch.atleast_1d(parameter)), -1)
    state = {"steps": 0, "momentum": torch.zeros_like(matrix), "squares": torch.zeros_like(matrix)}
    for side, size in enumerate(matrix.shape):
        if parameter.dim() > 1 and size <= _MAX_ROTATED_SIDE:
            state[f"basis{side}"] = torch.eye(size, device=matrix.device)
    return state


def _update(parameter: Tensor, gradient: Tensor, state: dict[str, Any], rate: float, decay: float) -> None:
    state["steps"] += 1
    steps = state["steps"]
    momentum, squares = state["momentum"], state["squares"]
    left, right = state.get("basis0"), state.get("basis1")
    gradient = gradient.reshape(momentum.shape)
    rotated = _rotate(gradient, left, right)
    momentum.lerp_(rotated, 1 - _MOMENTUM_DECAY)
    squares.mul_(_SQUARES_DECAY).addcmul_(rotated, rotated, value=1 - _SQUARES_DECAY)
    update = _rotate(momentum / squares.sqrt().add_(_EPSILON), left, right, back=True)
    if decay:
        parameter.mul_(1 - rate * decay)
    _follow_gradients(state, gradient)
    size = rate * (1 - _SQUARES_DECAY**steps) ** 0.5 / (1 - _MOMENTUM_DECAY**steps)
    parameter.sub_(update.reshape(parameter.shape), alpha=size)


def _follow_gradients(state: dict[str, Any], gradient: Tensor) -> None:
    for side in (0, 1):
        if (basis := state.get(f"basis{side}")) is None:
            continue
        if f"covariance{side}" not in state:
            # It is nearly diagonal in its own basis, and the averaged squares add up to that diagonal.
            state[f"covariance{side}"] = basis * state["squares"].sum(dim=1 - side) @ basis.T
        covariance = state[f"covariance{side}"]
        if state["steps"] % 2:
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=0.95, alpha=0.05)
        if state["steps"] % _REFRESH_STEPS == 3:
            # One power iteration moves the basis smoothly, so the averaged squares stay meaningful.
            stretched = covariance @ basis
            strengths = (basis * stretched).sum(dim=0)
            order = strengths.argsort(descending=True, stable=True)
            stretched += basis * (1e-6 * strengths.max() + 1e-30)  # directions never seen stay put
            new_basis = torch.linalg.qr(stretched[:, order].cpu()).Q.to(basis.device)
            momentum, squares = state["momentum"], state["squares"]
            change = basis.T @ new_basis
            momentum.copy_(change.T @ momentum if side == 0 else momentum @ change)
            squares.copy_(change.square().T @ squares if side == 0 else squares @ change.square())
            basis.copy_(new_basis)
