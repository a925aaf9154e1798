"""The one way in which stored formats are versioned: older versions open, and newer ones are refused."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .errors import DamagedError, InputError
from .files import read_text

Content = TypeVar("Content")


class NewerFormatError(InputError):
    """A file from a later release. It is sound, so it must never be treated as damaged."""


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    """The one that is written. Every version from 1 to this one is read."""
    migrations: Mapping[int, Callable[[Any], Any]] = field(default_factory=dict)
    """By version: turns its content into the next version's. A version without one is read as it is."""

    def check(self, found: object, source: object) -> int:
        """The version `found` in `source`, if this release reads it."""
        if type(found) is not int or found < 1:
            raise DamagedError(f"{source} has a {self.name} of version {found!r}: it is mistyped or damaged.")
        if found > self.version:
            raise NewerFormatError(
                f"{source} has a {self.name} of version {found}, and this baghzero reads up to "
                f"{self.version}. Upgrade baghzero."
            )
        return found

    def upgrade(self, content: Content, found: object, source: object) -> Content:
        """`content` of version `found`, as today's version would hold it."""
        for version in range(self.check(found, source), self.version):
            if version in self.migrations:
                content = self.migrations[version](content)
        return content


@contextmanager
def read_json(path: Path, kind: Format) -> Iterator[dict[str, Any]]:
    """A JSON object with a `version`, upgraded. If the block cannot make sense of it, it is damaged."""
    text = read_text(path)
    try:
        stored = json.loads(text)
        yield kind.upgrade(stored, stored.pop("version"), path)
    except NewerFormatError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise DamagedError(f"{path} is damaged ({error}). Use another copy.") from error
