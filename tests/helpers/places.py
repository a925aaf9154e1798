"""Folders that tests read."""

from pathlib import Path

HELPERS = Path(__file__).parent
DATA = HELPERS.with_name("data")
ROOT = HELPERS.parents[1]
