"""The `patterns` architecture: a table of local patterns under a few tiny layers."""
