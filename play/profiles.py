"""Players' profiles: a JSON file each, which is also what an export holds."""

import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from ..arena.records.headers import one_line
from ..env.game import Side
from ..env.svg import DESIGNS
from ..support.errors import InputError, MissingError
from ..support.files import read_text, user_path, write_atomically
from ..support.locks import locked
from ..support.versions import Format
from .accuracy import Judge
from .ladder import FIRST_RATING, LADDER, next_rating, rung_of

FORMAT = Format("profile", 1)
MAX_NAME_LENGTH = 40
AVATARS = tuple(f"{design}-{side}" for side in (Side.TIGER, Side.GOAT) for design in DESIGNS)
_SCORES = {"win": 1.0, "draw": 0.5, "loss": 0.0}
_RECENT_GAMES = 10
_HEX = "[0-9a-f]"
_OWN_FILES = (f"{_HEX * 12}.json", f"games/{_HEX * 24}.json", f"imports/{_HEX * 16}.pgn")

Result = Literal["win", "draw", "loss"]


def checked_name(name: str) -> str:
    name = " ".join(one_line(name).split())
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name


def _checked_avatar(avatar: str) -> str:
    if avatar not in AVATARS:
        raise InputError(f"Choose an avatar from: {', '.join(AVATARS)}.")
    return avatar


class Identity(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, AfterValidator(checked_name)]
    avatar: Annotated[str, AfterValidator(_checked_avatar)] = AVATARS[0]


