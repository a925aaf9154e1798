"""Tables as spreadsheets and scripts save them: tabs, commas or semicolons, under a line of headings."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from ...env.notation import quoted
from ...support.errors import NotationError

MAX_TITLE_LINES = 5
_DELIMITERS = "\t,;|"
_CONTENT = re.compile(r'^(?![^\S\n]*+(?:#|```)|(?:[^\S\n]|[,;|":-])*+$).+', re.MULTILINE)
_ANY_LINE = re.compile(r".*\n|.+")


class Line(NamedTuple):
    number: int
    start: int
    text: str


def content_lines(text: str) -> Iterator[Line]:
    """The lines that are neither blank, nor empty rows, nor `#` comments."""
    number, previous = 1, 0
    for match in _CONTENT.finditer(text):
        number += text.count("\n", previous, match.start())
        previous = match.start()
        yield Line(number, previous, match[0])


def split_cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise NotationError(f"{quoted(line)} is no row of a table ({error}).") from error


class Table(NamedTuple):
    text: str
    titles: list[Line]
    """The lines above the headings."""
    delimiter: str
    headings: list[str]
    """In lower case, with `_` between words."""

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells. A cell in quotes may run over several lines."""
        last_read = 0
        for line in islice(content_lines(self.text), len(self.titles) + 1, None):
            if line.number > last_read:
                lines = (match[0] for match in _ANY_LINE.finditer(self.text, line.start))
                reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
                try:
                    cells, last_read = next(reader), line.number + reader.line_num - 1
                except csv.Error:  # a stray quote must not swallow the rows below
                    cells = split_cells(line.text, self.delimiter)
                yield line.number, [cell.strip() for cell in cells]

    def named(self, cells: list[str]) -> dict[str, str]:
        """A row's cells by heading. A column with none of its own goes by its place, as `column_3`."""
        if any(cells[len(self.headings) :]):
            raise NotationError(f"it has {len(cells)} cells, and the header has {len(self.headings)}.")
        columns: dict[str, str] = {}
        for place, (heading, cell) in enumerate(zip_longest(self.headings, cells, fillvalue=""), 1):
            columns[heading if heading and heading not in columns else f"column_{place}"] = cell
        return columns


def find_table(text: str, wanted: Collection[str]) -> Table | None:
    """The table in `text`, if one of its first lines has a `wanted` heading."""
    lines = list(islice(content_lines(text), MAX_TITLE_LINES + 1))
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS if len(line.text) < csv.field_size_limit() else ():
            headings = [re.sub(r"[\s-]+", "_", c.strip().lower()) for c in split_cells(line.text, delimiter)]
            if any(heading in wanted for heading in headings):
                return Table(text, lines[:index], delimiter, headings)
    return None
