"""A network of one's own in the trainer. You supply the trunk; the trainer adds the policy and value heads.

python examples/own_network.py [PRESET or FILE]
"""

import sys

from torch import Tensor, nn

from baghzero.agents.features import InputLayout
from baghzero.agents.network import register_architecture
from baghzero.arena.match import play_match
from baghzero.training import train


class GatedTrunk(nn.Module):
    """Maps (batch, layout.size) inputs to (batch, width) features."""

    def __init__(self, layout: InputLayout, width: int, blocks: int) -> None:
        super().__init__()
        self.stem = nn.Linear(layout.size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU()) for _ in range(blocks)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.stem(inputs)
        for block in self.blocks:
            features = features + block(features)
        return features.relu()


# A checkpoint holds this name and no code, so any program that loads one must register the name first.
register_architecture("gated", GatedTrunk)

if __name__ == "__main__":
    run = train(sys.argv[1] if len(sys.argv) > 1 else "smoke", overrides={"network.architecture": "gated"})
    print(play_match(f"{run}:sims=16", "random", games=10).summary())
