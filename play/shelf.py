"""A folder of texts that outlive the server, which clears out its oldest."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..support.files import read_text, write_atomically
from .wording import explain


class Shelf:
    def __init__(self, folder: Path, suffix: str, most: int) -> None:
        self._folder = folder
        self._suffix = suffix
        self._most = most
        self._unsaved: dict[str, str] = {}

    def put(self, key: str, text: str) -> str:
        """Returns why the text is kept only in memory, if it is: a full disk must not stop a game."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path(key), text)
        except OSError as error:
            self._unsaved[key] = text
            return f"Stopping the server will lose this game. {explain(error)}"
        self._unsaved.pop(key, None)
        return ""

    def get(self, key: str) -> str | None:
        if text := self._unsaved.get(key):
            return text
        if not re.fullmatch(r"[0-9a-f]{1,64}", key) or not self.path(key).is_file():
            return None
        with suppress(OSError):
            os.utime(self.path(key))  # what is in use is not old
        return read_text(self.path(key))

    def clear_out(self, precious: Callable[[Path], bool] = lambda _: False) -> None:
        """Delete all but the files last used, and those that are `precious`."""
        with suppress(OSError):  # another server may be doing the same
            for path in sorted(self._folder.glob(f"*{self._suffix}"), key=os.path.getmtime)[: -self._most]:
                if not precious(path):
                    path.unlink()

    def path(self, key: str) -> Path:
        return self._folder / f"{key}{self._suffix}"
