"""Plot the optimal-move rate of a run's checkpoints against minutes, with minimax's levels drawn in.

python benchmarks/learning_curve.py RUN docs/images/learning-curve.png
"""

import sys

from matplotlib.figure import Figure

from baghzero.agents.run_layout import list_checkpoints
from baghzero.arena.grading.grades import grade
from baghzero.execution.workers import open_executor
from baghzero.training.run_folder import RunFolder


def main(run: str, picture: str) -> None:
    minutes_at = {row["iteration"]: row["seconds"] / 60 for row in RunFolder(run).read_metrics()}
    checkpoints = list_checkpoints(run)
    minutes = [minutes_at[int(path.stem)] for path in checkpoints]
    axes = Figure(figsize=(7, 4), layout="constrained").subplots()
    with open_executor() as executor:

        def optimal(agent: str) -> float:
            rate = 100 * grade(agent, executor=executor)["optimal"]
            print(f"{rate:.2f}%  {agent}", flush=True)
            return rate

        for label, sims, style in (("400 simulations", 400, "o-"), ("bare policy", 0, "s-")):
            axes.plot(minutes, [optimal(f"{path}:sims={sims}") for path in checkpoints], style, label=label)
        for depth in (2, 4, 6, 8):
            axes.axhline(level := optimal(f"minimax:depth={depth}"), color="grey", linestyle=":", linewidth=1)
            axes.annotate(
                f" minimax, depth {depth}", (1, level), xycoords=("axes fraction", "data"), va="center"
            )
    axes.set(xlabel="minutes of training on 2 cores", ylabel="optimal moves in 4,000 critical positions (%)")
    axes.set_xlim(left=0)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.08))
    axes.figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
