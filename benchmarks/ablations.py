"""What each technique gains: the default preset for a short time, then again with one thing taken out.

python benchmarks/ablations.py [MINUTES]
"""

import sys
import tempfile

from baghzero.arena.grading.grades import grade
from baghzero.execution.workers import open_executor
from baghzero.training import train
from baghzero.training.run_folder import RunFolder

VARIANTS = {
    "nothing": {},
    "restarts from the buffer": {"selfplay.replay_starts": 0},
    "their preference for surprises": {"selfplay.surprise_power": 0},
    "random opening moves": {"selfplay.random_moves": 0},
    "the cut-off of quiet games": {"selfplay.quiet_plies": 50},
    "later moves in the value target": {"selfplay.td_lambda": 0},
    "Gumbel, for PUCT": {"search.algorithm": "puct"},
    "proofs": {"search.proofs": False, "play.proofs": False},
    "shared weights": {"learner.share_weights": False},
    "the sparsity penalty": {"learner.sparsity": 0},
    "weight averaging": {"learner.averaging": 0},
    "nothing, with another seed": {"seed": 1},
}


def main(minutes: float) -> None:
    print("| taken out | samples | bare policy | 400 simulations |\n|---|---|---|---|")
    for name, changes in VARIANTS.items():
        settings = {"minutes": minutes, "evaluation": {"checkpoints": 1, "games": 0, "positions": 0}}
        with tempfile.TemporaryDirectory() as folder:
            train(overrides=settings | changes, run_dir=folder, quiet=True)
            samples = RunFolder(folder).read_metrics()[-1]["samples"]
            with open_executor() as executor:
                rates = [grade(f"{folder}:sims={sims}", executor=executor)["optimal"] for sims in (0, 400)]
        print(f"| {name} | {samples / 1000:.0f}k | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 0.5)
