"""Errors, files, format versions, locks, options and the machine. Nothing here knows the game."""
