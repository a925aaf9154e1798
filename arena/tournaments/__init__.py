"""Tournaments: their entrants, results database and standings."""
