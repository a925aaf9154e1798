"""Choosing between the ways in which a text can be read: where its games end, and how rows are counted."""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...env.rules import Rules
from ...support.errors import InputError, NotationError
from .reader import Layout, Reader
from .record import Entry
from .tokens import tokenize

_LAYOUTS: dict[str | None, list[Layout]] = {
    "moves": [Layout.LINES],
    "pgn": [Layout.PARAGRAPHS, Layout.RUNNING],
}


class _Reading(NamedTuple):
    """A legal reading. Its games are not kept, as a large file's would not fit in memory."""

    layout: Layout
    games: int
    digest: bytes


def read_entries(text: str, source: str | None, rules: Rules) -> Iterator[Entry]:
    """The games of the one legal reading of `text`, each as soon as it is certain."""
    spellings = _spellings(text, source)
    layouts = _LAYOUTS.get(source, list(Layout))
    given = 0
    if len(spellings) == 1:  # until a line end might close a game, all readings agree
        reader = Reader(rules, spellings[0], layouts[0])
        try:
            for entry in reader.read(text):
                if reader.relied_on_layout and len(layouts) > 1:
                    break
                yield entry
                given += 1
            else:
                return
        except InputError:
            if not reader.relied_on_layout:
                raise
    spelling, layout = _choose(text, rules, spellings, layouts, trust_first=source is not None)
    yield from islice(Reader(rules, spelling, layout).read(text), given, None)


def read_as_one_game(text: str, source: str | None, rules: Rules, headers: dict[str, str]) -> list[Entry]:
    """The games of a text in which no line end closes one. The first is read under `headers`."""
    spelling, *others = _spellings(text, source)
    if others:
        spelling, _ = _choose(text, rules, [spelling, *others], [Layout.RUNNING], headers=headers)
    return list(Reader(rules, spelling, Layout.RUNNING, headers).read(text))


def _choose(
    text: str,
    rules: Rules,
    spellings: list[str | None],
    layouts: list[Layout],
    trust_first: bool = False,
    headers: dict[str, str] | None = None,
) -> tuple[str | None, Layout]:
    """The spelling and the layout that are legal. If none is, the error is from the one that got furthest."""
    legal: dict[str | None, _Reading] = {}
    failures: dict[int, InputError] = {}  # by how far the reading got
    for spelling in spellings:
        for layout in layouts:
            reader = Reader(rules, spelling, layout, headers)
            try:
                reading = _try_reading(reader, text)
            except InputError as error:
                failures.setdefault(reader.progress, error)
            else:
                earlier = legal.setdefault(spelling, reading)
                if earlier.digest != reading.digest:
                    raise NotationError(
                        f"The text can be read as {earlier.games} games or as {reading.games}. "
                        "Give --from moves for a game on each line, or --from pgn for wrapped lines."
                    )
                if trust_first or spelling == "libbaghchal":  # whose dashes say where a game goes on
                    break
            if not reader.relied_on_layout:
                break
    if not legal:
        raise failures[max(failures)]
    if len({reading.digest for reading in legal.values()}) > 1:
        raise NotationError(
            "The moves are legal with rows counted from the top and from the bottom. "
            "Give --from moves (the top) or --from libbaghchal (the bottom)."
        )
    spelling = next(iter(legal))
    return spelling, legal[spelling].layout


def _try_reading(reader: Reader, text: str) -> _Reading:
    digest = hashlib.sha256()
    for entry in reader.read(text):
        if entry.record:
            game = entry.record.game
            digest.update(f"{game.positions[0]}{[move.action for move in game.moves]}".encode())
    return _Reading(reader.layout, reader.closed, digest.digest())


def _spellings(text: str, source: str | None) -> list[str | None]:
    """The spellings of moves to try. None lets each game's first move choose between ours and baghchal's."""
    if source:
        return [source if source in ("baghchal", "libbaghchal") else "ours"]
    steps_are_joined = False
    if re.search(r"XX[A-E][1-5]|[A-E][1-5][A-E][1-5]-", text, re.IGNORECASE):
        for token in tokenize(text):  # headers and comments have no say
            if token.kind == "unknown":  # where every reading stops
                break
            if token.kind == "move":
                if re.fullmatch("XX[A-E][1-5]", token.match["word"].upper()):
                    return ["libbaghchal"]
                steps_are_joined |= token.match.string.startswith("-", token.match.end())
    return [None, "libbaghchal"] if steps_are_joined else [None]
