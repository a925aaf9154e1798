"""The browser's games and imported records, kept in files so that they outlive the server."""

import json
import os
import re
import threading
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from ..arena.records import GameRecord, format_games, parse_games
from ..env.game import Side
from ..support.errors import IllegalMoveError, InputError, MissingError, NotationError
from ..support.files import read_text
from ..support.versions import Format
from .catalog import BUILT_IN, digest
from .profiles import ProfileStore
from .session import Owner, Player, Session
from .wording import explain

FORMAT = Format("saved game", 1)
MAX_GAMES_IN_MEMORY = 256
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
    """Games by id, each saved at every change, and imported records by the digest of their text."""

    def __init__(self, profiles: ProfileStore) -> None:
        self._profiles = profiles
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._unwritten: dict[Path, str] = {}
        self._lock = threading.Lock()

    def add(self, session: Session) -> Session:
        session.unsaved = self._save(session)
        with self._lock:
            return self._hold(session)

    def __getitem__(self, key: str) -> Session:
        with self._lock:
            if key in self._recent:
                return self._hold(self._recent[key])
            path = self._game_file(key)
            if not _is_id(key) or (text := self._read(path)) is None:
                raise MissingError("The server no longer has this game. Start a new one.")
            return self._hold(self._restore(text, path))

    def add_import(self, text: str) -> str:
        key = digest(text)
        self._write(self._import_file(key), text)
        return key

    def find_import(self, key: str) -> str | None:
        return self._read(self._import_file(key)) if _is_id(key) else None

    def delete_games_of(self, profile: str) -> None:
        """Delete a profile's saved games, and the copies of its finished games that were analysed."""
        paths = []
        for game in self._profiles.load(profile).games:
            with suppress(InputError):
                paths.append(self._import_file(digest(format_games(parse_games(game.record)))))
        with self._lock:
            for session in list(self._recent.values()):
                if session.profile and session.profile.key == profile:
                    del self._recent[session.id]
                    with session.lock:
                        session.save = lambda _: ""  # an agent that is thinking would write it again
                    paths.append(self._game_file(session.id))
            field = f'"profile": {json.dumps(profile)}'.encode()  # found in a damaged file too
            paths += [
                path for path in self._profiles.folder.glob("games/*.json") if field in path.read_bytes()
            ]
            for path in paths:
                self._unwritten.pop(path, None)
                path.unlink(missing_ok=True)

    def _game_file(self, key: str) -> Path:
        return self._profiles.folder / "games" / f"{key}.json"

    def _import_file(self, key: str) -> Path:
        return self._profiles.folder / "imports" / f"{key}.pgn"

    def _read(self, path: Path) -> str | None:
        return self._unwritten.get(path) or (read_text(path) if path.is_file() else None)

    def _write(self, path: Path, text: str) -> str:
        """Write a file, or else keep its text in memory and return why: a full disk must not stop a game."""
        try:
            self._profiles.write(path, text)
        except OSError as error:
            self._unwritten[path] = text
            return f"Stopping the server will lose this game. {explain(error)}"
        self._unwritten.pop(path, None)
        return ""

    def _hold(self, session: Session) -> Session:
        session.save = self._save
        self._recent[session.id] = session
        self._recent.move_to_end(session.id)
        if len(self._recent) > MAX_GAMES_IN_MEMORY:
            self._recent.popitem(last=False)
        return session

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
        return self._write(
            self._game_file(session.id), json.dumps(saved.model_dump(mode="json"), indent=1) + "\n"
        )

    def _restore(self, text: str, path: Path) -> Session:
        try:
            data = json.loads(text)
            saved = _SavedGame.model_validate(FORMAT.upgrade(data, data["version"], path))
            game = parse_games(saved.record)[0].game
        except (
            json.JSONDecodeError,
            ValidationError,
            NotationError,
            IllegalMoveError,
            KeyError,
            TypeError,
            RecursionError,
        ):
            raise InputError(f"{path} is not a saved game, or is damaged. Start a new game.") from None
        seats = {Side.GOAT: saved.goat, Side.TIGER: saved.tiger}
        return Session(
            game,
            {side: Player(seat.name, seat.spec) for side, seat in seats.items()},
            id=path.stem,
            first_side=Side[saved.first_side.upper()],
            resigned=Side[saved.resigned.upper()] if saved.resigned else None,
            profile=Owner(self._profiles, saved.profile) if saved.profile else None,
            **{name: getattr(saved, name) for name in _PLAIN_FIELDS},
        )


def _is_id(key: str) -> bool:
    """Whether the page's `key` is safe as a file's name."""
    return bool(re.fullmatch(r"[0-9a-f]{1,64}", key))
