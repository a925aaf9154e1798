"""Players. Importing this package does not import torch, and registers `BaghChalVersus-v0`."""

import gymnasium

from .base import Agent, Decision
from .neural import SearchAgent
from .spec import load_agent
from .torch_modules import load_network, save_network

__all__ = ["Agent", "Decision", "SearchAgent", "load_agent", "load_network", "save_network"]

if "BaghChalVersus-v0" not in gymnasium.registry:
    gymnasium.register(
        "BaghChalVersus-v0",
        entry_point="baghzero.agents.versus:BaghChalVersusEnv",
        vector_entry_point="baghzero.agents.versus:BaghChalVersusVectorEnv",
    )
