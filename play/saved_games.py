"""The browser's games and imported records, kept in files so that they outlive the server."""

import json
import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from ..arena.records import GameRecord, format_games, parse_games
from ..env.game import Side
from ..support.errors import InputError, MissingError
from ..support.files import read_text
from ..support.versions import Format, read_json
from .catalog import BUILT_IN, digest
from .profiles import ProfileStore
from .session import Owner, Player, Session
from .wording import explain

FORMAT = Format("saved game", 1)
_ID = re.compile(r"[0-9a-f]{1,64}")  # so that it is safe as a file's name
SideName = Literal["goat", "tiger"]


def _browser_agent(spec: str) -> str:
    """A game that someone was sent must not start a program."""
    if spec.partition(":")[0] not in BUILT_IN and not os.path.isabs(spec):
        raise ValueError("not an agent of the browser")
    return spec


class _Seat(BaseModel):
    name: str
    spec: Annotated[str, AfterValidator(_browser_agent)] | None


class _SavedGame(BaseModel):
    """The fields are those of `Session`."""

    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    record: str
    """The moves and the rules, as a game record."""
    goat: _Seat
    tiger: _Seat
    first_side: SideName
    resigned: SideName | None
    profile: str | None
    seed: int
    sides: str
    setup: dict[str, Any]
    revision: int
    reward: str
    assisted: bool
    moved_as: set[str]


_PLAIN_FIELDS = ("seed", "sides", "setup", "revision", "reward", "assisted", "moved_as")


class SavedGames:
    """Games by id, each saved at every change, and imported records by the digest of their text.

    What cannot be written stays in memory, as a full disk must not stop a game.
    """

    def __init__(self, profiles: ProfileStore) -> None:
        self._profiles = profiles
        self._games_folder = profiles.folder / "games"
        self._imports_folder = profiles.folder / "imports"
        self._sessions: dict[str, Session] = {}
        self._unsaved_imports: dict[str, str] = {}
        self._lock = threading.Lock()

    def add(self, session: Session) -> Session:
        session.save = self._save
        session.unsaved = self._save(session)
        self._sessions[session.id] = session
        return session

    def __getitem__(self, key: str) -> Session:
        with self._lock:
            if key not in self._sessions:
                path = self._games_folder / f"{key}.json"
                if not _ID.fullmatch(key) or not path.is_file():
                    raise MissingError("The server no longer has this game. Start a new one.")
                self._sessions[key] = self._restore(path)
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
        for game in self._profiles.load(profile).games:
            with suppress(InputError):
                key = digest(format_games(parse_games(game.record)))
                (self._imports_folder / f"{key}.pgn").unlink(missing_ok=True)
        with self._lock:
            for session in list(self._sessions.values()):
                if session.profile and session.profile.key == profile:
                    del self._sessions[session.id]
                    with session.lock:
                        session.save = lambda _: ""  # an agent that is thinking would write it again
            field = f'"profile": {json.dumps(profile)}'.encode()  # found in a damaged file too
            for path in self._games_folder.glob("*.json"):
                if field in path.read_bytes():
                    path.unlink()

    def _write(self, path: Path, text: str) -> str:
        try:
            self._profiles.write(path, text)
        except OSError as error:
            return f"Stopping the server will lose this game. {explain(error)}"
        return ""

    def _save(self, session: Session) -> str:
        saved = _SavedGame.model_validate(
            {
                "record": format_games([GameRecord(session.game)]),
                "first_side": str(session.first_side),
                "resigned": None if session.resigned is None else str(session.resigned),
                "profile": session.profile and session.profile.key,
                **{str(side): player._asdict() for side, player in session.players.items()},
                **{name: getattr(session, name) for name in _PLAIN_FIELDS},
            }
        )
        text = json.dumps(saved.model_dump(mode="json"), indent=1) + "\n"
        return self._write(self._games_folder / f"{session.id}.json", text)

    def _restore(self, path: Path) -> Session:
        with read_json(path, FORMAT) as stored:
            saved = _SavedGame.model_validate(stored)
            game = parse_games(saved.record)[0].game
        seats = {Side.GOAT: saved.goat, Side.TIGER: saved.tiger}
        return Session(
            game,
            {side: Player(seat.name, seat.spec) for side, seat in seats.items()},
            id=path.stem,
            first_side=Side[saved.first_side.upper()],
            resigned=Side[saved.resigned.upper()] if saved.resigned else None,
            profile=Owner(self._profiles, saved.profile) if saved.profile else None,
            save=self._save,
            **{name: getattr(saved, name) for name in _PLAIN_FIELDS},
        )
