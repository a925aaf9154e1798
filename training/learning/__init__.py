"""From replayed samples to new weights. Importing this imports torch."""

from .heads import register_head
from .optimizers import register_optimizer, register_schedule

__all__ = ["register_head", "register_optimizer", "register_schedule"]
