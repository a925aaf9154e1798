"""Boards, rules, games and environments. Nothing here imports torch."""

import gymnasium

from ..support.errors import IllegalMoveError, InputError, NotationError
from .batches import successors
from .board import Board, Move
from .game import Game, Outcome, Side, Termination
from .kernels import Position
from .notation import format_position, parse_position
from .observation import observe
from .perft import perft
from .render import render_image, render_text
from .rules import Rules
from .rules_spec import load_rules

__all__ = [
    "Board",
    "Game",
    "IllegalMoveError",
    "InputError",
    "Move",
    "NotationError",
    "Outcome",
    "Position",
    "Rules",
    "Side",
    "Termination",
    "format_position",
    "load_rules",
    "observe",
    "parse_position",
    "perft",
    "render_image",
    "render_text",
    "successors",
]

if "BaghChal-v0" not in gymnasium.registry:
    gymnasium.register(
        "BaghChal-v0",
        entry_point=f"{__name__}.gym_env:BaghChalEnv",
        vector_entry_point=f"{__name__}.vector_env:BaghChalVectorEnv",
    )
