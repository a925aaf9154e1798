import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..support.machine import shell_command
from ..support.terminal import outliving_the_terminal
from ._options import PartsOption, RulesOption, SchedulerOption, WorkersOption
from ._running import given


@outliving_the_terminal()
def command(
    config: Annotated[
        str | None,
        typer.Argument(
            metavar="[PRESET|FILE]",
            help="smoke, default, long, gumbel, alphazero, gpu, a rule set's name, or TOML.",
        ),
    ] = None,
    run_dir: Annotated[Path | None, typer.Option(help="Default: a new folder under runs/.")] = None,
    minutes: Annotated[float | None, typer.Option(help="The length of the whole run.")] = None,
    iterations: Annotated[
        int | None, typer.Option(help="The same in iterations: exactly repeatable on a CPU.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds every random choice.")] = None,
    workers: WorkersOption = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = None,
    rules: RulesOption = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="A.B=V", help="Change one setting. Repeatable.")
    ] = None,
    parts: PartsOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on --run-dir, or the latest run.")] = False,
    resume_or_start: Annotated[
        bool, typer.Option("--resume-or-start", help="Carry on --run-dir if it holds a run, or start it.")
    ] = False,
    init_from: Annotated[str | None, typer.Option(help="Begin with this checkpoint's weights.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Train a network by self-play."""
    from ..training import train
    from ..training.config_file import parse_assignments
    from ..training.parts import import_parts

    flags = given(
        minutes=minutes, iterations=iterations, seed=seed, workers=workers, device=device, rules=rules
    )
    overrides = parse_assignments(assignments or []) | flags
    folder = train(
        config,
        overrides=overrides,
        run_dir=run_dir,
        resume=resume,
        resume_or_start=resume_or_start,
        init_from=init_from,
        scheduler=scheduler,
        **import_parts(parts or []),
    )
    run = folder.as_posix()
    print(f"Finished: {folder}. Next:")
    print(" ", shell_command(_program("tensorboard"), "--logdir", run))
    print(" ", shell_command(_program("baghzero"), "pit", run, "minimax:depth=6"))
    print(" ", shell_command(_program("baghzero"), "play", run))


def _program(name: str) -> str:
    """After `make train`, the virtual environment is not on the PATH."""
    beside_python = shutil.which(name, path=Path(sys.executable).parent)
    return beside_python if beside_python and not shutil.which(name) else name
