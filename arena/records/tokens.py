"""Cutting a record into tokens, whatever its notation. Nothing that could be a move is dropped."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .headers import HEADER_NAME, OPENING

BLANK_LINE = 2  # line ends in a row
_FLAGS = re.IGNORECASE | re.ASCII | re.VERBOSE
_POINT = r"[A-Z]\d{1,2}"
_END = r"(?![\w/])"
# A crash or a full disk may cut a record of ours off at any byte, and more may have been appended since.
_START = rf'{re.escape(OPENING)}\d+"\]'
_PART_OF_OPENING = "|".join(re.escape(OPENING[:length]) for length in range(len(OPENING), 0, -1))
_TORN_START = rf'(?!{_START})(?:{re.escape(OPENING)}\d+"?|{_PART_OF_OPENING})'
_HEADER = rf'(?!{_START})\[{HEADER_NAME}[ ]"(?:[^"\\\n]|\\.)*+"\]'
_TORN_HEADER = rf"(?!{_START})\[(?:(?!{_START}).)*+"
_MOVES_WITHOUT_SCORE = r"(?:(?!1-0|0-1|1/2-1/2|½|\*)[^\[])*+"
_TOKEN = re.compile(
    rf"""
      (?P<annotation>\{{[^{{}}]*\}} | \$\d+ | [!?]+)
    | (?P<torn>(?=\[)
        (?:{_START} (?:\s*+{_HEADER})*+ \s*+ (?:{_TORN_HEADER} | {_MOVES_WITHOUT_SCORE}) | {_TORN_START})
        (?:\s*+{_TORN_START})*+ (?=\s*+(?:{_START}|\Z)))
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
    | (?P<move>{_POINT}(?:-|[ ][X×][ ]){_POINT}(?![\w-]) | [^\s,;"|{{()$\#!?-]+(?:\({_POINT}\))?)
    | (?P<unknown>\S{{1,80}})
    | (?P<end>\Z)
    """,
    _FLAGS,
)
_GAP = re.compile(r'[\s,;"|-]*', _FLAGS)
_REMARK = re.compile(r"[ \t]*(?:(?P<comment>;)|%|//|\#(?!\s*(?:1-0|0-1|1/2|½)|[GT]\d))", _FLAGS)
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
# In PGN a semicolon begins a comment, and in a spreadsheet it parts the moves.
_TO_LINE_END = r";[ \t]*+[^\W\d_]++(?![\w/]).*"
_LINE_COMMENT = re.compile(rf"[ \t]*+{_TO_LINE_END}")
_IN_A_VARIATION = re.compile(rf"[()]|\{{[^{{}}]*\}}|{_TO_LINE_END}|\n\[")
_BROKEN_MOVE = re.compile(r"(?<=-)([A-EX1-5]{1,3})\n+([A-EX1-5]{1,3})(?![^\s-])", _FLAGS)
_LOOKALIKES = str.maketrans("\r\u2028\xa0\u202f", "\n\n  ", "\ufeff\u200b\x1a")
_DASH = re.compile(rf"(^\[.*|\{{[^{{}}]*\}}|{_TO_LINE_END})|(?<=\d)[‐‑–—−](?=\w)", re.MULTILINE)


class Token(NamedTuple):
    kind: str
    """A top-level group of the token pattern, or "title"."""
    text: str
    """As it is written, but with a `; comment` in braces."""
    match: re.Match[str]
    breaks: int
    """The most line ends in a row since the last token, annotations aside. A dash joins lines, so gives 0."""

    @property
    def line(self) -> int:
        return self.match.string.count("\n", 0, self.match.start()) + 1


def is_title(line: str) -> bool:
    return bool(_PROSE.search(re.sub(r"\{[^{}]*\}?", " ", line)) and not _PART_OF_A_GAME.search(line))


def tokenize(text: str) -> Iterator[Token]:
    text = _mended(text)
    at, breaks, previous, numbered = 0, BLANK_LINE, "", False
    while (gap := _GAP.match(text, at)) and (match := _TOKEN.match(text, gap.end())) and at < len(text):
        kind, end = str(match.lastgroup), match.end()
        if numbered and (comment := _LINE_COMMENT.match(text, at)):
            yield Token("annotation", _in_braces(comment[0]), match, breaks)
            at = comment.end()
            continue
        if gap[0].strip() != "-":
            breaks = max(breaks, gap[0].count("\n"))
        line_start = at + gap[0].rfind("\n") + 1 if "\n" in gap[0] else at
        line = rest_of_line(text, line_start) if line_start > at or at == 0 else ""
        if previous == "move" and (closed := _end_of_variation(text, gap.end())):
            yield Token("annotation", text[gap.end() : closed], match, breaks)
            end = closed
        elif kind != "end" and (remark := _REMARK.match(line)):
            if remark["comment"]:
                yield Token("annotation", _in_braces(line), match, breaks)
            end = line_start + len(line)
        elif line and is_title(line):
            yield Token("title", line, match, breaks)
            previous, end = "title", line_start + len(line)
        elif kind != "end":
            yield Token(kind, match[0], match, breaks)
            if kind != "annotation":
                previous, breaks, numbered = kind, 0, numbered or kind == "number"
        at = end


def rest_of_line(text: str, start: int) -> str:
    end = text.find("\n", start)
    return text[start:] if end < 0 else text[start:end]


def _in_braces(comment: str) -> str:
    return "{" + comment.strip("; \t").replace("{", "(").replace("}", ")") + "}"


def _end_of_variation(text: str, start: int) -> int:
    """Where the parentheses that open at `start` close, or 0 if they do not within the game."""
    depth = 0
    for mark in _IN_A_VARIATION.finditer(text, start) if text.startswith("(", start) else ():
        if mark[0] == "\n[":
            break
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return 0


def _mended(text: str) -> str:
    """Without what editors and word processors do to a text. Headers and comments keep their dashes."""
    text = text.replace("\r\n", "\n").translate(_LOOKALIKES)
    # libbaghchal has no spaces, so an editor may have wrapped it in the middle of a move.
    text = _BROKEN_MOVE.sub(lambda m: m[1] + m[2] + "-\n" if len(m[1] + m[2]) == 4 else m[0], text)
    return _DASH.sub(lambda match: match[1] or "-", text)
