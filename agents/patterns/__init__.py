"""The `patterns` architecture: sums of embeddings of local patterns, under a few small layers."""
