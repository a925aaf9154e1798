"""What a run shows of itself. Nothing here reaches the weights."""
