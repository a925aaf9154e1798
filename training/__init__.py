"""Self-play training: `loop` is the algorithm. torch is imported only when a run starts."""

from ..agents.search.nodes import Nodes
from .callbacks import Iteration
from .config import TrainConfig
from .config_file import load_config
from .context import Context
from .experiments.compare import compare
from .experiments.sweep import sweep
from .run import train
from .selfplay.replay import Replay
from .selfplay.samples import Batch, Samples
from .selfplay.starts import default_starts
from .selfplay.targets import default_targets, make_samples, value_targets
from .selfplay.trajectories import Trajectories

__all__ = [
    "Batch",
    "Context",
    "Iteration",
    "Nodes",
    "Replay",
    "Samples",
    "TrainConfig",
    "Trajectories",
    "compare",
    "default_starts",
    "default_targets",
    "load_config",
    "make_samples",
    "sweep",
    "train",
    "value_targets",
]
