"""The learner, which takes one gradient step for each batch."""

import math

import numpy as np
import torch
from torch import Tensor

from ...agents.inference.evaluators import resolve_device
from ...agents.mlp_weights import Weights, can_share
from ...agents.network import Model, Network
from ...env.kernels import TURN
from ...support.errors import InputError
from ..config import TrainConfig
from ..context import Context
from ..parts import Arrays, Loss, add_prefix, strip_prefix
from ..selfplay.samples import Batch, apply_symmetries
from .forward import Outputs, TorchForward, by_side
from .heads import auxiliary_heads
from .losses import default_loss, targets_of
from .optimizers import StoredOptimizer, scheduled_share
from .patterns import PatternLearner
from .shared_layers import share_weights

_WARM_UP_STEPS = 20
_MAX_GRADIENT_NORM = 2.0
_STEPS_A_PENALTY = 4  # the sparsity penalty is costly, and momentum spreads it over the steps between


class Learner:
    """A network with its optimiser. Of separate networks, only those of `selfplay.side` learn."""

    def __init__(self, model: Model, config: TrainConfig) -> None:
        self.model = model
        self._settings = config.learner
        self.device = "cpu" if model.settings.architecture == "patterns" else resolve_device(config.device)
        self._equivariant = config.learner.share_weights and can_share(model.layout.rules, model.settings)
        self._forwards = [
            self._prepare(network, frozen=prefix != "" and config.selfplay.side not in ("both", prefix[:-1]))
            for prefix, network in model.networks().items()
        ]
        self._tables = {
            str(side): own for side, own in enumerate(self._forwards) if isinstance(own, PatternLearner)
        }
        dense = {
            name: tensor
            for name, tensor in model.named_parameters()
            if not name.endswith("_table") or not self._tables
        }
        self._optimizer = StoredOptimizer(dense, config.learner)
        self._dense = list(dense.values())
        self._steps = 0
        self._weights: Weights | None = None

    def _prepare(self, network: Network, frozen: bool) -> TorchForward | PatternLearner:
        for name, head in auxiliary_heads(network.settings).items():  # a loaded head keeps its weights
            if name not in network.heads or network.heads[name].out_features != head.outputs:
                network.heads[name] = network.new_head(head.outputs)
        if network.settings.architecture == "mlp":
            share_weights(network, len(network.layout.rules.board.symmetries) if self._equivariant else 1)
        network.to(self.device)
        if frozen:
            network.requires_grad_(False).eval()
        if network.settings.architecture == "patterns":
            return PatternLearner(network)
        return TorchForward(network, self.device)

    def step(self, batch: Batch, loss: Loss | None, context: Context) -> np.ndarray:
        """Take a gradient step on `loss`, or else the default. Returns each sample's error in the value."""
        if not self._equivariant:
            symmetries = context.rng.integers(len(context.rules.board.symmetries), size=len(batch.rows))
            apply_symmetries(context.rules.tables, symmetries, batch.positions, batch.actions)
        for parameter in self._dense:
            parameter.grad = None
        if loss is None and not context.heads and len(self._forwards) == len(self._tables) == 1:
            errors = self._tables["0"].learn(batch, context)  # the loss and both passes, in one kernel
        else:
            errors = self._backpropagate(batch, loss or default_loss, context)

        norm = float(torch.nn.utils.clip_grad_norm_(self._dense, _MAX_GRADIENT_NORM, foreach=True))
        if not math.isfinite(norm):
            raise FloatingPointError("the loss is no longer finite")
        context.log("learner/gradient_norm", norm)
        context.log("learner/clipped_share", norm > _MAX_GRADIENT_NORM)
        share = scheduled_share(self._settings.schedule, context.progress)
        context.log("learner/learning_rate", share * self._settings.learning_rate)
        self._steps += 1
        self._optimizer.step(share * min(1, self._steps / _WARM_UP_STEPS))
        self._weights = None
        return errors

    def _backpropagate(self, batch: Batch, loss: Loss, context: Context) -> np.ndarray:
        def of_side(side: int, rows: np.ndarray) -> Outputs:
            return self._forwards[side](Batch(*(array[rows] for array in batch)), context)

        outputs = by_side(batch, of_side) if len(self._forwards) > 1 else self._forwards[0](batch, context)
        total = loss(outputs, targets_of(batch, context, self.device), context)
        if not isinstance(total, Tensor) or total.dim():
            raise InputError(f"The part `loss` must return a tensor of one number, not {total!r:.60}.")
        if self._settings.sparsity and self._steps % _STEPS_A_PENALTY == 0:
            sides = np.unique(batch.positions[:, TURN]) if len(self._forwards) > 1 else [0]
            used = [self._forwards[side] for side in sides]  # the other still holds an earlier batch's units
            densities = [own.density() for own in used if isinstance(own, TorchForward)]
            total = total + _STEPS_A_PENALTY * self._settings.sparsity * sum(densities) / len(self._forwards)
        if total.requires_grad:  # all of a batch's samples may be the frozen side's
            total.backward()
        chances = outputs["value"].detach().softmax(dim=1).cpu().numpy()
        return np.abs(chances[:, 0] - chances[:, 2] - batch.value)

    def end_iteration(self) -> None:
        self._optimizer.pack()

    def weights(self) -> Weights:
        """A read-only copy of the weights. An equivariant `mlp`'s are folded: see `spread_weights`."""
        self._weights = self._weights or self.model.weights()
        return self._weights

    def state(self) -> Arrays:
        """A copy of all that the next step depends on."""
        squares = {f"squares/{side}": tables.squares.copy() for side, tables in self._tables.items()}
        optimizer = add_prefix("optimizer/", self._optimizer.state())
        return add_prefix("learned/", self.weights()) | optimizer | squares | {"steps": np.array(self._steps)}

    def restore(self, state: Arrays) -> None:
        learned = strip_prefix("learned/", state)
        for name, tensor in self.model.state_dict().items():
            if tensor.shape != np.shape(learned.get(name, [])):
                raise InputError(f"The shape of {name} has changed. Register it as the run had it.")
            tensor.copy_(torch.tensor(learned[name]))
        for side, tables in self._tables.items():
            tables.squares[:] = state[f"squares/{side}"]
        self._optimizer.restore(strip_prefix("optimizer/", state))
        self._steps = int(state["steps"])
        self._weights = None
