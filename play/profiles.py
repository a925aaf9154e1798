"""Players' profiles: a JSON file each, which is also what an export holds."""

import json
import os
import re
import secrets
from collections import Counter
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from ..arena.records.headers import one_line
from ..arena.stats.intervals import score_of
from ..env.game import Side
from ..env.svg import DESIGNS
from ..support.errors import InputError, MissingError
from ..support.files import read_text, user_path, write_atomically
from ..support.locks import locked
from ..support.versions import Format
from .accuracy import Judge
from .ladder import LADDER, rung_of

FORMAT = Format("profile", 2, {1: lambda profile: profile | {"version": 2}})
MAX_NAME_LENGTH = 40
AVATARS = tuple(f"{design}-{side}" for side in (Side.TIGER, Side.GOAT) for design in DESIGNS)
_SCORES = {"win": 1.0, "draw": 0.5, "loss": 0.0}
_FIRST_RATING = 1000.0
_K_FACTOR = 40
_RECENT_GAMES = 10
_HEX = "[0-9a-f]"
_OWN_FILES = (f"{_HEX * 12}.json", f"games/{_HEX * 24}.json", f"imports/{_HEX * 16}.pgn")

Result = Literal["win", "draw", "loss"]


def checked_name(name: str) -> str:
    name = " ".join(one_line(name).split())
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name


class Identity(BaseModel, extra="forbid"):
    name: Annotated[str, AfterValidator(checked_name)]
    avatar: str = Field(default=AVATARS[0], pattern=f"^({'|'.join(AVATARS)})$")


class PlayedGame(BaseModel, extra="forbid", allow_inf_nan=False, frozen=True):
    finished: datetime
    side: Literal["goat", "tiger"]
    opponent: str
    result: Result
    rated_against: str | None
    """The rung of a rated game, by its `stored` name."""
    accuracy: float | None = Field(ge=0, le=1)
    judged: int | None = Field(default=None, ge=0)
    """How many moves `accuracy` is a share of. Version 1 did not keep it."""
    judge: Judge
    record: str


class Profile(Identity):
    """The rating and the rank are not stored: they follow from the games."""

    version: Literal[2] = 2
    games: list[PlayedGame] = []

    @property
    def ratings(self) -> list[float]:
        """Elo's, at first and after each rated game."""
        ratings = [_FIRST_RATING]
        for game in self.games:
            if rung := rung_of(game.rated_against):
                surprise = _SCORES[game.result] - score_of(ratings[-1] - rung.rating)
                ratings.append(ratings[-1] + _K_FACTOR * surprise)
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
        return "{0.rank}, the {0.meaning}".format(LADDER[self.climbed - 1]) if self.climbed else "Unranked"

    def games_missing_from(self, other: "Profile") -> list[PlayedGame]:
        return list((Counter(self.games) - Counter(other.games)).elements())

    def report(self) -> dict[str, Any]:
        accuracies = [game.accuracy for game in self.games if game.accuracy is not None]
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
            "by_side": self._tallies("side", ["goat", "tiger"]),
            "by_opponent": self._tallies("opponent", [game.opponent for game in self.games]),
            "judged": [game.judged for game in self.games if game.accuracy is not None],
            "recent": [game.model_dump(mode="json") for game in reversed(self.games[-_RECENT_GAMES:])],
        }

    def _tallies(self, field: str, groups: list[str]) -> dict[str, dict[str, int]]:
        counts = Counter((getattr(game, field), str(game.result)) for game in self.games)
        return {group: {result: counts[group, result] for result in _SCORES} for group in groups}


class ProfileStore:
    """A folder of profiles, which several programs may share. A profile's id is its file's name."""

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
        profiles, problems, files = {}, [], self.files()
        for key, path in files.items():
            try:
                profiles[key] = _parse(read_text(path), path)
            except InputError as error:
                problems.append(str(error))
        # Of namesakes, the original has the most games, or else one of our own ids.
        originals: dict[str, Profile] = {}
        for key in sorted(profiles, key=lambda key: (-len(profiles[key].games), not fnmatch(key, _HEX * 12))):
            profile = profiles[key]
            original = originals.setdefault(profile.name.casefold(), profile)
            if original is not profile and not profile.games_missing_from(original):
                del profiles[key]
                problems.append(f"{files[key]} is a copy of {profile.name}'s profile. Delete it.")
        return dict(sorted(profiles.items(), key=lambda item: item[1].name.casefold())), problems

    def load(self, key: str) -> Profile:
        path = self._file(key)
        return _parse(read_text(path), path)

    def key_of(self, name: str) -> str | None:
        wanted = checked_name(name).casefold()
        return next((key for key, each in self.everyone()[0].items() if each.name.casefold() == wanted), None)

    def identify(self, identity: Identity, key: str | None = None) -> str:
        """Give the profile `key` a name and an avatar, or without one make a new profile. Returns its id."""
        with self.lock():
            if self.key_of(identity.name) not in (None, key):
                raise InputError(f"There is already a profile named {identity.name}. Choose another name.")
            return self._save(Profile(**dict(identity), games=self.load(key).games if key else []), key)

    def restore(self, text: str) -> tuple[str, int]:
        """Take in an export. Returns the id of its profile, and how many of its games were new.

        It joins the profile that shares a game with it, or has its name while one of the two has no games.
        """
        export = _parse(text.removeprefix("\ufeff"), "That file")
        with self.lock():
            profiles = self.everyone()[0]
            related = (key for key, each in profiles.items() if set(each.games) & set(export.games))
            key = next(related, None) or self.key_of(export.name)
            if key is None:
                return self._save(export), len(export.games)
            profile = profiles[key]
            new = export.games_missing_from(profile)
            if profile.games and export.games and new == export.games:
                raise InputError(f"Another profile, with other games, is named {profile.name}. Rename it.")
            if new:
                profile.games = sorted(profile.games + new, key=lambda game: game.finished.timestamp())
                self._save(profile, key)
        return key, len(new)

    def add_game(self, key: str, game: PlayedGame) -> tuple[Profile, Profile]:
        """Returns the profile as it was, and as it is now."""
        with self.lock():
            before = self.load(key)
            after = before.model_copy(update={"games": [*before.games, game]})
            self._save(after, key)
        return before, after

    def delete(self, key: str) -> None:
        with self.lock():
            self._file(key).unlink()

    def _save(self, profile: Profile, key: str | None = None) -> str:
        path = self._file(key) if key else self.folder / f"{secrets.token_hex(6)}.json"
        self.write(path, profile.model_dump_json(indent=1) + "\n")
        return key or path.stem

    def files(self) -> dict[str, Path]:
        """By id. Ids travel in URLs, and the name of a file copied in by hand may not be fit for one."""
        return {re.sub(r"\W", "-", path.stem): path for path in sorted(self.folder.glob("*.json"))}

    def _file(self, key: str) -> Path:
        if (path := self.files().get(key)) is None:
            raise MissingError("That profile no longer exists. Choose another under Profile.")
        return path

    def lock(self, name: str = "profiles", wait_seconds: float = 60) -> AbstractContextManager[None]:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        refusal = f"Another program is using {self.folder}. Stop it, or give other --profiles."
        return locked(self.folder / f"{name}.lock", refusal, wait_seconds)


def _parse(text: str, source: object) -> Profile:
    try:
        data = json.loads(text)
        return Profile.model_validate(FORMAT.upgrade(data, data["version"], source))
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError, RecursionError):
        raise InputError(f"{source} is not a profile, or is damaged. Repair it or move it away.") from None
