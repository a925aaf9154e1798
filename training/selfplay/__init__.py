"""The steps of the loop that make samples: starts, play, targets and replay. None imports torch."""
