"""One hash of seeded self-play, learner steps and matches, to show that a change alters no behaviour.

python benchmarks/fingerprint.py

Floats differ between processors, so compare the hash before and after a change on one machine. Each
part's own hash shows where they differ.
"""

import hashlib
import tempfile
from itertools import product
from pathlib import Path

from safetensors.numpy import load_file

from baghzero.arena import play_match
from baghzero.training import train

SHORT_RUN = {
    "iterations": 3,
    "workers": 0,
    "selfplay.games": 32,
    "learner.batch_size": 256,
    "evaluation.games": 0,
    "evaluation.positions": 0,
    "evaluation.checkpoints": 1,
}
SMALL_MLP = {"network.width": 32, "network.blocks": 1, "search.sims": 8}
RUNS = {
    "patterns": ("default", {}),
    "patterns, second board": ("default", {"rules": "aadu-puli", "selfplay.capture_credit": 0.5}),
    "gumbel": ("gumbel", SMALL_MLP),
    "puct": ("alphazero", SMALL_MLP),
    "convolutions": ("gumbel", SMALL_MLP | {"network.architecture": "conv", "network.width": 8}),
}
PLAYERS = ("patterns", "gumbel")
OPPONENTS = ("minimax:depth=2", "mcts:sims=20", "random")


def hash_of_arrays(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        for _, array in sorted(load_file(file).items()):
            digest.update(array.tobytes())
    return digest.hexdigest()


def hash_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def main() -> None:
    parts = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (preset, settings) in RUNS.items():
            run = train(preset, overrides=SHORT_RUN | settings, run_dir=Path(folder, name), quiet=True)
            parts[f"{name}: state"] = hash_of_arrays(list(run.glob("resume/**/*.safetensors")))
            parts[f"{name}: weights"] = hash_of_arrays(list(run.glob("checkpoints/*")))
        for name, opponent in product(PLAYERS, OPPONENTS):
            match = play_match(f"{Path(folder, name)}:sims=16", opponent, games=8)
            parts[f"{name} against {opponent}"] = hash_of_text(repr([game.moves for game in match.played]))
    for name, value in parts.items():
        print(f"{value[:8]}  {name}")
    print(hash_of_text("".join(parts.values()))[:16])


if __name__ == "__main__":
    main()
