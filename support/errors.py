"""The errors that a user can cause and fix. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the fix."""


class NotationError(InputError):
    """Text that is not a move, a possible position or a game."""


class IllegalMoveError(InputError):
    """A well-formed move that the rules forbid in this position."""


class DamagedError(InputError):
    """A file whose content is corrupt. One that merely cannot be opened or read is a plain `InputError`."""


class MissingError(InputError):
    """An id of something that does not exist, or no longer does."""


@contextmanager
def errors_at(place: str, advice: str = "") -> Iterator[None]:
    """Begin the message of any `InputError` with the place in the input, and end it with `advice`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error} {advice}".rstrip()) from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them when none is near."""
    choices = list(choices)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
