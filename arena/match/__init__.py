"""A match between two agents: its openings, games and result."""

from .playing import play_match

__all__ = ["play_match"]
