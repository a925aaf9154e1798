"""Start games where the search overturned the network's value: the `starts` step of the loop.

python examples/surprising_starts.py [PRESET or FILE]

Like Go-Exploit (Trudeau and Bowling, 2023), it restarts from earlier games. It prefers the positions that the
network got wrong.
"""

import sys

import numpy as np

from baghzero.training import Context, Samples, default_starts, train


def surprising_starts(samples: Samples, count: int, context: Context) -> np.ndarray:
    """Replace a share of the usual starts by samples, each drawn in proportion to its surprise."""
    positions = default_starts(samples, count, context)
    if samples.size == 0:  # the first iterations have nothing to draw from
        return positions

    replaced = round(count * context.config.custom.get("surprising_share", 0.5))
    weights = samples.surprise.astype(float) ** 2  # how far the network's value was from the target
    rows = context.rng.choice(samples.size, replaced, p=weights / weights.sum())
    positions[:replaced] = samples.positions[rows]

    if replaced:
        context.log("surprise_of_starts", samples.surprise[rows].mean())
    context.log("surprise_of_samples", samples.surprise.mean())
    return positions


if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else "smoke"
    print(train(config, starts=surprising_starts, overrides={"custom.surprising_share": 0.5}))
