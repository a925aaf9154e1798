"""Records of ours that a crash or a full disk cut off at any byte, with or without more appended since."""

import codecs
import re

from .headers import HEADER_NAME

_OPENING = '[Format "baghzero '
_START = rf'{re.escape(_OPENING)}\d+"\]'
_PART_OF_START = "|".join(re.escape(_OPENING[:length]) for length in range(len(_OPENING), 0, -1))
_TORN_START = rf'(?!{_START})(?:{re.escape(_OPENING)}\d+"?|{_PART_OF_START})'
_HEADER = rf'(?!{_START})\[{HEADER_NAME}[ ]"(?:[^"\\\n]|\\.)*+"\]'
_TORN_HEADER = rf"(?!{_START})\[(?:(?!{_START}).)*+"
_MOVES_WITHOUT_SCORE = r"(?:(?!1-0|0-1|1/2-1/2|½|\*)[^\[])*+"

TORN = rf"""
    (?:{_START} (?:\s*+{_HEADER})*+ \s*+ (?:{_TORN_HEADER} | {_MOVES_WITHOUT_SCORE}) | {_TORN_START})
    (?:\s*+{_TORN_START})*+ (?=\s*+(?:{_START}|\Z))
"""
"""A verbose pattern for one such record."""

_DEBRIS = re.compile(rb"\0++|[\xc2-\xf4][\x80-\xbf]{0,2}(?=\0|\[Format |\Z)")


def without_debris(data: bytes) -> bytes:
    """A tear may leave half a character, or zero bytes, which would spoil the decoding of the whole file."""
    if not data.removeprefix(codecs.BOM_UTF8).startswith(_OPENING.encode()):
        return data
    # Zeros may stand for a whole game, so they become the torn start of one, which is reported.
    return _DEBRIS.sub(lambda m: m[0].decode(errors="ignore").encode() if m[0][0] else b"[", data)
