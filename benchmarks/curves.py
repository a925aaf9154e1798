"""Errors against training time and against time a move, for runs and for minimax. Run it on an idle machine.

python benchmarks/curves.py PICTURE LABEL=RUN [LABEL=RUN ...]

Each agent answers the same sample of the final suite, in batches on one core.
"""

import sys
import time
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from baghzero.agents import load_agent
from baghzero.agents.run_layout import list_checkpoints
from baghzero.arena.grading.suites import final_suite, sample_suite
from baghzero.env import Game
from baghzero.support.reporting import COLOURS, save_figure
from baghzero.training.run_folder import RunFolder

POSITIONS = 4000
SIMULATIONS = (4, 16, 64, 400)
DEPTHS = (2, 4, 6, 8)
PROBLEMS = sample_suite([problem for problem in final_suite() if problem.optimal], POSITIONS)


def measure(spec: str) -> tuple[float, float]:
    """Milliseconds a move, and errors in percent."""
    agent, games = load_agent(spec), [Game(problem.position) for problem in PROBLEMS]
    agent.decide(games[:1])  # loads the kernels
    started = time.process_time()
    decisions = agent.decide(games)
    ms = 1000 * (time.process_time() - started) / len(games)
    errors = sum(each.move not in problem.optimal for each, problem in zip(decisions, PROBLEMS, strict=True))
    print(f"{spec}: {ms:.3f} ms a move, {errors / len(games):.2%} errors", flush=True)
    return ms, 100 * errors / len(games)


def main(picture: str, *runs: str) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    training, thinking = figure.subplots(1, 2, sharey=True)
    for colour, (label, _, run) in zip(COLOURS, (each.partition("=") for each in runs), strict=False):
        cost = {row["iteration"]: row["core_seconds"] / 60 for row in RunFolder(run).read_metrics()}
        checkpoints = list_checkpoints(run)
        shown = [checkpoints[0], *checkpoints[1:][::-4][::-1]]
        errors = [measure(str(path))[1] for path in shown]
        training.plot([cost[int(path.stem)] for path in shown], errors, "o-", color=colour, label=label)
        points = [measure(f"{run}:sims={sims}") for sims in SIMULATIONS]
        thinking.plot(*zip(*points, strict=True), "o-", color=colour, label=label)
    points = [measure(f"minimax:depth={depth}") for depth in DEPTHS]
    thinking.plot(*zip(*points, strict=True), "s--", color="grey", label="minimax")
    training.axhline(points[-1][1], linestyle="--", color="grey", label=f"minimax, depth {DEPTHS[-1]}")

    training.set(xlabel="training (core-minutes)", ylabel="errors on critical positions (%)", xlim=0)
    thinking.set(xlabel="time a move (ms), after the whole run", xscale="log", yscale="log")
    thinking.set_yticks([0.5, 1, 2, 5, 10, 20])
    thinking.yaxis.set_minor_formatter(NullFormatter())
    for axis in (thinking.xaxis, thinking.yaxis):
        axis.set_major_formatter(FormatStrFormatter("%g"))
    for axes in (training, thinking):
        axes.grid(alpha=0.3)
        axes.legend()
    save_figure(figure, Path(picture))


if __name__ == "__main__":
    main(*sys.argv[1:])
