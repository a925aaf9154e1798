"""The exact solution of the standard rules. `baghzero solve` builds the table that is opened here."""

from .table import Solution, Table, find_table, open_table

__all__ = ["Solution", "Table", "find_table", "open_table"]
