"""AlphaZero for Bagh Chal (Tigers and Goats)."""

__version__ = "0.2.0"
