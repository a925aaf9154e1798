from pathlib import Path
from typing import Annotated

import typer

from ..support.outputs import FileKind, check_output

_SPECIFIED = rb'\{\s*"format_version": \d+,\s*"features_version"'
_SPECIFICATION = FileKind.matching("an exported network's specification", _SPECIFIED)
_NETWORK = FileKind.matching("an exported network", rb"\x08.*baghzero.{2,6}" + _SPECIFIED)
_REPLAY = FileKind.matching("exported replay data", rb"PK.{28}format_version\.npy.*action_names\.npy")


def command(
    source: Annotated[str, typer.Argument(help="A run folder, a checkpoint, RUN/best or pretrained.")],
    file: Annotated[
        Path, typer.Argument(help="NAME.onnx for the network, or NAME.npz for a run's replay data.")
    ],
) -> None:
    """Write a network as ONNX, or replay data as .npz."""
    from ..env import InputError
    from ..training.export import export_onnx, export_replay

    match file.suffix.lower():
        case ".onnx":
            check_output(file, _NETWORK)
            check_output(Path(f"{file}.json"), _SPECIFICATION)
            print(f"Wrote {file}, and its input specification to {export_onnx(source, file)}.")
        case ".npz":
            check_output(file, _REPLAY)
            print(f"Wrote {export_replay(source, file):,} samples to {file}.")
        case _:
            raise InputError(f"Cannot tell what to write to {file}. End its name with .onnx or .npz.")
