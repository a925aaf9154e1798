"""Where a network runs, and the fastest way to run it there."""

from ...env.rules import Rules
from ...support.errors import InputError
from ..mlp_weights import Weights, spread_weights
from ..search.batched import Evaluator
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
    weights = spread_weights(rules, settings, weights)
    if settings.architecture == "mlp" and device == "cpu":
        return SparseMlp(rules, settings, weights, precision)
    from ..network import build_network
    from .torch_evaluator import CudaEvaluator, TorchEvaluator

    network = build_network(rules, settings, weights)
    kind = CudaEvaluator if device.startswith("cuda") else TorchEvaluator
    return kind(network, device, capacity)
