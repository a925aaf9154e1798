"""From replayed samples to new weights."""
