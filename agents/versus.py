"""`BaghChalVersus-v0`: one side of the game, against an agent."""

from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from ..env.episodes import Observation
from ..env.game import Side
from ..env.gym_env import BaghChalEnv, Step
from ..env.rules import Rules
from ..support.errors import InputError, suggestion
from .base import AgentLike
from .outside.python_host import idle_hosts
from .outside.referee import OutsideAgent
from .spec import load_agent, parse_spec, resolve_rules

SIDES = ("goat", "tiger", "random")
NETWORK_TEMPERATURE = 0.5
"""A network makes no random choices of its own, so at 0 every seed would give the same game."""


class BaghChalVersusEnv(BaghChalEnv):
    """A single-agent task: each step plays the caller's move and then the opponent's answer.

    `side` is "goat", "tiger" or "random" (drawn at each reset; `info["side"]` tells which). `opponent` is
    an AGENT as the command line takes it, whose random choices follow `reset(seed=...)`, or an `Agent`
    object, which is used as it is. A network samples its moves, unless its name sets `temperature=0`.
    `rules` defaults to a checkpoint opponent's own, or else the standard.

    The reward is 1 for a win, -1 for a loss or an illegal action, and 0 otherwise. Spaces, `info` and the
    other arguments are those of `BaghChalEnv`.

    >>> import gymnasium
    >>> env = gymnasium.make("baghzero.agents:BaghChalVersus-v0", side="tiger", opponent="random")
    >>> env.reset(seed=0)[1]["side"], env.unwrapped.game.ply
    ('tiger', 1)
    """

    def __init__(
        self,
        *,
        side: Side | str = "goat",
        opponent: AgentLike = "minimax:depth=2",
        rules: Rules | str | None = None,
        **options: Any,
    ) -> None:
        self._sides = str(side).lower()
        if self._sides not in SIDES:
            raise InputError(f"Unknown side {side!r}. {suggestion(self._sides, SIDES)}")
        super().__init__(rules=resolve_rules([opponent], rules), **options)
        spec = parse_spec(opponent)
        if spec.is_network:
            spec = replace(spec, options={"temperature": NETWORK_TEMPERATURE} | spec.options)
        self._opponent = load_agent(spec, self.rules)
        self._spec = None if self._opponent is opponent else spec
        self._seeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        self._side = SIDES[self.np_random.integers(2)] if self._sides == "random" else self._sides
        if self._spec is not None and (seed is not None or not self._seeded):
            self._release_opponent()
            self._opponent = load_agent(self._spec, self.rules, int(self.np_random.integers(2**32)))
            self._seeded = True
        if str(Side(info["turn"])) != self._side:
            observation, _, terminated, truncated, info = self._answer()
            if terminated or truncated:
                raise InputError(f"The game ended before the {self._side}s' first move. Start earlier.")
        return observation, {**info, "side": self._side}

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = super().step(action)
        if not (terminated or truncated):
            observation, opponents_reward, terminated, truncated, info = self._answer()
            reward -= opponents_reward
        return observation, reward, terminated, truncated, {**info, "side": self._side}

    def close(self) -> None:
        self._release_opponent()
        idle_hosts.clear()
        super().close()

    def _release_opponent(self) -> None:
        if self._spec is not None and isinstance(self._opponent, OutsideAgent):
            self._opponent.close()

    def _answer(self) -> Step:
        (decision,) = self._opponent.decide([self.game])
        move = self.game.play(decision.move)  # a faulty opponent raises, and does not hand over a win
        return super().step(move.action)


class BaghChalVersusVectorEnv(SyncVectorEnv):
    """`num_envs` of `BaghChalVersusEnv`, each made with `options`, and their masks in one array."""

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        make = partial(gymnasium.make, "BaghChalVersus-v0", **options)
        super().__init__([make] * num_envs, autoreset_mode=autoreset_mode)

    def action_masks(self) -> np.ndarray:
        return np.stack(self.call("action_masks"))
