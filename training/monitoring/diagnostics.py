"""The learner's curves for a run that goes wrong. They change no weight, and draw no random number."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.overrides import TorchFunctionMode

from ..context import Context
from ..learning.forward import ILLEGAL_LOGIT
from ..learning.learner import Learner
from ..learning.losses import outcome_targets
from ..selfplay.samples import Samples

_PROBED_SAMPLES = 512
_HASH_FACTORS = np.random.default_rng(0).integers(1 << 62, size=5) * 2 + 1


def diagnose(fresh: Samples, learner: Learner, context: Context) -> None:
    """Log the duplicates among an iteration's samples, and how the network fares before it learns them."""
    if not fresh.size:
        return
    hashes = np.sort(fresh.positions @ _HASH_FACTORS)
    context.log("learner/duplicates", np.count_nonzero(hashes[1:] == hashes[:-1]) / fresh.size)

    batch = fresh.batch(np.linspace(0, fresh.size - 1, min(fresh.size, _PROBED_SAMPLES), dtype=int))
    arrays = learner.model.layout.encode(batch.positions), batch.actions, batch.policy, outcome_targets(batch)
    inputs, actions, policy, outcome = (torch.from_numpy(array).to(learner.device) for array in arrays)
    modes = {module: module.training for module in learner.model.modules()}
    with torch.no_grad(), _ReluWatcher() as watcher:
        logits, outcomes = learner.model.eval().for_search(inputs)
    for module, training in modes.items():
        module.training = training

    legal_logits = logits.gather(1, actions.long().clamp(min=0)).masked_fill(actions < 0, ILLEGAL_LOGIT)
    context.log("loss/fresh_policy", cross_entropy(legal_logits, policy))
    context.log("loss/fresh_value", cross_entropy(outcomes[:, :3], outcome))
    if watcher.is_dead:
        context.log("learner/dead_units", torch.cat(watcher.is_dead).float().mean())


def log_age(rows: np.ndarray, window: Samples, fresh: Samples, context: Context) -> None:
    """Log a batch's age: the samples that came after each of its `rows`, in iterations' worth."""
    if fresh.size:
        context.log("learner/sample_age", (window.size - 1 - np.mean(rows)) / fresh.size)


class _ReluWatcher(TorchFunctionMode):
    """Notes which units of each ReLU, in any network, are zero for a whole batch."""

    def __init__(self) -> None:
        self.is_dead: list[torch.Tensor] = []

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if function.__name__ in ("relu", "relu_"):
            self.is_dead.append(result.amax(dim=0).flatten() == 0)
        return result
