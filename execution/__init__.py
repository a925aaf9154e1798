"""Running units of work in this process, in worker processes or on Dask. Nothing here knows the game."""
