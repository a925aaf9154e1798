"""Write a pattern network as a small file, to ship with the package.

python benchmarks/ship_network.py RUN FILE SIMS

The tables are rounded to multiples of a step, and compressed. SIMS is what the file will search a move.
"""

import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from baghzero.agents.checkpoint import STEPS, Checkpoint, load_checkpoint, save_checkpoint

# The finest step of each table, as a share of its numbers' spread. The policy only guides the search.
FINENESS = {"trunk.value_table": 0.04, "trunk.policy_table": 0.2}


def ship(run: str | Path, file: str | Path, sims: int) -> None:
    checkpoint = load_checkpoint(run)
    stored = dict(checkpoint.weights)
    for name, fineness in FINENESS.items():
        table = stored[name]
        steps = np.maximum(np.abs(table).max(axis=1) / 127, fineness * table.std())
        numbers = np.rint(table / steps[:, None]).astype(np.int8)
        stored[name] = np.frombuffer(zlib.compress(numbers.tobytes(), 9), np.uint8)
        stored[name + STEPS] = steps
    info = replace(checkpoint.info, search=checkpoint.info.search.model_copy(update={"sims": sims}))
    save_checkpoint(Path(file), Checkpoint(info, stored))


if __name__ == "__main__":
    ship(sys.argv[1], sys.argv[2], int(sys.argv[3]))
