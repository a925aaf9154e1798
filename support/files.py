"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import json
import os
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from .errors import InputError

MAX_TEXT_BYTES = 256 << 20
PARTIAL_SUFFIX = ".partial"
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # UnicodeDammit warns of these


def cache_folder() -> Path:
    """Where compiled code and the solver's table live. BAGHZERO_CACHE moves it."""
    return Path(os.environ.get("BAGHZERO_CACHE") or user_cache_path("baghzero", appauthor=False))


def user_path(path: str | Path) -> Path:
    """`path` with a leading ~ expanded. Unlike `Path.expanduser`, it takes ~nobody for a plain name."""
    return Path(os.path.expanduser(path))


def read_text(path: str | Path) -> str:
    """A user's text file ("-" is standard input), without its byte-order mark and with plain newlines."""
    return decode_text(read_bytes(path), path)


def read_bytes(path: str | Path) -> bytes:
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB. Split it.")
    return data


def decode_text(data: bytes, path: str | Path) -> str:
    from bs4 import UnicodeDammit  # slow to import

    # The first that fits is taken. Detectors that guess from statistics misread short files.
    encodings = [json.detect_encoding(data), "cp1252", "latin-1"]
    text = "" if data in _EMPTY else str(UnicodeDammit(data, user_encodings=encodings).unicode_markup)
    if "\0" in text:
        raise InputError(f"{path} is not a text file.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: Path, data: bytes | str, mode: int = 0o666) -> None:
    """Replace `path` so that a crash at any moment leaves the old content or the new."""
    content = data.encode() if isinstance(data, str) else data
    if path.exists() and not path.is_file():  # a pipe or a device is written to; a folder is an error
        path.write_bytes(content)
        return
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(partial: Path, path: Path) -> None:
    for _ in range(20 if os.name == "nt" else 0):  # Windows refuses while someone reads the old file
        with suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(0.05)
    return os.replace(partial, path)
