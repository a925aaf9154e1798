from pathlib import Path
from typing import Annotated

import typer


def command(
    source: Annotated[str, typer.Argument(help="A run folder, a checkpoint, RUN/best or pretrained.")],
    file: Annotated[
        Path, typer.Argument(help="NAME.onnx for the network, or NAME.npz for a run's replay data.")
    ],
) -> None:
    """Write a network as ONNX, or replay data as .npz."""
    from ..env import InputError
    from ..training.export import export_onnx, export_replay

    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}. Name a file in a folder that exists.")
    match file.suffix.lower():
        case ".onnx":
            print(f"Wrote {file}, and its input specification to {export_onnx(source, file)}.")
        case ".npz":
            print(f"Wrote {export_replay(source, file):,} samples to {file}.")
        case _:
            raise InputError(f"Cannot tell what to write to {file}. End its name with .onnx or .npz.")
