"""What each technique of the default preset gains: the whole recipe, then again with one thing changed.

    python benchmarks/ablations.py FOLDER [SEEDS] [CHANGE ...]

It needs the solver's table. Runs are of fixed work, so the machine need not be idle. Run it again to carry
on.
"""

import sys
from pathlib import Path

from baghzero.arena.grading.fresh import draw_suite
from baghzero.arena.grading.grades import grade
from baghzero.arena.grading.suites import format_suite
from baghzero.env import Rules
from baghzero.training import Context, Nodes, Samples, Trajectories, default_targets, sweep

POSITIONS, SUITE_SEED, SIMULATIONS = 20_000, 77, 80
EVERY_RUN = {
    "iterations": 70,
    "workers": 0,
    "learner.batch_size": 2048,
    "selfplay.games": 1000,
    "evaluation": {"checkpoints": 1, "games": 0, "positions": 0},
}
CHANGES = {
    "nothing": {},
    "no-inner-nodes": {"custom.inner_nodes": False},
    "no-pruning": {"search.prune": 0},
    "one-step-targets": {"selfplay.td_lambda": 0},
    "no-hindsight": {"selfplay.weighting": "none"},
    "no-restarts": {"selfplay.replay_starts": 0},
    "no-random-moves": {"selfplay.epsilon": 0},
    "width-64": {"network.width": 64},
}


def targets(trajectories: Trajectories, context: Context) -> Samples:
    if not context.config.custom.get("inner_nodes", True):
        trajectories = trajectories._replace(inner=Nodes.allocate(0, 0))
    return default_targets(trajectories, context)


def main(folder: str, seeds: str = "3", *changes: str) -> None:
    suite = Path(folder, "suite.tsv")
    if not suite.exists():
        suite.parent.mkdir(parents=True, exist_ok=True)
        suite.write_text(format_suite(draw_suite(POSITIONS, seed=SUITE_SEED), Rules()))
    print(f"| change | core-seconds | errors, bare | errors, {SIMULATIONS} simulations |\n|---|---|---|---|")
    for name in changes or CHANGES:
        settings = EVERY_RUN | CHANGES[name]
        runs = sweep(
            "default",
            {},
            Path(folder, name),
            seeds=int(seeds),
            overrides=settings,
            quiet=True,
            targets=targets,
        ).to_frame("runs")
        cells = [name, f"{runs.core_seconds.mean():.0f}"]
        for sims in (0, SIMULATIONS):
            errors = [1 - grade(f"{run}:sims={sims}", suite=suite)["optimal"] for run in runs.run]
            cells.append(", ".join(f"{share:.1%}" for share in errors))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
