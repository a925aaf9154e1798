"""Exact solutions. `baghzero solve` builds the tables that are opened here."""

from .table import Solution, Table, find_table, open_table

__all__ = ["Solution", "Table", "find_table", "open_table"]
