"""Matches, statistics, tournaments, grading and analysis."""

from .match import play_match
from .results import MatchResult
from .sprt import Sprt

__all__ = ["MatchResult", "Sprt", "play_match"]
