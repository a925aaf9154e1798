"""Where things lie in a run folder. Training writes there; agents, tournaments and the browser read."""

import re
from pathlib import Path

from ..support.errors import InputError
from ..support.files import read_text, user_path

CHECKPOINTS, RESUME, CONFIG = "checkpoints", "resume", "config.toml"
BEST = "best"  # a line of text with the path, from the run folder, of the highest-rated checkpoint
SUFFIX = ".safetensors"


def _listed(folder: Path) -> list[Path]:
    """`glob` would take a folder that may not be read for an empty one."""
    return list(folder.iterdir()) if folder.is_dir() else []


def numbered_files(folder: Path, suffix: str = SUFFIX) -> dict[int, Path]:
    """A run's own files in `folder`, by their numbers and in order. A user's files are not among them."""
    paths = (path for path in _listed(folder) if re.fullmatch(rf"[0-9]{{8,}}\{suffix}", path.name))
    return dict(sorted((int(path.stem), path) for path in paths))


def list_checkpoints(run: str | Path) -> list[Path]:
    """A run's own checkpoints in training order, from its folder or its `checkpoints` folder.

    Any other folder gives all the checkpoints in it, by name.
    """
    folder = Path(run)
    if (folder / CHECKPOINTS).is_dir():
        folder /= CHECKPOINTS
    own = list(numbered_files(folder).values())
    if folder.absolute().name == CHECKPOINTS and (own or (folder / ".." / CONFIG).exists()):
        return own
    return sorted(path for path in folder.glob(f"*{SUFFIX}") if not path.name.startswith("."))


def holds_a_checkpoint(path: Path) -> bool:
    return bool(list_checkpoints(path)) if path.is_dir() else path.suffix == SUFFIX or path.name == BEST


def find_checkpoint(path: str | Path) -> Path:
    """The file that `path` stands for: itself, a run folder's latest, or the one that `RUN/best` names."""
    path = user_path(path)
    if path.is_dir():
        if not (found := list_checkpoints(path)):
            raise InputError(f"{path} holds no checkpoint. Name a run folder or a .safetensors file.")
        return found[-1]
    if path.name == BEST and path.is_file() and path.stat().st_size < 1000:
        path = path.parent / CHECKPOINTS / Path(read_text(path).strip()).name
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    return path
