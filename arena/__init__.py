"""Matches, statistics, tournaments, grading and analysis."""

from .match import play_match
from .results import MatchResult
from .sprt import Sprt
from .standings import Standings
from .tournament import play_tournament

__all__ = ["MatchResult", "Sprt", "Standings", "play_match", "play_tournament"]
