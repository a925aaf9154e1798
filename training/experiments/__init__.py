"""Sweeps, comparisons of runs and the speed benchmark."""
