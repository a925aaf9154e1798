"""Intervals, ratings and the SPRT: numbers in, numbers out."""
