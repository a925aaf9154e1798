"""Reading text as people save it, and writing files whole or not at all."""

import json
import os
import sys
import time
import tomllib
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from .errors import InputError

MAX_TEXT_BYTES = 256 << 20
PARTIAL_SUFFIX = ".partial"
_PLAIN_PUNCTUATION = str.maketrans("\u00a0\u202f\u2009“”‘’", "   \"\"''", "\u200b")


def cache_folder() -> Path:
    """The folder for compiled code and the solver's table. BAGHZERO_CACHE moves it."""
    return Path(os.environ.get("BAGHZERO_CACHE") or user_cache_path("baghzero", appauthor=False))


def user_path(path: str | Path) -> Path:
    """`path` with a leading ~ expanded. Unlike `Path.expanduser`, it leaves an unknown ~user as it is."""
    return Path(os.path.expanduser(path))


def read_text(path: str | Path) -> str:
    """Read a user's text file ("-" is standard input). See `decode_text`."""
    return decode_text(read_bytes(path), path)


def read_bytes(path: str | Path) -> bytes:
    """Read a user's file ("-" is standard input), unless it is too large to be meant as text."""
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
    """Decode the bytes of `path` (UTF-8, UTF-16 or Windows-1252), with plain newlines and no BOM."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: str | Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return parse_toml(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML, or raise ValueError. It may have the spaces and quotes of text pasted from a web page.

    >>> parse_toml("rules\u00a0=\u00a0“standard”")
    {'rules': 'standard'}
    """
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(text.translate(_PLAIN_PUNCTUATION))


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
