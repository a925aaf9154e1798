"""The learner, which takes one gradient step for each batch."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...agents.inference.evaluators import resolve_device
from ...agents.mlp_weights import Weights, can_share
from ...agents.network import MlpTrunk, Model, Network
from ...support.errors import InputError
from ..config import TrainConfig
from ..context import Context
from ..parts import Arrays, Loss, add_prefix, strip_prefix
from ..selfplay.samples import Batch, apply_symmetries
from .forward import Forward, by_side, torch_forward
from .heads import auxiliary_heads
from .losses import default_loss, density, targets_of
from .optimizers import StoredOptimizer, scheduled_share
from .patterns import CompiledPatterns, TorchPatterns
from .shared_layers import share_weights

_WARM_UP_STEPS = 20
_MAX_GRADIENT_NORM = 2.0
_TRAINED_SQUARES = 0.3  # a typical row's accumulator after ten minutes, summed over samples and not averaged
_STEPS_A_PENALTY = 4  # the sparsity penalty is costly, and momentum spreads it over the steps between


class Learner:
    """A network with its optimiser. Of separate networks, only those of `selfplay.side` learn."""

    def __init__(self, model: Model, config: TrainConfig) -> None:
        self.model = model
        self._settings = config.learner
        self.device = resolve_device(config.device)
        self._equivariant = config.learner.share_weights and can_share(model.layout.rules, model.settings)
        self._hidden: list[Tensor] = []  # an mlp's units in the current step, for the sparsity penalty
        self._patterns: list[CompiledPatterns | TorchPatterns] = []
        forwards = [
            self._prepare(network, frozen=prefix != "" and config.selfplay.side not in ("both", prefix[:-1]))
            for prefix, network in model.networks().items()
        ]
        self._forward = forwards[0] if len(forwards) == 1 else partial(by_side, forwards, self.device)
        dense = {
            name: tensor
            for name, tensor in model.named_parameters()
            if not name.endswith("_table") or not self._patterns
        }
        self._optimizer = StoredOptimizer(dense, config.learner)
        self._steps = 0
        self._weights: Weights | None = None

    def _prepare(self, network: Network, frozen: bool) -> Forward:
        for name, head in auxiliary_heads(network.settings).items():  # a loaded head keeps its weights
            if name not in network.heads or network.heads[name].out_features != head.outputs:
                network.heads[name] = network.new_head(head.outputs)
        if self._equivariant:
            share_weights(network)
        if isinstance(network.trunk, MlpTrunk):
            for layer in network.trunk.layers:
                layer.register_forward_pre_hook(lambda _, inputs: self._hidden.extend(inputs))
        network.to(self.device)
        if frozen:
            network.requires_grad_(False).eval()
        if network.settings.architecture != "patterns":
            return partial(torch_forward, network)
        self._patterns.append(CompiledPatterns(network) if self.device == "cpu" else TorchPatterns(network))
        return self._patterns[-1]

    def warm_start(self) -> None:
        """Treat the tables as trained. From zero, Adagrad's first steps would overwrite what rows hold."""
        for own in self._patterns:
            own.squares.fill_(_TRAINED_SQUARES / self._settings.batch_size**2)

    def step(self, batch: Batch, loss: Loss | None, context: Context) -> np.ndarray:
        """Take a gradient step on `loss`, or else the default. Returns each sample's error in the value."""
        if not self._equivariant:
            symmetries = context.rng.integers(len(context.rules.board.symmetries), size=len(batch.rows))
            apply_symmetries(context.rules.tables, symmetries, batch.positions, batch.actions)
        self.model.zero_grad()
        if loss is None and not context.heads and isinstance(self._forward, CompiledPatterns):
            errors = self._forward.learn(batch, context)  # the loss and both passes, in one kernel
        else:
            errors = self._backpropagate(batch, loss or default_loss, context)

        norm = float(torch.nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM))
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
        self._hidden.clear()
        outputs = self._forward(batch, context)
        total = loss(outputs, targets_of(batch, context, self.device), context)
        if not isinstance(total, Tensor) or total.dim():
            raise InputError(f"The part `loss` must return a tensor of one number, not {total!r:.60}.")
        if self._hidden and self._settings.sparsity and self._steps % _STEPS_A_PENALTY == 0:
            penalty = sum(map(density, self._hidden)) / len(self._hidden)
            total = total + _STEPS_A_PENALTY * self._settings.sparsity * penalty
        if total.requires_grad:  # all of a batch's samples may be the frozen side's
            total.backward()
        chances = outputs["value"].detach().softmax(dim=1).cpu().numpy()
        return np.abs(chances[:, 0] - chances[:, 2] - batch.value)

    def weights(self) -> Weights:
        """A read-only copy of the weights. An equivariant `mlp`'s are folded: see `spread_weights`."""
        self._weights = self._weights or self.model.weights()
        return self._weights

    def state(self) -> Arrays:
        """A copy of all that the next step depends on."""
        squares = {
            f"squares/{side}": own.squares.cpu().numpy().copy() for side, own in enumerate(self._patterns)
        }
        optimizer = add_prefix("optimizer/", self._optimizer.state())
        return add_prefix("learned/", self.weights()) | optimizer | squares | {"steps": np.array(self._steps)}

    def restore(self, state: Arrays) -> None:
        learned = strip_prefix("learned/", state)
        for name, tensor in self.model.state_dict().items():
            if tensor.shape != np.shape(learned.get(name, [])):
                raise InputError(f"The shape of {name} has changed. Register it as the run had it.")
            tensor.copy_(torch.tensor(learned[name]))
        for side, own in enumerate(self._patterns):
            own.squares.copy_(torch.tensor(state[f"squares/{side}"]))
        self._optimizer.restore(strip_prefix("optimizer/", state))
        self._steps = int(state["steps"])
        self._weights = None
