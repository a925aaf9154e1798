"""Grading against the exact solution: suites, games and exploits."""
