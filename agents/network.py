"""The torch network: a trunk from a registry, under a goat policy, a tiger policy and an outcome head."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..env.observation import layout_of
from ..env.rules import Rules
from ..support.errors import InputError
from ..support.registry import Registry
from .checkpoint import HEADS, SIDES, CheckpointInfo
from .features import PLANES, InputLayout
from .patterns.layout import TOP_WIDTH
from .patterns.module import PatternTrunk
from .search.outcomes import undiscounted
from .settings import NetworkSettings

TrunkFactory = Callable[[InputLayout, int, int], nn.Module]
MAX_PARAMETERS = 200_000_000


def _residual(layers: nn.ModuleList, stream: Tensor) -> Tensor:
    for index in range(0, len(layers), 2):
        stream = stream + layers[index + 1](layers[index](stream.relu()).relu())
    return stream


def _start_as_identity(layers: nn.ModuleList) -> None:
    """Make each block add nothing at first. It then trains without normalisation, which slows inference."""
    for parameter in layers[1::2].parameters():
        nn.init.zeros_(parameter)


class MlpTrunk(nn.Module):
    """A linear layer, and residual blocks of two more each.

    Training swaps in the layers of `shared_layers`. The compiled kernel in `sparse_mlp` computes the same
    function, and is tested against it.
    """

    def __init__(self, layout: InputLayout, width: int, blocks: int) -> None:
        super().__init__()
        self.stem = nn.Linear(layout.size, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(2 * blocks))
        _start_as_identity(self.layers)

    def forward(self, inputs: Tensor) -> Tensor:
        return _residual(self.layers, self.stem(inputs)).relu()


class ConvTrunk(nn.Module):
    """3x3 convolutions over the board's rows, centred on a grid. The counts are added at every point."""

    def __init__(self, layout: InputLayout, width: int, blocks: int) -> None:
        super().__init__()
        rows = layout.rules.board.rows
        self.plane_bits = layout.plane_bits
        self.grid = (len(rows), max(rows))
        cells = layout_of(layout.rules.board, "planes").offsets[: sum(rows)]
        self.to_grid: Tensor
        self.register_buffer("to_grid", torch.eye(len(rows) * max(rows))[cells], persistent=False)
        self.stem = nn.Conv2d(len(PLANES), width, 3, padding=1)
        self.counts = nn.Linear(layout.size - layout.plane_bits, width)
        self.place = nn.Parameter(torch.zeros(width, *self.grid))  # points differ in the lines through them
        self.layers = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(2 * blocks))
        self.squeeze = nn.Conv2d(width, 12, 1)
        _start_as_identity(self.layers)

    def forward(self, inputs: Tensor) -> Tensor:
        planes = inputs[:, : self.plane_bits].reshape(-1, len(PLANES), len(self.to_grid)) @ self.to_grid
        stream = self.stem(planes.reshape(-1, len(PLANES), *self.grid)) + self.place
        stream = stream + self.counts(inputs[:, self.plane_bits :])[:, :, None, None]
        return self.squeeze(_residual(self.layers, stream).relu()).relu().flatten(1)


ARCHITECTURES: Registry[TrunkFactory] = Registry(
    "architecture", {"patterns": PatternTrunk, "mlp": MlpTrunk, "conv": ConvTrunk}, for_workers=True
)


def register_architecture(name: str, factory: TrunkFactory) -> None:
    """Make `network.architecture = name` mean `factory(layout, width, blocks)`.

    The module that it returns maps (batch, layout.size) inputs to (batch, any size) features. A checkpoint
    holds only the name, so any program that loads one must register it first.
    """
    ARCHITECTURES.add(name, factory)


