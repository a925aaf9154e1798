"""Networks as ONNX and replay data as .npz, for use outside this package."""

import io
import json
import warnings
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from ..agents.checkpoint import CheckpointInfo, load_checkpoint
from ..agents.features import PLANES, InputLayout
from ..agents.inference.bare import make_canonical
from ..agents.search.nodes import pad
from ..agents.spec import checkpoint_of, parse_spec
from ..env.game import Game, batch_games
from ..env.kernels import Position
from ..support.errors import InputError
from ..support.files import write_atomically
from .parts import strip_prefix
from .run_folder import RunFolder
from .selfplay.samples import Samples
from .supervised import EXPORTED

FORMAT_VERSION = 1
OPSET = 17
_OUTPUTS = ["policy_logits", "outcome_logits"]


def encode_games(games: Sequence[Game]) -> tuple[np.ndarray, np.ndarray]:
    """A network's `inputs` for some games, and `columns`.

    The network sees a canonical image of each position, so the logit of action a in game g is
    `policy_logits[g, columns[g, a]]`.
    """
    rules = games[0].rules
    positions = batch_games(games).positions
    columns = np.tile(np.arange(len(rules.board.moves)), (len(games), 1))
    make_canonical(rules.tables, positions, columns)
    return InputLayout(rules).encode(positions), columns


def export_onnx(source: str | Path, path: str | Path) -> Path:
    """Write a checkpoint's network to `path`. Returns the JSON file, beside it, that specifies it."""
    spec = parse_spec(str(source))
    if not spec.is_network:
        raise InputError(f"{source} has no network. Name a checkpoint, a run folder or pretrained.")
    checkpoint = load_checkpoint(checkpoint_of(spec))
    try:
        import onnx
    except ModuleNotFoundError as error:
        raise InputError("Exporting a network needs ONNX: pip install 'baghzero[onnx]'.") from error
    import torch

    from ..agents.network import build_network

    network = build_network(checkpoint.info.rules, checkpoint.info.network, checkpoint.weights).eval()
    traced: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
        torch.onnx.export(
            network,
            (torch.zeros(2, network.layout.size),),
            traced,
            input_names=["inputs"],
            output_names=_OUTPUTS,
            dynamic_axes={name: {0: "batch"} for name in ("inputs", *_OUTPUTS)},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_model_from_string(traced.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(checkpoint.info.rules.board.moves)
    text = json.dumps(specification(checkpoint.info), indent=1)
    onnx.helper.set_model_props(model, {"baghzero": text})
    onnx.checker.check_model(model)
    write_atomically(Path(path), model.SerializeToString())
    write_atomically(described := Path(f"{path}.json"), text + "\n")
    return described


def specification(info: CheckpointInfo) -> dict[str, Any]:
    """What another program has to know to feed the network and to read its answer."""
    rules, board = info.rules, info.rules.board
    layout = InputLayout(rules)
    blocks = [(name, "plane", board.points) for name in PLANES]
    blocks += [(name, "count", size) for name, size in layout.counts.items()]
    offsets = accumulate((size for _, _, size in blocks), initial=0)
    example = Game(rules=rules)
    while example.ply < 5 and not example.outcome:
        example.play(example.legal_moves()[-1])
    return {
        "format_version": FORMAT_VERSION,
        "features_version": info.features_version,
        "rules": rules.to_dict(),
        "network": info.network.model_dump(),
        "iteration": info.iteration,
        "taught_by": info.taught_by,
        "inputs": {
            "shape": ["batch", layout.size],
            "type": "float32, each 0 or 1",
            "plane": "One value for each of `points`, in order.",
            "count": "One-hot from 0. The last value stands for that many or more.",
            "blocks": [
                {"name": name, "kind": kind, "offset": offset, "size": size}
                for (name, kind, size), offset in zip(blocks, offsets, strict=False)
            ],
        },
        "orientation": (
            "Agents show the network canonical positions. Symmetry s moves point p to symmetries[s][p]. "
            "Take the first s whose image has the lowest (tigers, goats), each read as the sum of 2^point, "
            "and encode that image. The logit of action a is then at action_images[s][a]."
        ),
        "outputs": {
            "policy_logits": "One for each of `actions`, not masked: take the softmax over the legal ones.",
            "outcome_logits": "Their softmax is the chance of a win, a draw and a loss for the side to move."
            + ("" if info.has_delay else " It is discounted: part of a distant result counts as a draw."),
        },
        "points": board.point_names,
        "actions": [move.name for move in board.moves],
        "symmetries": board.symmetries,
        "action_images": rules.tables["action_image"][: len(board.symmetries), : len(board.moves)].tolist(),
        "example": {
            "position": str(example),
            "inputs_that_are_1": np.flatnonzero(encode_games([example])[0]).tolist(),
        },
    }


def export_replay(run: str | Path, path: str | Path) -> int:
    """Write the samples that a run folder holds, oldest first, and return their number."""
    folder = RunFolder(run)
    saved = folder.last_state() if folder.config.is_file() else None
    if not (columns := strip_prefix("replay/samples/", saved.arrays) if saved else {}):
        raise InputError(f"{run} holds no replay data. Name the folder of a run that has trained.")
    rules = folder.rules()
    samples = Samples.of(**columns)
    actions = pad(samples.actions, samples.move_counts, -1)
    make_canonical(rules.tables, samples.positions, actions)
    archive = io.BytesIO()
    np.savez_compressed(
        archive,
        format_version=EXPORTED.version,
        rules=json.dumps(rules.to_dict()),
        position_fields=Position._fields,
        action_names=[move.name for move in rules.board.moves],
        positions=samples.positions,
        actions=actions,
        policy=pad(samples.policy, samples.move_counts, 0),
        value=samples.value,
        draw=samples.draw,
    )
    write_atomically(Path(path), archive.getvalue())
    return samples.size
