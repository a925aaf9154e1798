"""A tournament's games in SQLite. A batch of games is stored whole or not at all."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ...env.game import Side
from ...env.notation import format_position, parse_position
from ...env.rules import Rules
from ...support.errors import InputError
from ...support.locks import locked
from ...support.versions import Format
from ..match.batch import PlayedGame
from ..match.openings import Opening

FORMAT = Format("results database", 1)
_APPLICATION_ID = int.from_bytes(b"BgZr")
_SCHEMA = f"""
BEGIN;
CREATE TABLE conditions (id INTEGER PRIMARY KEY, description TEXT NOT NULL UNIQUE);
CREATE TABLE games (
    conditions INTEGER NOT NULL REFERENCES conditions,
    tiger TEXT NOT NULL,
    goat TEXT NOT NULL,
    opening INTEGER NOT NULL,
    winner TEXT CHECK (winner IN ('tiger', 'goat')),
    reason TEXT NOT NULL,
    start TEXT NOT NULL,
    opening_moves TEXT NOT NULL,
    moves TEXT NOT NULL,
    PRIMARY KEY (conditions, tiger, goat, opening)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT.version};
COMMIT;
"""


class GameKey(NamedTuple):
    """Two agents' identities, and the number of the opening that they began from."""

    tiger: str
    goat: str
    opening: int


class ResultStore:
    """The games played under one set of conditions: rules, openings and seed."""

    def __init__(self, database: sqlite3.Connection, rules: Rules, conditions: dict[str, Any]) -> None:
        self._database = database
        self._rules = rules
        description = (json.dumps({**conditions, "rules": rules.to_dict()}, sort_keys=True),)
        with database:
            database.execute("INSERT OR IGNORE INTO conditions (description) VALUES (?)", description)
        query = "SELECT id FROM conditions WHERE description = ?"
        self._conditions = database.execute(query, description).fetchone()[0]
        self._stored_as: dict[str, str] = {}

    def enter_changeable(self, identity: str, afresh: bool) -> bool:
        """Take up an agent's latest games, or begin anew and keep them. Returns whether it has any.

        Its later entries are stored as `identity#2`, `identity#3` and so on.
        """
        query = "SELECT 1 FROM games WHERE conditions = ? AND tiger = ? LIMIT 1"
        latest = None
        entry = identity
        for number in count(2):
            if not self._database.execute(query, (self._conditions, entry)).fetchone():
                break
            latest = entry
            entry = f"{identity}#{number}"
        self._stored_as[identity] = entry if afresh or latest is None else latest
        return latest is not None

    def _entries(self, *identities: str) -> list[str]:
        return [self._stored_as.get(identity, identity) for identity in identities]

    def add(self, games: Sequence[tuple[GameKey, PlayedGame]]) -> None:
        rows = [
            (
                self._conditions,
                *self._entries(key.tiger, key.goat),
                key.opening,
                None if game.winner is None else str(game.winner),
                game.reason,
                format_position(game.opening.start, game.rules),
                " ".join(game.opening.moves),
                " ".join(game.moves),
            )
            for key, game in games
        ]
        with self._database:
            self._database.executemany("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def games(self, tiger: str, goat: str, openings: int) -> dict[int, PlayedGame]:
        """A pairing's games from the first `openings` openings, by opening. The tiger is the first agent."""
        rows = self._database.execute(
            "SELECT opening, winner, reason, start, opening_moves, moves FROM games "
            "WHERE conditions = ? AND tiger = ? AND goat = ? AND opening < ? ORDER BY opening",
            (self._conditions, *self._entries(tiger, goat), openings),
        )
        return {
            number: PlayedGame(
                self._rules,
                Opening(parse_position(start, self._rules), tuple(opening_moves.split())),
                tuple(moves.split()),
                Side.TIGER,
                Side.named(winner) if winner else None,
                reason,
            )
            for number, winner, reason, start, opening_moves, moves in rows
        }


@contextmanager
def open_store(path: Path, rules: Rules, conditions: dict[str, Any]) -> Iterator[ResultStore]:
    """Create or open the file, for this process alone."""
    refusal = f"Another tournament is using {path}. Wait for it, or give another --out."
    try:
        with (
            locked(path.with_name(f".{path.name}.lock"), refusal),
            closing(sqlite3.connect(path, timeout=60)) as database,
        ):
            _prepare(database, path)
            yield ResultStore(database, rules, conditions)
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot use {path}: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is damaged, or is not a tournament ({error}). Give another --out."
        ) from error


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    application, version, tables = (
        database.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if not (application or tables):
        database.executescript(_SCHEMA)
    elif application != _APPLICATION_ID:
        raise InputError(f"{path} is another program's database. Give another --out.")
    else:
        FORMAT.check(version, path)
