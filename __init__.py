"""AlphaZero for Bagh Chal (Tigers and Goats)."""

__version__ = "0.1.0"
