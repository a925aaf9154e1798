"""Self-play training. torch is imported only when a run starts."""

from .callbacks import Iteration
from .config import TrainConfig
from .config_file import load_config
from .run import train

__all__ = ["Iteration", "TrainConfig", "load_config", "train"]
