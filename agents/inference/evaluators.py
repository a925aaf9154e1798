"""The fastest way to run a given network."""

from collections.abc import Mapping

import numpy as np

from ...env.rules import Rules
from ..search.batched import Evaluator
from ..settings import NetworkSettings
from .sparse_mlp import SparseMlp


def make_evaluator(
    rules: Rules,
    settings: NetworkSettings,
    weights: Mapping[str, np.ndarray],
    capacity: int = 512,
    device: str = "cpu",
) -> Evaluator:
    """An evaluator for up to `capacity` leaves at a time, and for one thread."""
    if settings.architecture == "mlp" and device == "cpu":
        return SparseMlp(rules, settings, weights)
    from ..network import build_network
    from .torch_evaluator import CudaEvaluator, TorchEvaluator

    network = build_network(rules, settings, weights)
    return CudaEvaluator(network, capacity) if device == "cuda" else TorchEvaluator(network, device, capacity)
