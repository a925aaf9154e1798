"""The browser's games, each saved at every change, so that it goes on after the server has stopped."""

import json
import os
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from ..arena.records import GameRecord, format_games, parse_games
from ..env.game import Side
from ..support.errors import IllegalMoveError, InputError, MissingError, NotationError
from ..support.files import read_text
from ..support.versions import Format
from .catalog import BUILT_IN
from .limits import MOST_GAMES
from .profiles import ProfileStore
from .session import Owner, Player, Session
from .shelf import Shelf

FORMAT = Format("saved game", 1)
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
    """By id. The oldest make room, except games that a person has begun and not finished."""

    def __init__(self, profiles: ProfileStore) -> None:
        self._profiles = profiles
        self._shelf = Shelf(profiles.folder / "games", ".json", MOST_GAMES)
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, session: Session) -> Session:
        session.unsaved = self._save(session)
        self._shelf.clear_out(self._is_precious)
        with self._lock:
            return self._hold(session)

    def __getitem__(self, key: str) -> Session:
        with self._lock:
            if key in self._recent:
                return self._hold(self._recent[key])
            if (text := self._shelf.get(key)) is None:
                raise MissingError("The server no longer has this game. Start a new one.")
            return self._hold(self._restore(text, self._shelf.path(key)))

    def _hold(self, session: Session) -> Session:
        session.save = self._save
        self._recent[session.id] = session
        self._recent.move_to_end(session.id)
        if len(self._recent) > MOST_GAMES:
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
        return self._shelf.put(session.id, json.dumps(saved.model_dump(mode="json"), indent=1) + "\n")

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

    def _is_precious(self, path: Path) -> bool:
        try:
            session = self._restore(read_text(path), path)
        except InputError:  # damaged, or from a later release
            return True
        return session.begun and not session.over
