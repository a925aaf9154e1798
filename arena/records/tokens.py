"""Cutting a record into tokens, whatever its notation. Nothing that could be a move is dropped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .headers import HEADER_NAME
from .torn import TORN

_FLAGS = re.IGNORECASE | re.ASCII | re.VERBOSE
_POINT = r"[A-Z]\d{1,2}"
_END = r"(?![\w/])"
_TOKEN = re.compile(
    rf"""
      (?P<gap>[\s,;"|-]+)
    | (?P<annotation>\{{[^{{}}]*\}} | \$\d+ | [!?]+)
    | (?P<torn>(?=\[){TORN})
    | (?P<header>\[\s*(?P<name>{HEADER_NAME})\s*
        (?:"(?P<value>(?:[^"\\]|\\[\s\S])*+)"|“(?P<curly>[^”]*)”)\s*\])
    | (?P<position>
        (?P<board>
            [TGX1-9/]++\s+[GT]\s+(?:(?:[@G]?\d+\s+)?C\d+ | [@G]?\d+[ \t]+\d++(?![.)-]))
          | [BG1-9/]++\s+[GB]\s+\d+(?!\.)){_END}
        (?:\s+(?:[-M](?!\S) | (?P<last>M(?:{_POINT}){{1,2}}(?:\({_POINT}\))?){_END}))?
        (?:\s+(?:-(?!\S) | (?P<marker>\#(?:[GT]\d{{1,5}}{_END} | (?=[ \t]*(?:\n|\Z))))))?)
    | (?P<result>(?P<final>\#\s*)?(?P<score>1-0|0-1|1/2-1/2|½-½|\*){_END})
    | (?P<number>(?P<count>\d{{1,5}})[ ]?(?P<dots>\.(?:[ ]?\.)*|…|\)))
    | (?P<move>(?P<word>
        {_POINT}(?:-|[ ][X×][ ]){_POINT}(?![\w-]) | [^\s,;"|{{()$\#!?-]+(?:\({_POINT}\))?))
    | (?P<unknown>\S{{1,80}})
    """,
    _FLAGS,
)
_REMARK = re.compile(r"[ \t]*(?:;|%|//|\#(?!\s*(?:1-0|0-1|1/2|½)|[GT]\d))", _FLAGS)
# A line is a title if it has prose and no part of a game; so a damaged move is refused, not skipped.
_PART_OF_A_GAME = re.compile(
    r"""
      (?<![A-Z\d])(?:(?:M|XX)?[A-F][1-5] | (?:M|XX)?(?:[A-Z]\d{1,2}){2,} | [GB]X?[1-5]{2,4})(?![A-Z\d])
    | XX[A-E]\d | [A-F][1-5]X[A-F][1-5] | (?<![A-Z\d])M[0-4]{4}(?!\d)
    | [TGX]{3}/ | /[TGX]{3} | [TGX]{5} | @\d+\s+C\d | (?:/[BGT1-5]{1,5}){4}  # a position, even a damaged one
    | "\s*\] | ^\s*(?:\{ | \[\s*\w+\s*(?:["“]|$))  # a header or a comment
    """,
    _FLAGS,
)
_PROSE = re.compile(r"(?<!\w)[^\W\d_]{3,}|[^\W\d\x00-\u024f]|^\s*[=_~+*]{3,}\s*$")
_COMMENT = re.compile(r"\{[^{}]*\}?")
# In PGN a semicolon begins a comment, and in a spreadsheet it parts the moves.
_TO_LINE_END = re.compile(r";[ \t]*+[^\W\d_]++(?![\w/]).*")
_IN_A_VARIATION = re.compile(rf"[()]|\{{[^{{}}]*\}}|{_TO_LINE_END.pattern}|\n\[")
_BROKEN_MOVE = re.compile(r"(?<=-)([A-EX1-5]{1,3})\n+([A-EX1-5]{1,3})(?![^\s-])", _FLAGS)
_LOOKALIKES = str.maketrans(
    {"\ufeff": None, "\u200b": None, "\x1a": None, "\r": "\n", "\xa0": " ", "\u202f": " ", "\u2028": "\n"}
)
_USERS_TEXT = rf"^\[.*|\{{[^{{}}]*\}}|{_TO_LINE_END.pattern}"
_DASH = re.compile(rf"({_USERS_TEXT})|(?<=\d)[‐‑–—−](?=\w)", re.MULTILINE)


class Token(NamedTuple):
    kind: str
    """A top-level group of the token pattern, or "title"."""
    match: re.Match[str]
    line: int
    breaks: int
    """The most line ends in a row since the last token, annotations aside. A dash joins lines, so gives 0."""
    annotation: str = ""
    """An annotation as PGN, with a `; comment` in braces."""


def is_title(line: str) -> bool:
    return bool(_PROSE.search(_COMMENT.sub(" ", line)) and not _PART_OF_A_GAME.search(line))


def tokenize(text: str) -> Iterator[Token]:
    text = _mended(text)
    at = 0
    line = 1
    breaks = 2  # the text starts as if after a blank line
    line_start = 0  # -1 once the line is known to be no remark or title
    previous = ""
    numbered = False
    while at < len(text):
        match = _TOKEN.match(text, at)
        assert match and match.lastgroup  # "gap" and "unknown" between them match any character
        kind = match.lastgroup
        if kind == "unknown" and previous == "move" and (end := _end_of_variation(text, at)):
            yield Token("annotation", match, line, breaks, text[at:end])
            line += text.count("\n", at, end)
            line_start = -1
            at = end
            continue
        if line_start >= 0 and (kind != "gap" or "\n" not in match[0]):
            end = text.find("\n", line_start)
            content = text[line_start : len(text) if end < 0 else end]
            remark = _REMARK.match(content)
            after = line_start + len(content)
            line_start = -1
            if remark or is_title(content):
                if not remark:
                    yield Token("title", match, line, breaks)
                    previous = "title"
                elif remark[0].endswith(";"):
                    yield Token("annotation", match, line, breaks, _in_braces(content))
                at = after
                continue
        if numbered and kind == "gap" and (comment := _TO_LINE_END.match(text, _skip_blanks(match))):
            yield Token("annotation", match, line, breaks, _in_braces(comment[0]))
            at = comment.end()
            continue
        ends = match[0].count("\n")
        if kind == "gap":
            if match[0].strip() != "-":
                breaks = max(breaks, ends)
            if ends:
                line_start = at + match[0].rindex("\n") + 1
        elif kind == "annotation":
            yield Token(kind, match, line, breaks, match[0])
        else:
            yield Token(kind, match, line, breaks)
            previous = kind
            numbered |= kind == "number"
            breaks = 0
        at = match.end()
        line += ends


def _in_braces(comment: str) -> str:
    words = comment.strip("; \t").replace("{", "(").replace("}", ")")
    return f"{{{words}}}"


def _skip_blanks(gap: re.Match[str]) -> int:
    return gap.end() - len(gap[0].lstrip(" \t"))


def _end_of_variation(text: str, start: int) -> int:
    """Where the parentheses that open at `start` close, or 0 if they do not within the game."""
    depth = 0
    for mark in _IN_A_VARIATION.finditer(text, start) if text[start] == "(" else ():
        if mark[0] == "\n[":
            break
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return 0


def _mended(text: str) -> str:
    """Without what editors and word processors do to a text."""
    text = text.replace("\r\n", "\n").translate(_LOOKALIKES)
    # libbaghchal has no spaces, so an editor may have wrapped it in the middle of a move.
    text = _BROKEN_MOVE.sub(lambda m: m[1] + m[2] + "-\n" if len(m[1] + m[2]) == 4 else m[0], text)
    return _DASH.sub(lambda match: match[1] or "-", text)
