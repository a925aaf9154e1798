"""Versions of stored formats: older versions open, and newer ones are refused."""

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
    """A file written by a later release. It is intact, so it must never be treated as damaged."""


@dataclass(frozen=True)
class Format:
    """A kind of stored file, with its current version and the migrations from older ones."""

    name: str
    version: int
    """The version that is written. Every version from 1 to this one is read."""
    migrations: Mapping[int, Callable[[Any], Any]] = field(default_factory=dict)
    """`migrations[n]` converts content from version n to n + 1. Without one, the content is unchanged."""

    def check(self, found: object, source: object) -> int:
        """Return the version that was `found` in `source`, or raise an error if it cannot be read."""
        if type(found) is not int or found < 1:
            raise DamagedError(f"{source} has a {self.name} of version {found!r}: it is mistyped or damaged.")
        if found > self.version:
            raise NewerFormatError(
                f"{source} has a {self.name} of version {found}, and this baghzero reads up to "
                f"{self.version}. Upgrade baghzero."
            )
        return found

    def upgrade(self, content: Content, found: object, source: object) -> Content:
        """Migrate `content` from version `found` to the current version. Errors name `source`."""
        for version in range(self.check(found, source), self.version):
            if version in self.migrations:
                content = self.migrations[version](content)
        return content


@contextmanager
def read_json(path: Path, kind: Format) -> Iterator[dict[str, Any]]:
    """Read a JSON object with a `version`, and migrate it to the current one.

    A KeyError, TypeError or the like within the `with` block is reported as damage to the file.
    """
    text = read_text(path)
    try:
        stored = json.loads(text)
        yield kind.upgrade(stored, stored.pop("version"), path)
    except NewerFormatError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise DamagedError(f"{path} is damaged ({error}). Use another copy.") from error
