"""The browser's games and imported records, kept in files so that they outlive the server."""

import json
import os
import re
import threading
from contextlib import suppress
from pathlib import Path

from ..arena.records import GameRecord, format_games, parse_games
from ..support.errors import InputError, MissingError
from ..support.files import read_text
from ..support.versions import Format, read_json
from .catalog import BUILT_IN, digest
from .profiles import ProfileStore
from .session import Session
from .wording import explain

FORMAT = Format("saved game", 1)
_ID = re.compile(r"[0-9a-f]{1,64}")  # so that it is safe as a file's name


class SavedGames:
    """Games by id, each saved at every change, and imported records by the digest of their text.

    What cannot be written stays in memory, as a full disk must not stop a game.
    """

    def __init__(self, store: ProfileStore) -> None:
        self.store = store
        self._games_folder = store.folder / "games"
        self._imports_folder = store.folder / "imports"
        self._sessions: dict[str, Session] = {}
        self._unsaved_imports: dict[str, str] = {}
        self._lock = threading.Lock()

    def add(self, session: Session) -> str:
        session.write = self._write_game
        session.save()
        self._sessions[session.id] = session
        return session.id

    def __getitem__(self, key: str) -> Session:
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = self._read_game(key)
            return self._sessions[key]

    def add_import(self, text: str) -> tuple[str, str]:
        """Keep a record. Returns its id, and a warning if it could not be written."""
        key = digest(text)
        if warning := self._write(self._imports_folder / f"{key}.pgn", text):
            self._unsaved_imports[key] = text
        return key, warning

    def find_import(self, key: str) -> str | None:
        path = self._imports_folder / f"{key}.pgn"
        return read_text(path) if _ID.fullmatch(key) and path.is_file() else self._unsaved_imports.get(key)

    def delete_games_of(self, profile: str) -> None:
        """Delete a profile's saved games, and the copies of its finished games that were analysed."""
        for game in self.store.load(profile).games:
            with suppress(InputError):
                key = digest(format_games(parse_games(game.record)))
                (self._imports_folder / f"{key}.pgn").unlink(missing_ok=True)
        with self._lock:
            for session in list(self._sessions.values()):
                if session.profile == profile:
                    del self._sessions[session.id]
                    with session.lock:
                        session.write = lambda _: ""  # an agent that is thinking would write it again
            field = f'"profile": {json.dumps(profile)}'.encode()  # found in a damaged file too
            for path in self._games_folder.glob("*.json"):
                if field in path.read_bytes():
                    path.unlink()

    def _write(self, path: Path, text: str) -> str:
        try:
            self.store.write(path, text)
        except OSError as error:
            return f"Stopping the server will lose this game. {explain(error)}"
        return ""

    def _write_game(self, session: Session) -> str:
        saved = session.model_dump(mode="json") | {"record": format_games([GameRecord(session.game)])}
        return self._write(self._games_folder / f"{session.id}.json", json.dumps(saved, indent=1) + "\n")

    def _read_game(self, key: str) -> Session:
        path = self._games_folder / f"{key}.json"
        if not _ID.fullmatch(key) or not path.is_file():
            raise MissingError("The server no longer has this game. Start a new one.")
        with read_json(path, FORMAT) as saved:
            game = parse_games(saved.pop("record"))[0].game
            session = Session(game=game, store=self.store, id=key, write=self._write_game, **saved)
            # A game that someone was sent must not start a program.
            for spec in (session.goat.spec, session.tiger.spec):
                if spec is not None and spec.partition(":")[0] not in BUILT_IN and not os.path.isabs(spec):
                    raise ValueError("not an agent of the browser")
        return session
