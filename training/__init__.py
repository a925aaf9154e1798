"""Self-play training. torch is imported only when a run starts."""

from .config import TrainConfig
from .config_file import load_config
from .run import train

__all__ = ["TrainConfig", "load_config", "train"]
