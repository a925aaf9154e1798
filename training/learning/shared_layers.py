"""Linear layers that share their weights across the board's symmetries, which makes an `mlp` equivariant."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...agents.mlp_weights import Sharing, mlp_sharing
from ...agents.network import Network


class SharedLinear(nn.Module):
    """Learns the distinct weights of a dense layer, which repeats them in unbroken runs of length `run`."""

    runs: Tensor
    bias_sources: Tensor

    def __init__(self, dense: nn.Module, weight: Sharing, bias: Sharing, run: int) -> None:
        super().__init__()
        self._run = run
        self.weight = nn.Parameter(torch.from_numpy(weight.fold(dense.state_dict()["weight"].numpy())))
        self.bias = nn.Parameter(torch.from_numpy(bias.fold(dense.state_dict()["bias"].numpy())))
        self.register_buffer("runs", torch.tensor(weight.sources.ravel()[::run] // run), persistent=False)
        self.register_buffer("bias_sources", torch.tensor(bias.sources), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight.view(-1, self._run).index_select(0, self.runs).view(-1, inputs.shape[1])
        return functional.linear(inputs, weight, self.bias.gather(0, self.bias_sources))


def share_weights(network: Network) -> None:
    """Swap the layers of an `mlp` on the CPU for shared ones. Auxiliary heads stay dense."""
    rules = network.layout.rules
    sharing = mlp_sharing(rules, network.settings, len(rules.board.symmetries))
    for name in [name.removesuffix(".bias") for name in sharing if name.endswith(".bias")]:
        run = 1 if name == "trunk.stem" else network.settings.width // len(rules.board.symmetries)
        weight, bias = sharing[f"{name}.weight"], sharing[f"{name}.bias"]
        network.set_submodule(name, SharedLinear(network.get_submodule(name), weight, bias, run))
