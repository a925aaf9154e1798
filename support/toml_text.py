"""Reading TOML, also as it arrives when pasted from a page."""

import re
import tomllib
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import read_text

_DEEPEST = 32
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{_DEEPEST}}}")
_TYPESET = str.maketrans(
    dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u2060\ufeff", "")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("‘’", "'")
)


def read_toml(path: str | Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return parse_toml(text)
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError. Typeset spaces and quotes are read as plain ones, unless the text is valid as it is.

    >>> parse_toml("rules\u00a0=\u00a0“standard”")
    {'rules': 'standard'}
    """
    too_deep = ValueError(f"it is nested more than {_DEEPEST} deep")
    plain = text.translate(_TYPESET)
    if _DEEP_KEY.search(plain):  # tomllib takes quadratic time and memory over one
        raise too_deep
    try:
        try:
            data = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            data = tomllib.loads(plain)
    except RecursionError:
        raise too_deep from None
    if _is_deeper(data, _DEEPEST):
        raise too_deep
    return data


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)
