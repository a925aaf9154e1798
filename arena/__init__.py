"""Matches, statistics, tournaments, grading and analysis."""
