"""What each technique gains: the default preset, then again with one thing taken out. It needs the table.

    python benchmarks/ablations.py FOLDER [ITERATIONS] [TECHNIQUE ...]

Runs are of fixed work, so the machine need not be idle. Run it again to carry on, or to add techniques.
"""

import sys
from pathlib import Path

import numpy as np

from baghzero.arena.grading.fresh import draw_suite
from baghzero.arena.grading.grades import grade
from baghzero.execution.workers import open_executor
from baghzero.training.experiments.compare import margin
from baghzero.training.experiments.sweep import sweep
from baghzero.training.run_folder import RunFolder

POSITIONS, SUITE_SEED, SIMULATIONS = 20_000, 101, 100
EVERY_RUN = {"selfplay.shards": 1, "evaluation": {"checkpoints": 1, "games": 0, "positions": 0}}
TAKEN_OUT = {
    "nothing": {},
    "hindsight": {"selfplay.weighting": "policy", "selfplay.td_lambda": 0.9},
    "soap": {"learner.optimizer": "adamw"},
    "graph": {"search.graph": False},
    "soft-priors": {"search.prior_temperature": 1},
    "gumbel": {"search.algorithm": "puct"},
    "proofs": {"search.proofs": False},
    "restarts": {"selfplay.replay_starts": 0},
    "surprises": {"selfplay.surprise_power": 0},
    "random-moves": {"selfplay.random_moves": 0},
    "quiet-cut-off": {"selfplay.quiet_plies": 60},
    "shared-weights": {"learner.share_weights": False},
    "sparsity": {"learner.sparsity": 0},
    "averaging": {"learner.averaging": 0},
}


def main(folder: str, iterations: str = "26", *techniques: str) -> None:
    suite = draw_suite(POSITIONS, seed=SUITE_SEED)
    print(
        f"| taken out | core-seconds | errors, bare | errors, {SIMULATIONS} simulations |\n|---|---|---|---|"
    )
    for name in techniques or TAKEN_OUT:
        settings = EVERY_RUN | TAKEN_OUT[name] | {"iterations": int(iterations)}
        runs = sweep("default", {}, Path(folder, name), overrides=settings, quiet=True).finished
        cost = np.mean([RunFolder(run).read_metrics()[-1]["core_seconds"] for run in runs])
        cells = [name, f"{cost:.0f}"]
        with open_executor() as executor:
            for sims in (0, SIMULATIONS):
                grades = [grade(f"{run}:sims={sims}", suite=suite, executor=executor) for run in runs]
                errors = np.array([1 - report["optimal"] for report in grades])
                cells.append(f"{errors.mean():.2%} ± {100 * margin(errors):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
