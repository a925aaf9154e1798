"""What the page may send. Anything else is refused."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, Strict

from ...env.rules import MAX_MOVE_LIMIT
from ..saved_games import SideName

MAX_ANALYSED_PLIES = 8
Word = Annotated[str, Field(max_length=100)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Choice(Request):
    """An agent of the catalog, and its depth or simulations."""

    id: Word
    budget: int | None = None


class NewGame(Request):
    rules: Word
    opponent: Choice | None
    """None is a second person."""
    side: SideName | None = None
    previous_side: SideName | None = None
    profile: Word | None = None


class NewMatch(Request):
    rules: Word
    goat: Choice
    tiger: Choice
    vary_opening: bool = False


class Seat(Request):
    profile: Word | None
    """None is a guest."""


class Attempt(Request):
    move: Word


class Source(Request):
    """A whole game."""

    rules: Word
    position: Word | None = None
    moves: list[Word] = Field([], max_length=MAX_MOVE_LIMIT)
    headers: dict[str, str] = {}
    annotations: dict[Annotated[int, Strict(False)], list[str]] = {}  # JSON's keys are text


class Text(Request):
    text: str


class Import(Text):
    rules: Word
    notation: Word | None = None
    """Detected, if not given."""


class Export(Request):
    source: Source
    format: Word


class Analysis(Request):
    source: Source
    agent: Choice
    plies: list[int] = Field(min_length=1, max_length=MAX_ANALYSED_PLIES)
