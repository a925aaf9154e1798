"""From weights to new samples."""
