"""Arrays and a JSON description in one safetensors file: versioned, checksummed and written atomically."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from .errors import DamagedError, InputError
from .files import write_atomically
from .versions import Format

_KEY = "baghzero"


def _checksum(arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(description, sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), zlib.crc32(name.encode(), checksum))
    return checksum


class TensorFormat(Format):
    """A stored format of named arrays with a JSON description. Migrations change only the description."""

    def write(self, path: Path, arrays: Mapping[str, np.ndarray], description: Mapping[str, Any]) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        described = {**description, "format": self.name, "format_version": self.version}
        text = json.dumps({**described, "checksum": _checksum(arrays, described)})
        write_atomically(path, save(arrays, {_KEY: text}))

    def describe(self, path: Path) -> dict[str, Any]:
        """Read a file's description, without reading or checking its arrays."""
        with self._open(path) as (_, description):
            return self.upgrade(description, description["format_version"], path)

    def read(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Read a file's arrays and description, and verify their checksum."""
        with self._open(path) as (file, description):
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if description.pop("checksum", None) != _checksum(arrays, description):
            raise DamagedError(f"{path} is damaged: its checksum does not match. Use another copy.")
        return arrays, self.upgrade(description, description["format_version"], path)

    @contextmanager
    def _open(self, path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
        try:
            # safetensors reports any file that it cannot open as missing. `open` gives the real cause.
            with open(path, "rb"), safe_open(path, "numpy") as file:
                description = json.loads((file.metadata() or {}).get(_KEY, "{}"))
                if not isinstance(description, dict) or description.get("format") != self.name:
                    raise DamagedError(f"{path} is not a baghzero {self.name}.")
                self.check(description.get("format_version"), path)
                yield file, description
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (SafetensorError, TypeError, json.JSONDecodeError, RecursionError) as error:
            raise DamagedError(f"{path} is damaged, or is not a baghzero {self.name} ({error}).") from error
