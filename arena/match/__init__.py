"""A match between two agents: its openings, games and result."""

from .playing import play_match as play_match  # programs copied from earlier examples import it from here
