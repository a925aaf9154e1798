"""The fastest way to run a given network."""

from collections.abc import Mapping

import numpy as np

from ..env.rules import Rules
from .search import Evaluator
from .settings import NetworkSettings
from .sparse_mlp import SparseMlp


def make_evaluator(
    rules: Rules, settings: NetworkSettings, weights: Mapping[str, np.ndarray], device: str = "cpu"
) -> Evaluator:
    if settings.architecture == "mlp" and device == "cpu":
        return SparseMlp(rules, settings, weights)
    from .network import build_network
    from .torch_evaluator import TorchEvaluator

    return TorchEvaluator(build_network(rules, settings, weights), device)
