"""The game as a PettingZoo AEC environment, after the conventions of its classic games."""

from typing import Any

import numpy as np
from gymnasium import spaces

from .game import Game, Side
from .gym_env import BaghChalEnv

try:
    from pettingzoo import AECEnv
    from pettingzoo.utils import wrappers
except ImportError as error:
    raise ImportError("This needs PettingZoo: pip install 'baghzero[pettingzoo]'") from error

__all__ = ["env", "raw_env"]


def env(**options: Any) -> AECEnv:
    """`raw_env` in the classic games' wrappers: an illegal action ends the game with -1 for its agent."""
    game = wrappers.TerminateIllegalWrapper(raw_env(**options), illegal_reward=-1)
    return wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(game))


class raw_env(AECEnv):
    """The agents are "goat_0" and "tiger_0". The winner gets 1 and the loser -1.

    An observation is {"observation", "action_mask"}, and the mask of the waiting agent is all zeros.
    `options` are `rules`, `observation` and `render_mode`, as `BaghChalEnv` describes them.
    """

    metadata = {**BaghChalEnv.metadata, "name": "baghchal_v0", "is_parallelizable": False}

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._env = BaghChalEnv(illegal="raise", dict_observation=False, **options)
        self.render_mode = self._env.render_mode
        self.possible_agents = [f"{side}_0" for side in Side]
        shape = self._env.observation_space.shape
        actions = len(self._env.rules.board.moves)
        self.action_spaces = {agent: spaces.Discrete(actions) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, shape, np.float32),
                action_mask=spaces.Box(0, 1, (actions,), np.int8),
            )
            for agent in self.possible_agents
        }

    @property
    def game(self) -> Game:
        return self._env.game

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        mask = self._env.action_masks() & (agent == self._mover)
        return {"observation": np.array(self._observation), "action_mask": mask.astype(np.int8)}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        # PettingZoo requires that unknown options be ignored.
        position = options.get("position") if options else None
        self._observation, info = self._env.reset(seed=seed, options={"position": position})
        self.agents = list(self.possible_agents)
        self.agent_selection = self._mover = self.agents[info["turn"]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}

    def step(self, action: Any) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        self._observation, reward, terminated, truncated, info = self._env.step(action)
        self.agent_selection = self._mover = self.possible_agents[info["turn"]]
        if terminated or truncated:
            self.rewards = {mover: reward, self._mover: 0.0 - reward}
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
            self.infos = {
                agent: {key: info[key] for key in ("winner", "termination")} for agent in self.agents
            }
            self._accumulate_rewards()

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()
