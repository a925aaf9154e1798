from pathlib import Path
from typing import Annotated

import typer

from ._options import JsonOption
from ._running import print_report

_LINES = {
    "default_samples_per_s": "{:>12,.0f}  samples/s on one core in the default preset, learning included",
    "default_learner_share": "{:>12.0%}  of that time is the learner's",
    "default_evals_per_sample": "{:>12.1f}  network evaluations a sample\n",
    "selfplay_sims_per_s": "{:>12,.0f}  simulations/s in Gumbel self-play on one core, with",
    "selfplay_evals_per_s": "{:>12,.0f}    network evaluations/s",
    "network_share": "{:>12.0%}  of that time is the network's",
    "network_evals_per_s": "{:>12,.0f}  evaluations/s by the network alone",
    "torch_evals_per_s": "{:>12,.0f}  evaluations/s by the same network in plain torch, on the CPU",
    "two_worker_speedup": "{:>12.2f}  times as many simulations with two workers as with one",
}


def command(
    checkpoint: Annotated[
        Path | None, typer.Option(help="For Gumbel. Default: an untrained MLP of 3 x 256.")
    ] = None,
    sims: Annotated[int, typer.Option(min=2, max=1024, help="Gumbel's simulations a move.")] = 32,
    batch: Annotated[int, typer.Option(min=1, max=16_384, help="Games searched side by side.")] = 256,
    seconds: Annotated[int, typer.Option(min=0, max=600, help="The least time for each figure.")] = 4,
    device: Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Measure the speed of self-play and of the network on this machine."""
    import sys

    from ..training.experiments.bench import bench

    print("Measuring. Leave the machine idle for about a minute.", file=sys.stderr)
    report = bench(checkpoint, sims, batch, seconds, device)
    lines = (line.format(report[name]) for name, line in _LINES.items() if name in report)
    print_report(report, "\n".join(lines), as_json)
