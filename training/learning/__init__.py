"""The learner: from batches of samples to new weights. Importing this imports torch."""

from .heads import register_head
from .losses import default_loss
from .optimizers import register_optimizer, register_schedule

__all__ = ["default_loss", "register_head", "register_optimizer", "register_schedule"]
