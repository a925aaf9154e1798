"""Network-guided tree search over many games at once."""
