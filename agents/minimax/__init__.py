"""Alpha-beta search with a fixed heuristic."""
