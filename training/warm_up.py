"""Making this process ready to train, before the run's clock starts."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ..agents.spec import load_agent, parse_spec
from ..env.game import Game
from ..env.rules import Rules
from ..execution.executor import Executor
from ..support.machine import core_count
from .config import TrainConfig
from .config_file import load_config
from .trainer import Trainer

_TINY = {
    "selfplay": {"games": 1, "threads": 1, "device": "cpu", "shards": 1, "lag": 0, "max_plies": 1},
    "learner": {"batch_size": 2, "buffer": 1, "data": None},
}


def compile_kernels(config: TrainConfig, rules: Rules) -> None:
    """One tiny iteration compiles them once for all the workers."""
    Trainer(load_config(config, _TINY), rules).step(Executor(), 0)
    if config.evaluation.games and parse_spec(config.evaluation.opponent).kind == "minimax":
        load_agent("minimax:depth=1").decide([Game(rules=rules)])


def learner_threads() -> int:
    """The workers need most of the cores. The number changes the order of sums; OMP_NUM_THREADS caps it."""
    return max(1, min(core_count() // 3, torch.get_num_threads()))


@contextmanager
def torch_settings() -> Iterator[None]:
    """The learner's threads, and no denormal numbers, on which arithmetic is very slow."""
    # Once glibc has freed a block this large, it stops handing each step's tensors back to the system.
    np.empty(30 << 20, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(learner_threads())
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
