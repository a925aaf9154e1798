"""A tournament's games in SQLite. A batch of games is stored whole or not at all."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...env.game import Side
from ...env.notation import format_position, parse_position
from ...env.rules import Rules
from ...support.errors import InputError
from ...support.locks import locked
from ...support.versions import Format
from ..match.batch import PlayedGame
from ..match.entrant import Entrant
from ..match.openings import Opening

_APPLICATION_ID = int.from_bytes(b"BgZr")
# The script that makes each version from the one before. Lists of moves and numbers are parted by spaces.
_SCRIPTS = (
    f"""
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
    """,
    """
    ALTER TABLE games ADD move_values TEXT NOT NULL DEFAULT '';
    ALTER TABLE games ADD move_ms TEXT NOT NULL DEFAULT '';
    """,
)
FORMAT = Format("results database", len(_SCRIPTS))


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

    def enter_changeable(self, entrant: Entrant, afresh: bool) -> bool:
        """Take up an agent's latest games, or begin anew and keep them. Returns whether it has any.

        Its later entries are stored as `identity#2`, `identity#3` and so on.
        """
        query = "SELECT 1 FROM games WHERE conditions = ? AND tiger = ?"
        entries = [entrant.identity]
        while self._database.execute(query, (self._conditions, entries[-1])).fetchone():
            entries.append(f"{entrant.identity}#{len(entries) + 1}")
        has_played = len(entries) > 1
        self._stored_as[entrant.identity] = entries[-2 if has_played and not afresh else -1]
        return has_played

    def _key(self, tiger: Entrant, goat: Entrant) -> list[Any]:
        return [self._conditions, *(self._stored_as.get(one.identity, one.identity) for one in (tiger, goat))]

    def add(self, first: Entrant, second: Entrant, games: Iterable[tuple[int, PlayedGame]]) -> None:
        """Store games between two agents, each with the number of its opening."""
        with self._database:
            for number, game in games:
                key = self._key(first, second) if game.first_side == Side.TIGER else self._key(second, first)
                winner = None if game.winner is None else str(game.winner)
                start = format_position(game.opening.start, game.rules)
                lists = (game.opening.moves, game.moves, game.values.round(3), game.times.round(2))
                row = (
                    *key,
                    number,
                    winner,
                    game.reason,
                    start,
                    *(" ".join(map(str, each)) for each in lists),
                )
                self._database.execute("INSERT INTO games VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def games(self, tiger: Entrant, goat: Entrant, openings: int) -> dict[int, PlayedGame]:
        """A pairing's games from the first `openings` openings, by opening. The tiger is the first agent."""
        rows = self._database.execute(
            "SELECT opening, winner, reason, start, opening_moves, moves, move_values, move_ms FROM games "
            "WHERE conditions = ? AND tiger = ? AND goat = ? AND opening < ? ORDER BY opening",
            (*self._key(tiger, goat), openings),
        )
        return {
            number: PlayedGame(
                self._rules,
                Opening(parse_position(start, self._rules), tuple(opening_moves.split())),
                tuple(moves.split()),
                Side.TIGER,
                Side.named(winner) if winner else None,
                reason,
                np.array(values.split(), float),
                np.array(times.split(), float),
            )
            for number, winner, reason, start, opening_moves, moves, values, times in rows
        }


@contextmanager
def open_store(path: Path, rules: Rules, conditions: dict[str, Any]) -> Iterator[ResultStore]:
    """Create, or open and migrate, the file, for this process alone."""
    refusal = f"Another tournament is using {path}. Wait for it, or give another --out."
    try:
        with (
            locked(path.with_name(f".{path.name}.lock"), refusal),
            closing(sqlite3.connect(path, timeout=60)) as database,
        ):
            for old in range(_version_of(database, path), FORMAT.version):
                database.executescript(f"BEGIN; {_SCRIPTS[old]} PRAGMA user_version = {old + 1}; COMMIT;")
            yield ResultStore(database, rules, conditions)
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot use {path}: {error}.") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged, or no tournament ({error}). Give another --out.") from error


def _version_of(database: sqlite3.Connection, path: Path) -> int:
    """0 for a new file."""
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application, version, tables = database.execute(query).fetchone()
    if not (application or tables):
        return 0
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is another program's database. Give another --out.")
    return FORMAT.check(version, path)