class Model(nn.Module):
    """Maps (batch, inputs) to logits for each action, unmasked, and for the mover's win, draw and loss."""

    info: CheckpointInfo
    """What its checkpoint says of itself, if `load_network` made this module."""
    loaded_checksum: str

    def __init__(self, rules: Rules, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        self.layout = InputLayout(rules)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits, outcomes = self.for_search(inputs)
        discounted, delay = outcomes[:, :3], outcomes[:, 3]
        chances = torch.stack(undiscounted(discounted.softmax(dim=1).unbind(dim=1), delay), dim=1)
        return logits, chances.clamp(min=1e-30).log() + discounted.logsumexp(dim=1, keepdim=True)

    def for_search(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The actions' logits; and the discounted outcome's three, then the delay: see `search.outcomes`."""
        raise NotImplementedError

    def networks(self) -> dict[str, "Network"]:
        """The one network, or the two sides', by the prefix of their weights' names."""
        raise NotImplementedError

    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the state, on no device."""
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def _by_turn(self, inputs: Tensor, goats: Tensor, tigers: Tensor) -> Tensor:
        tiger_bit = self.layout.plane_bits + 1
        return torch.where(inputs[:, tiger_bit : tiger_bit + 1] > 0.5, tigers, goats)


class _Head(nn.Linear):
    """A linear layer on the first of a trunk's features, or on the last."""

    def __init__(self, features: int, outputs: int, first: bool) -> None:
        super().__init__(features, outputs)
        self._columns = slice(features) if first else slice(-features, None)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features[:, self._columns])


class Network(Model):
    """One trunk, and linear heads on its features."""

    def __init__(self, rules: Rules, settings: NetworkSettings) -> None:
        super().__init__(rules, settings)
        board = rules.board
        self.placements = board.points
        self.jumps = sum(move.over is not None for move in board.moves)
        self.trunk = ARCHITECTURES[settings.architecture](self.layout, settings.width, settings.blocks)
        with torch.no_grad():
            features = self.trunk.eval()(torch.zeros(2, self.layout.size)).shape[1]
        self.trunk.train()
        is_split = isinstance(self.trunk, PatternTrunk)  # its policy and its value have their own features
        self._value_features = TOP_WIDTH if is_split else features
        policy_features = settings.width if is_split else features
        self.goat_policy = _Head(policy_features, len(board.moves) - self.jumps, first=True)
        self.tiger_policy = _Head(policy_features, len(board.moves) - self.placements, first=True)
        self.outcome = self.new_head(3)
        self.delay = self.new_head(1)
        for parameter in self.delay.parameters():
            nn.init.zeros_(parameter)
        self.heads = nn.ModuleDict()

    def new_head(self, outputs: int) -> nn.Linear:
        """A linear layer on the features that the value is read from."""
        return _Head(self._value_features, outputs, first=False)

    def for_search(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(inputs)
        outcomes = torch.cat([self.outcome(features), self.delay(features)], dim=1)
        return self.policy(inputs, features), outcomes

    def policy(self, inputs: Tensor, features: Tensor) -> Tensor:
        """The logit of every action, from the head of the side to move."""
        goat = functional.pad(self.goat_policy(features), (0, self.jumps))
        tiger = functional.pad(self.tiger_policy(features), (self.placements, 0))
        return self._by_turn(inputs, goat, tiger)

    def networks(self) -> dict[str, "Network"]:
        return {"": self}


class SeparateNetworks(Model):
    """Each position is answered by the network of the side to move."""

    def __init__(self, rules: Rules, settings: NetworkSettings) -> None:
        super().__init__(rules, settings)
        self.goat = Network(rules, settings)
        self.tiger = Network(rules, settings)

    def for_search(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        answers = zip(self.goat.for_search(inputs), self.tiger.for_search(inputs), strict=True)
        logits, outcomes = (self._by_turn(inputs, *pair) for pair in answers)
        return logits, outcomes

    def networks(self) -> dict[str, Network]:
        return dict(zip(SIDES, (self.goat, self.tiger), strict=True))


def build_network(
    rules: Rules, settings: NetworkSettings, weights: Mapping[str, np.ndarray] | None = None
) -> Model:
    """A new network, or one with `weights` and their auxiliary heads. Its size is checked first."""
    if settings.architecture in ("mlp", "conv"):
        taps = 9 if settings.architecture == "conv" else 1
        if 2 * settings.blocks * taps * settings.width**2 > MAX_PARAMETERS:
            raise InputError(f"The network would have over {MAX_PARAMETERS:,} parameters. Make it smaller.")
    model = (Network if settings.sides == "shared" else SeparateNetworks)(rules, settings)
    if weights is not None:
        try:
            for prefix, network in model.networks().items():
                for name in settings.heads.split(","):
                    if (bias := weights.get(f"{prefix}{HEADS}{name}.bias")) is not None:
                        network.heads[name] = network.new_head(bias.size)
            model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        except (KeyError, RuntimeError) as error:
            raise InputError(f"The weights do not fit a network with {settings}.") from error
    return model
