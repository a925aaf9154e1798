"""n-step value targets, as in MuZero: the `targets` step of the loop.

python examples/n_step_targets.py [PRESET or FILE]

To compare several n, from this folder:

baghzero sweep smoke --part targets=n_step_targets:n_step_targets --grid custom.steps=1,4,16
"""

import sys

import numpy as np

from baghzero.training import Context, Samples, Trajectories, make_samples, train


def n_step_targets(trajectories: Trajectories, context: Context) -> Samples:
    """A ply's target is the search's value n plies later, or the game's result if that comes sooner."""
    discount = context.config.search.discount
    search_values = trajectories.played.value
    is_last = trajectories.plies_left == 0

    # A game's last ply has no later value to look at. It takes the result, unless the game was cut off.
    was_cut_off = trajectories.cut_off[trajectories.game]
    at_the_end = np.where(was_cut_off, search_values, discount * trajectories.results[trajectories.game])

    values = search_values  # the 0-step targets
    for _ in range(context.config.custom.get("steps", 4)):
        # The next ply's value is the other side's, so its sign changes.
        values = np.where(is_last, at_the_end, -discount * np.roll(values, -1))

    context.log("distance_from_search", np.abs(values - search_values).mean())
    return make_samples(trajectories, values, context)


if __name__ == "__main__":
    config = sys.argv[1] if len(sys.argv) > 1 else "smoke"
    print(train(config, targets=n_step_targets, overrides={"custom.steps": 4}))
