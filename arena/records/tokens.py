"""Cutting a record into tokens, whatever its notation. Nothing that could be a move is dropped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .headers import HEADER_NAME

_FLAGS = re.IGNORECASE | re.ASCII | re.VERBOSE
_POINT = r"[A-Z]\d{1,2}"
_END = r"(?![\w/])"
_TOKEN = re.compile(
    rf"""
      (?P<gap>[\s,;"|-]+ | \{{[^{{}}]*\}})
    | (?P<header>\[\s*(?P<name>{HEADER_NAME})\s*
        (?:"(?P<value>(?:[^"\\]|\\[\s\S])*+)"|“(?P<curly>[^”]*)”)\s*\])
    | (?P<position>
        (?P<board>[TGX/]++\s+[GT]\s+(?:@\d+\s+)?C\d+ | [BG1-9/]++\s+[GB]\s+\d+(?!\.)){_END}
        (?:\s+(?:-(?!\S) | (?P<last>M(?:{_POINT}){{1,2}}(?:\({_POINT}\))?){_END}))?
        (?:\s+(?:-(?!\S) | (?P<marker>\#(?:[GT]\d{{1,5}}{_END} | (?=[ \t]*(?:\n|\Z))))))?)
    | (?P<result>(?P<final>\#\s*)?(?P<score>1-0|0-1|1/2-1/2|½-½|\*){_END})
    | (?P<number>(?P<count>\d{{1,5}})[ ]?(?P<dots>\.(?:[ ]?\.)*|…|\)))
    | (?P<move>(?P<word>{_POINT}-{_POINT}(?![\w-]) | [^\s,;"|{{\#!?-]+)[!?]*)
    | (?P<unknown>\S+)
    """,
    _FLAGS,
)
_REMARK = re.compile(r"[ \t]*(?:;|%|//|\#(?!\s*(?:1-0|0-1|1/2|½)|[GT]\d))", _FLAGS)
# A line is a title if it has prose and no part of a game; so a damaged move is refused, not skipped.
_PART_OF_A_GAME = re.compile(
    r"""
      (?<![A-Z\d])(?:(?:M|XX)?[A-F][1-5] | (?:M|XX)?(?:[A-Z]\d{1,2}){2,} | [GB]X?[1-5]{2,4})(?![A-Z\d])
    | XX[A-E]\d
    | [TGX]{3}/ | /[TGX]{3} | [TGX]{5} | @\d+\s+C\d | (?:/[BG1-5]{1,5}){4}  # a position, even a damaged one
    | "\s*\] | ^\s*(?:\{ | \[\s*\w+\s*(?:["“]|$))  # a header or a comment
    """,
    _FLAGS,
)
_PROSE = re.compile(r"(?<!\w)[^\W\d_]{3,}|[^\W\d\x00-\u024f]|^\s*[=_~+*]{3,}\s*$")
_BROKEN_MOVE = re.compile(r"(?<=-)([A-EX1-5]{1,3})\n+([A-EX1-5]{1,3})(?![^\s-])", _FLAGS)
_LOOKALIKES = str.maketrans(
    {"\ufeff": None, "\u200b": None, "\x1a": None, "\r": "\n", "\xa0": " ", "\u202f": " ", "\u2028": "\n"}
)
_DASHES = re.compile(r"(?<=\d)[‐‑–—−](?=\w)")


class Token(NamedTuple):
    kind: str
    """A top-level group of the token pattern, or "title"."""
    match: re.Match[str]
    line: int
    breaks: int
    """Line ends since the previous token: 2 or more is a blank line. A dash joins lines, so counts as 0."""


def tokenize(text: str) -> Iterator[Token]:
    text = text.replace("\r\n", "\n").translate(_LOOKALIKES)
    # libbaghchal has no spaces, so an editor may have wrapped it in the middle of a move.
    text = _BROKEN_MOVE.sub(lambda m: m[1] + m[2] + "-\n" if len(m[1] + m[2]) == 4 else m[0], text)
    text = _mend_dashes(text)
    at, line = 0, 1
    breaks = 2  # the text starts as if after a blank line
    line_start = 0  # -1 once the line is known to be no remark or title
    while at < len(text):
        match = _TOKEN.match(text, at)
        assert match and match.lastgroup  # "gap" and "unknown" between them match any character
        kind = match.lastgroup
        if line_start >= 0 and (kind != "gap" or "\n" not in match[0]):
            end = text.find("\n", line_start)
            content = text[line_start : len(text) if end < 0 else end]
            remark = _REMARK.match(content)
            after = line_start + len(content)
            line_start = -1
            if remark or (_PROSE.search(content) and not _PART_OF_A_GAME.search(content)):
                if not remark:
                    yield Token("title", match, line, breaks)
                at = after
                breaks -= 1
                continue
        ends = match[0].count("\n")
        if kind == "gap":
            breaks += 0 if match[0].strip() == "-" else ends
            if ends and match[0][0] != "{":
                line_start = at + match[0].rindex("\n") + 1
        else:
            yield Token(kind, match, line, breaks)
            breaks = 0
        at, line = match.end(), line + ends


def _mend_dashes(text: str) -> str:
    """Undo a word processor's dashes, except in headers, whose text is the user's own."""
    return "\n".join(line if line[:1] == "[" else _DASHES.sub("-", line) for line in text.split("\n"))
