"""Where a network runs, and the fastest way to run it there."""

import numpy as np

from ...env.kernels import TURN
from ...env.rules import Rules
from ...support.errors import InputError
from ..checkpoint import networks_in
from ..mlp_weights import Weights, spread_weights
from ..search.batched import Evaluator
from ..search.memory import Leaves
from ..settings import NetworkSettings
from .sparse_mlp import SparseMlp


def resolve_device(name: str) -> str:
    """`cpu`, `cuda`, `cuda:N` or `mps` if it is here; for `auto`, the best one that is."""
    if name == "cpu":
        return name
    import torch

    present = []
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if name == "auto":
        return present[0]
    if name not in present:
        choices = ", ".join(present)
        raise InputError(f"torch {torch.__version__} finds no {name} device here. Use {choices} or auto.")
    return name


def make_evaluator(
    rules: Rules,
    settings: NetworkSettings,
    weights: Weights,
    capacity: int = 512,
    device: str = "cpu",
    precision: str = "float32",
) -> Evaluator:
    """An evaluator for up to `capacity` leaves at a time, and for one thread."""
    one = settings.model_copy(update={"sides": "shared"})
    evaluators = [
        _for_one_network(rules, one, spread_weights(rules, one, own), capacity, device, precision)
        for own in networks_in(settings, weights).values()
    ]
    return evaluators[0] if len(evaluators) == 1 else _BySide(evaluators)


class _BySide(Evaluator):
    """Sends each leaf to the evaluator of its side to move: the goats', then the tigers'."""

    def __init__(self, evaluators: list[Evaluator]) -> None:
        self._evaluators = evaluators

    def evaluate(self, leaves: Leaves, count: int) -> None:
        for side, evaluator in enumerate(self._evaluators):
            if len(rows := np.flatnonzero(leaves.positions[:count, TURN] == side)):
                own = Leaves(*(array.take(rows, axis=0) for array in leaves))
                evaluator.evaluate(own, len(rows))
                leaves.logits[rows] = own.logits
                leaves.outcomes[rows] = own.outcomes


def _for_one_network(
    rules: Rules, settings: NetworkSettings, weights: Weights, capacity: int, device: str, precision: str
) -> Evaluator:
    if settings.architecture == "mlp" and device == "cpu":
        return SparseMlp(rules, settings, weights, precision)
    from ..network import build_network
    from .torch_evaluator import CudaEvaluator, TorchEvaluator

    network = build_network(rules, settings, weights)
    kind = CudaEvaluator if device.startswith("cuda") else TorchEvaluator
    return kind(network, device, capacity)
