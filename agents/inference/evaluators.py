"""Choosing how a network is evaluated, and the search that it guides."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...env.kernels import TURN
from ...env.rules import Rules
from ...support.errors import InputError
from ..checkpoint import networks_in
from ..mlp_weights import Weights, spread_weights
from ..search.base import Evaluator, Search
from ..search.best_first import BestFirstSearch
from ..search.mcts import MonteCarloSearch
from ..search.memory import DELAY, Leaves
from ..settings import NetworkSettings, SearchSettings
from .patterns import PatternEvaluator
from .sparse_mlp import SparseMlp


def resolve_device(name: str) -> str:
    """`cpu`, `cuda:N` or `mps` if it is here; for `auto`, the best one that is. `cuda` is the first GPU."""
    if name == "cpu":
        return name
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [f"cuda:{number}" for number in range(gpus)]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if device not in present:
        choices = ", ".join(present)
        raise InputError(f"torch {torch.__version__} finds no {name} device here. Use {choices} or auto.")
    if name.startswith("cuda:"):
        torch.cuda.set_device(name)  # optimisers query the current GPU, which would open a context on GPU 0
    return device


def make_search(
    rules: Rules, settings: SearchSettings, evaluator: Evaluator, games: int, plies: int = 1
) -> Search:
    """A search of up to `games` games, each of which may keep its graph for `plies` plies."""
    if settings.algorithm == "best-first":
        return BestFirstSearch(rules, settings, evaluator, games, plies)
    return MonteCarloSearch(rules, settings, evaluator, games)


def make_evaluator(
    rules: Rules, settings: NetworkSettings, weights: Weights, device: str = "cpu", precision: str = "float32"
) -> Evaluator:
    """The fastest evaluator of a network on `device`. It serves one thread."""
    one = settings.model_copy(update={"sides": "shared"})
    evaluators = [
        _for_one_network(rules, one, spread_weights(rules, one, own), device, precision)
        for own in networks_in(settings, weights).values()
    ]
    return evaluators[0] if len(evaluators) == 1 else _BySide(evaluators)


def _for_one_network(
    rules: Rules, settings: NetworkSettings, weights: Weights, device: str, precision: str
) -> Evaluator:
    if (settings.architecture, device) == ("patterns", "cpu"):
        return PatternEvaluator(rules, settings, weights, precision)
    if (settings.architecture, device) == ("mlp", "cpu"):
        return SparseMlp(rules, settings, weights, precision)
    from ..network import build_network  # these import torch
    from .torch_evaluator import TorchEvaluator

    return TorchEvaluator(build_network(rules, settings, weights), device)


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


class FunctionEvaluator(Evaluator):
    """Evaluates leaves with a user's function: see `SearchAgent`."""

    def __init__(self, rules: Rules, function: Callable[[np.ndarray], Any]) -> None:
        self._actions = len(rules.board.moves)
        self._function = function

    def evaluate(self, leaves: Leaves, count: int) -> None:
        answer = self._function(leaves.positions[:count].copy())
        values, logits = answer if isinstance(answer, tuple) else (answer, None)
        values = _checked(values, (count,), "values").clip(-1, 1)
        chances = np.stack([values.clip(min=0), 1 - np.abs(values), (-values).clip(min=0)], axis=1)
        leaves.outcomes[:count, :DELAY] = np.log(chances + 1e-9)
        leaves.logits[:count] = 0
        if logits is not None:
            logits = _checked(logits, (count, self._actions), "logits")
            leaves.logits[:count] = np.take_along_axis(logits, leaves.actions[:count], axis=1)


def _checked(given: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    array = np.asarray(given, np.float32)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"The function must give finite {name} of shape {shape}, and gave {array!r:.80}.")
    return array
