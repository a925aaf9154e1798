"""`BaghChal-v0` as a native Gymnasium vector environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..support.errors import IllegalMoveError, InputError
from .episodes import ILLEGAL_ACTION, RESTART, STAY, Episodes, Observation, final_info
from .game import Game, Side
from .gym_env import REWARDS
from .kernels import MOVE_LIMIT, ONGOING, TURN
from .render import check_render_mode, render_in_mode
from .rules import STANDARD, Rules
from .rules_spec import load_rules

MAX_PLIES = 1 << 29  # of history, over all games: 10 bytes each
MAX_ENVS = 1 << 20

_ENDINGS = range(ILLEGAL_ACTION + 1)
_REWARDS = np.array([REWARDS.get(ending, 0.0) for ending in _ENDINGS])
_FINAL_INFO = {  # by ending and side to move
    key: np.array(
        [[final_info(ending, turn)[key] if ending else None for turn in Side] for ending in _ENDINGS]
    )
    for key in ("winner", "termination")
}


class BaghChalVectorEnv(VectorEnv):
    """`num_envs` games, stepped in one compiled call. It gives what a `SyncVectorEnv` of `BaghChalEnv` does.

    `autoreset_mode` is any of Gymnasium's three. By default a finished game restarts at the next step,
    which ignores its action. `max_episode_steps` truncates as `TimeLimit` does.

    >>> envs = gymnasium.make_vec("baghzero.env:BaghChal-v0", num_envs=1024)
    >>> envs.reset()[1]["action_mask"].shape
    (1024, 217)
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        rules: Rules | str = STANDARD,
        observation: str = "flat",
        dict_observation: bool | str = False,
        illegal: str = "lose",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        self.rules = load_rules(rules)
        most = min(MAX_ENVS, MAX_PLIES // self.rules.move_limit)
        if not _is_count(num_envs) or num_envs > most:
            raise InputError(f"num_envs must be a whole number from 1 to {most}, not {num_envs!r}.")
        if max_episode_steps is not None and not _is_count(max_episode_steps):
            raise InputError(f"max_episode_steps must be a whole number from 1, not {max_episode_steps!r}.")
        self.num_envs = int(num_envs)
        self.max_episode_steps = max_episode_steps
        self.render_mode = check_render_mode(render_mode)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode, "render_fps": 2}
        self._episodes = Episodes(self.num_envs, self.rules, observation, dict_observation, illegal)
        self.single_observation_space = self._episodes.observation_space()
        self.single_action_space = spaces.Discrete(self._episodes.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._episodes.step_all(np.full(self.num_envs, RESTART))

    @property
    def games(self) -> list[Game]:
        """A copy of each game so far, as agents take them."""
        return [self._episodes.game(index) for index in range(self.num_envs)]

    def action_masks(self) -> np.ndarray:
        return self._episodes.step_all(np.full(self.num_envs, STAY))[1].view(bool)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise InputError(f"reset_mask must be an array of {self.num_envs} booleans.")
        self._episodes.records["start"][chosen] = self._episodes.start_position(options)
        super().reset(seed=seed[0] if isinstance(seed, list) else seed)  # the game itself has no chance in it
        observations, masks = self._episodes.step_all(np.where(chosen, RESTART, STAY))
        return self._episodes.shown(observations, masks), self._infos(masks, chosen)

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        episodes = self._episodes
        endings = episodes.records["ending"]
        actions = self._checked(actions, finished=(endings != ONGOING) | self._out_of_steps())
        observations, masks = episodes.step_all(actions)
        rewards = _REWARDS[endings]
        terminated = (endings != ONGOING) & (endings != MOVE_LIMIT)
        truncated = (endings == MOVE_LIMIT) | self._out_of_steps()
        finished = terminated | truncated
        everyone = np.ones(self.num_envs, bool)
        if self.autoreset_mode == AutoresetMode.SAME_STEP and finished.any():
            last_observations = np.full(self.num_envs, None, object)
            for index in np.flatnonzero(finished):
                last_observations[index] = episodes.shown(observations[index].copy(), masks[index])
            final = {"final_obs": last_observations, "final_info": self._infos(masks, finished, actions)}
            episodes.records["start"][finished] = self.rules.start
            observations, masks = episodes.step_all(np.where(finished, RESTART, STAY))
            infos = self._infos(masks, everyone) | _present(final, finished)
        else:
            infos = self._infos(masks, everyone, actions)
        return episodes.shown(observations, masks), rewards, terminated, truncated, infos

    def render(self) -> Any:
        return tuple(render_in_mode(game, self.render_mode) for game in self.games)

    def _out_of_steps(self) -> np.ndarray | bool:
        if self.max_episode_steps is None:
            return False
        records = self._episodes.records
        steps = records["ply"] + (records["ending"] == ILLEGAL_ACTION)  # which is a step, but no ply
        return steps >= self.max_episode_steps

    def _checked(self, actions: Any, finished: np.ndarray) -> np.ndarray:
        """The actions for the kernel, with finished games set to restart. A refusal changes no game."""
        episodes = self._episodes
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise InputError(f"Give {self.num_envs} integer actions, not {actions.dtype} {actions.shape}.")
        if self.autoreset_mode == AutoresetMode.DISABLED and finished.any():
            raise gymnasium.error.ResetNeeded("A game is over. Call reset(options={'reset_mask': ...}).")
        actions = actions.astype(np.int64)
        allowed = (actions >= 0) & (actions < episodes.action_count)
        if episodes.illegal_raises:
            allowed &= self.action_masks()[np.arange(self.num_envs), actions * allowed]
        if not (allowed := allowed | finished).all():
            index = int(allowed.argmin())
            raise IllegalMoveError(f"Game {index}: {episodes.refusal(index, actions[index])}")
        episodes.records["start"][finished] = self.rules.start
        actions[finished] = RESTART
        return actions

    def _infos(self, masks: np.ndarray, shown: np.ndarray, actions: Any = None) -> dict[str, Any]:
        endings, turns = self._episodes.records["ending"], self._episodes.records["position"][:, TURN]
        illegal, finished = shown & (endings == ILLEGAL_ACTION), shown & (endings != ONGOING)
        masks[np.flatnonzero(~shown)] = 0
        infos = _present({"action_mask": masks, "turn": turns * shown, "illegal_action": illegal}, shown)
        if (ended := np.flatnonzero(finished)).size:
            final = {key: np.empty(self.num_envs, object) for key in _FINAL_INFO}  # filled with None
            for key, table in _FINAL_INFO.items():
                final[key][ended] = table[endings[ended], turns[ended]]
            infos |= _present(final, finished)
        if illegal.any():
            refusals = np.full(self.num_envs, None, object)
            for index in np.flatnonzero(illegal).tolist():
                refusals[index] = self._episodes.refusal(index, actions[index])
            infos |= _present({"refusal": refusals}, illegal)
        return infos


def _is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 1)


def _present(infos: dict[str, Any], games: np.ndarray) -> dict[str, Any]:
    """Gymnasium pairs each key with a `_key` that marks the games which have it."""
    return infos | {f"_{key}": games.copy() for key in infos}
