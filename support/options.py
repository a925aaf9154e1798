"""`key=value` options, as agents, rules, `--set` and `--grid` take them."""

from collections.abc import Iterable
from contextlib import suppress

from .errors import InputError


def parse_options(items: Iterable[str], example: str, *, last_wins: bool = False) -> dict[str, str]:
    """Parse `key=value` items into a dict with lower-case keys. Blank items are skipped.

    `example` is shown in errors. A repeated key is an error, unless `last_wins`.

    >>> parse_options(" Depth = 6,,ms=50".split(","), "depth=4")
    {'depth': '6', 'ms': '50'}
    """
    options: dict[str, str] = {}
    for item in filter(str.strip, items):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value:
            raise InputError(f"Cannot read {item[:70]!r}. Write it like {example}.")
        if key.lower() in options and not last_wins:
            raise InputError(f"{key[:70]} is given twice. Keep one.")
        options[key.lower()] = value
    return options


def number_or_text(value: str) -> int | float | str:
    """`value` as an int, or else as a float, or else unchanged."""
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return value
