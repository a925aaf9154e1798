"""Errors, files, format versions, locks, options, plugins and the machine. Nothing here knows the game."""
