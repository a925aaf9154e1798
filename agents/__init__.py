"""Players. Importing this package does not import torch."""

from .base import Agent, Decision

__all__ = ["Agent", "Decision"]
