"""Running units of work: inline, in processes or on Dask. Nothing here knows the game."""
