from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import check_output
from ._options import ForceOption


def command(
    source: Annotated[str, typer.Argument(help="A run folder, a checkpoint, RUN/best or pretrained.")],
    file: Annotated[
        Path, typer.Argument(help="NAME.onnx for the network, or NAME.npz for a run's replay data.")
    ],
    force: ForceOption = False,
) -> None:
    """Write a network as ONNX, or replay data as .npz."""
    from ..env import InputError
    from ..training.export import export_onnx, export_replay

    check_output(file, force, inputs=[source])
    match file.suffix.lower():
        case ".onnx":
            check_output(Path(f"{file}.json"), force)
            print(f"Wrote {file}, and its input specification to {export_onnx(source, file)}.")
        case ".npz":
            print(f"Wrote {export_replay(source, file):,} samples to {file}.")
        case _:
            raise InputError(f"Cannot tell what to write to {file}. End its name with .onnx or .npz.")
