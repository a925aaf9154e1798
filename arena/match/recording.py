"""Appending the games of a match or a tournament to a file of records."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ...env.game import Side
from ..records import GameRecord, format_games
from .batch import PlayedGame

_OTHER_HEADERS_AND_COMMENTS = re.compile(rb"(?m)^\[(?!(?:Goat|Tiger|Seed|Rules|Position) ).*|\{[^{}\n]*\}")


class RecordFile:
    """Appends the games that a file lacks. Each one that it held at first stands for one game, only once."""

    def __init__(self, path: str | Path, seed: int) -> None:
        self._path = Path(path)
        self._seed = seed
        content = self._path.read_bytes() if self._path.is_file() else b""
        self._held = Counter(map(_digest, re.split(rb'(?=\[Format ")', content)))

    def add(self, games: Iterable[PlayedGame], first: str, second: str) -> None:
        missing = []
        for played in games:
            text = format_games([self._record_of(played, first, second)]) + "\n"
            if self._held[digest := _digest(text.encode())]:
                self._held[digest] -= 1
            else:
                missing.append(text)
        try:
            with open(self._path, "a", encoding="utf-8") as file:
                file.write("".join(missing))
        except OSError as error:  # a failed write does not say which file
            raise OSError(error.errno, error.strerror, str(self._path)) from error

    def _record_of(self, played: PlayedGame, first: str, second: str) -> GameRecord:
        goat, tiger = (first, second) if played.first_side == Side.GOAT else (second, first)
        headers = {"Goat": goat, "Tiger": tiger, "Seed": str(self._seed), "Reason": played.reason}
        headers["Result"] = "draw" if played.winner is None else str(played.winner)
        comments = (
            [f"{{{value:+.2f} {ms:.2f}ms}}" if math.isfinite(value) else f"{{{ms:.2f}ms}}"]
            for value, ms in zip(played.values, played.times, strict=False)
        )
        return GameRecord(played.game, headers, dict(enumerate(comments, played.opening_plies + 1)))


def _digest(game: bytes) -> bytes:
    """Of a record's players, seed, start and moves, which every version of the format spells alike."""
    kept = _OTHER_HEADERS_AND_COMMENTS.sub(b"", game.replace(b"\r", b"\n"))
    return hashlib.sha256(b" ".join(kept.split())).digest()
