"""Matches, statistics, tournaments, grading and analysis."""

from .grading.grades import grade
from .grading.result import Grade
from .match.playing import play_match
from .match.result import MatchResult
from .stats.sprt import Sprt
from .tournaments.standings import Standings
from .tournaments.tournament import play_tournament

__all__ = ["Grade", "MatchResult", "Sprt", "Standings", "grade", "play_match", "play_tournament"]