class PlayedGame(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    finished: datetime
    side: Literal["goat", "tiger"]
    opponent: str
    result: Result
    rated_against: str | None
    """The rung of a rated game, by its `stored` name."""
    accuracy: float | None = Field(ge=0, le=1)
    judge: Judge
    record: str


class Profile(Identity):
    """The rating and the rank are not stored: they follow from the games."""

    version: Literal[1] = 1
    games: list[PlayedGame] = []

    @property
    def ratings(self) -> list[float]:
        """At first, and after each rated game."""
        ratings = [FIRST_RATING]
        for game in self.games:
            if rung := rung_of(game.rated_against):
                ratings.append(next_rating(ratings[-1], rung, _SCORES[game.result]))
        return ratings

    @property
    def climbed(self) -> int:
        """How many ranks are earned, from the bottom and without a gap."""
        earned = {
            rung.spec
            for game in self.games
            if (rung := rung_of(game.rated_against)) and _SCORES[game.result] >= rung.least_score
        }
        return next((number for number, rung in enumerate(LADDER) if rung.spec not in earned), len(LADDER))

    @property
    def rank(self) -> str:
        if not self.climbed:
            return "Unranked"
        return "{0.rank}, the {0.meaning}".format(LADDER[self.climbed - 1])

    def games_missing_from(self, other: "Profile") -> list[PlayedGame]:
        return list((Counter(self.games) - Counter(other.games)).elements())

    def report(self) -> dict[str, Any]:
        accuracies = [game.accuracy for game in self.games if game.accuracy is not None]
        recent = [
            game.model_dump(mode="json", exclude={"record"})
            | {"number": number, "rated": bool(game.rated_against)}
            for number, game in list(enumerate(self.games))[-_RECENT_GAMES:]
        ]
        return {
            "name": self.name,
            "avatar": self.avatar,
            "played": len(self.games),
            "rank": self.rank,
            "climbed": self.climbed,
            "rating": self.ratings[-1],
            "ratings": self.ratings,
            "accuracy": sum(accuracies) / len(accuracies) if accuracies else None,
            "accuracies": accuracies,
            "by_side": self._tallies(lambda game: game.side, ["goat", "tiger"]),
            "by_opponent": self._tallies(lambda game: game.opponent, [game.opponent for game in self.games]),
            "recent": recent[::-1],
        }

    def _tallies(self, key: Callable[[PlayedGame], str], groups: list[str]) -> dict[str, dict[str, int]]:
        counts = Counter((key(game), str(game.result)) for game in self.games)
        return {group: {result: counts[group, result] for result in _SCORES} for group in groups}


class ProfileStore:
    """A folder of profiles, which several servers may share. A profile's id is its file's name."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = user_path(folder or user_data_path("baghzero", appauthor=False) / "profiles")
        with suppress(FileNotFoundError):  # it is made when first needed; any other fault shows before a game
            os.listdir(self.folder)
        for pattern in _OWN_FILES:  # they may have been stored or copied with wider permissions
            for path in self.folder.glob(pattern):
                with suppress(OSError):
                    path.chmod(0o600)

    def write(self, path: Path, text: str) -> None:
        """Write a file in the folder, or one level down, that only this user may read."""
        for folder in (self.folder, path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(path, text, 0o600)

    def everyone(self) -> tuple[dict[str, Profile], list[str]]:
        """The profiles by id, and why any other file is not among them."""
        profiles = {}
        problems = []
        files = self._files()
        for key, path in files.items():
            try:
                profiles[key] = _read(path)
            except InputError as error:
                problems.append(str(error))
        for key in _copies(profiles):
            copy = profiles.pop(key)
            problems.append(f"{files[key]} is a copy of {copy.name}'s profile with nothing new. Delete it.")
        return dict(sorted(profiles.items(), key=lambda item: item[1].name.casefold())), problems

    def has(self, key: str) -> bool:
        return key in self._files()

    def load(self, key: str) -> Profile:
        return _read(self._file(key))

    def key_of(self, name: str) -> str | None:
        wanted = checked_name(name).casefold()
        return next((key for key, each in self.everyone()[0].items() if each.name.casefold() == wanted), None)

    def create(self, identity: Identity) -> str:
        with self._lock():
            return self._add(Profile(name=identity.name, avatar=identity.avatar))

    def restore(self, text: str) -> tuple[str, int]:
        """Take in an export. Returns the id of its profile, and how many of its games were new.

        It joins the profile that shares a game with it, or has its name while one of the two has no games.
        """
        export = _parse(text.removeprefix("\ufeff"), "That file")
        with self._lock():
            profiles = self.everyone()[0]
            related = (key for key, each in profiles.items() if set(each.games) & set(export.games))
            key = next(related, None) or self.key_of(export.name)
            if key is None:
                return self._add(export), len(export.games)
            profile = profiles[key]
            new = export.games_missing_from(profile)
            if profile.games and export.games and new == export.games:
                raise InputError(f"Another profile, with other games, is named {profile.name}. Rename it.")
            if new:
                profile.games = sorted(profile.games + new, key=lambda game: game.finished.timestamp())
                self._save(self._file(key), profile)
        return key, len(new)

    def rename(self, key: str, identity: Identity) -> None:
        with self.editing(key) as profile:
            self._require_free(identity.name, key)
            profile.name = identity.name
            profile.avatar = identity.avatar

    @contextmanager
    def editing(self, key: str) -> Iterator[Profile]:
        with self._lock():
            profile = self.load(key)
            yield profile
            self._save(self._file(key), profile)

    def delete(self, key: str) -> None:
        with self._lock():
            self._file(key).unlink()

    def _add(self, profile: Profile) -> str:
        key = secrets.token_hex(6)
        self._require_free(profile.name, key)
        self._save(self.folder / f"{key}.json", profile)
        return key

    def _save(self, path: Path, profile: Profile) -> None:
        self.write(path, profile.model_dump_json(indent=1) + "\n")

    def _require_free(self, name: str, key: str) -> None:
        if self.key_of(name) not in (None, key):
            raise InputError(f"There is already a profile named {name}. Choose it, or another name.")

    def _files(self) -> dict[str, Path]:
        # Ids travel in URLs, and the name of a file copied in by hand may not be fit for one.
        return {re.sub(r"\W", "-", path.stem): path for path in sorted(self.folder.glob("*.json"))}

    def _file(self, key: str) -> Path:
        if (path := self._files().get(key)) is None:
            raise MissingError("That profile no longer exists. Choose another under Profile.")
        return path

    def _lock(self) -> AbstractContextManager[None]:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        return locked(self.folder / "profiles.lock", f"Another program is holding {self.folder}.", 60)


def _copies(profiles: dict[str, Profile]) -> list[str]:
    """Those whose games are all in another of the same name, as when an export is put into the folder."""

    def precedence(key: str) -> tuple[int, bool]:
        return len(profiles[key].games), bool(re.fullmatch(r"[0-9a-f]{12}", key))  # ours, of equals

    originals: dict[str, Profile] = {}
    copies = []
    for key in sorted(profiles, key=precedence, reverse=True):
        profile = profiles[key]
        original = originals.setdefault(profile.name.casefold(), profile)
        if original is not profile and not profile.games_missing_from(original):
            copies.append(key)
    return copies


def _read(path: Path) -> Profile:
    return _parse(read_text(path), path)


def _parse(text: str, source: object) -> Profile:
    try:
        data = json.loads(text)
        return Profile.model_validate(FORMAT.upgrade(data, data["version"], source))
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError, RecursionError):
        raise InputError(f"{source} is not a profile, or is damaged. Repair it or move it away.") from None
