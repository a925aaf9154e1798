"""`BaghChal-v0`: the game as a Gymnasium environment."""

import operator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..support.errors import IllegalMoveError
from .episodes import ILLEGAL_ACTION, RESTART, Episodes, Observation, final_info
from .game import Game
from .kernels import BLOCKED, CAPTURES, MOVE_LIMIT, ONGOING
from .render import RENDER_MODES, check_render_mode, render_in_mode
from .rules import STANDARD, Rules
from .rules_spec import load_rules

Step = tuple[Observation, float, bool, bool, dict[str, Any]]

REWARDS = {CAPTURES: 1.0, BLOCKED: 1.0, ILLEGAL_ACTION: -1.0}
"""To the mover, by how the game ends. No legal move loses on the spot."""


def _let_text_through_conversion() -> None:
    """NumpyToTorch and its kin convert all of `info` and of the reset options, and fail on text.

    Their converter takes a rule for each type. These two change only what would otherwise be an error.
    """
    try:
        from gymnasium.wrappers.array_conversion import array_conversion as convert
    except (
        ImportError,
        gymnasium.error.DependencyNotInstalled,
    ):  # nor can those wrappers be used
        return
    convert_numbers = convert.dispatch(np.ndarray)

    def convert_array(array: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        if array.dtype != object:
            return convert_numbers(array, *args, **kwargs)
        # A vector environment's `infos` hold text and final observations as objects.
        return np.fromiter((convert(item, *args, **kwargs) for item in array.flat), object).reshape(
            array.shape
        )

    convert.register(str, lambda text, *args, **kwargs: text)
    convert.register(np.ndarray, convert_array)


_let_text_through_conversion()


class BaghChalEnv(gymnasium.Env):
    """Bagh Chal, with the caller playing both sides in turn. Goats move first.

    ## Actions
    `Discrete(217)` on the standard board: 25 placements, 112 steps, 80 jumps. `rules.board.moves[action]`
    is the move. `info["action_mask"]` (int8) and `action_masks()` (bool) mark the legal ones.

    ## Observations
    float32 from 0 to 1, and the same for both sides: where the tigers, goats and empty points are, then
    whether tigers are to move, the share of goats in hand, captures as a share of those that win, and
    half the times that the position stood before. "flat" is a vector, (79,) on the standard board.
    "planes" is (7, rows, columns), with each of the four numbers filling a plane.
    With `dict_observation=True` it is {"observation", "action_mask"}; a string renames the first key.

    ## Rewards
    To the side that has just moved: 1 for the winning move, -1 for an illegal action, else 0.

    ## Episode end
    Terminated by a win, a third repetition or an illegal action; truncated at the move limit.

    ## Info
    Always `action_mask`, `turn` (0 goats, 1 tigers) and `illegal_action`. At the end also `winner`
    ("goat", "tiger" or None) and `termination`, and after an illegal action the reason as `refusal`.

    ## Arguments
    `rules` is what `load_rules` takes. With `illegal="raise"`, an illegal action raises
    `IllegalMoveError` and changes nothing. `reset(options={"position": obx})` starts elsewhere.

    >>> env = gymnasium.make("baghzero.env:BaghChal-v0")
    >>> observation, info = env.reset(seed=0)
    >>> observation.shape, int(info["action_mask"].sum())
    ((79,), 21)
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 2}

    def __init__(
        self,
        *,
        rules: Rules | str = STANDARD,
        observation: str = "flat",
        dict_observation: bool | str = False,
        illegal: str = "lose",
        render_mode: str | None = None,
    ) -> None:
        self.rules = load_rules(rules)
        self.render_mode = check_render_mode(render_mode)
        self._episodes = Episodes(1, self.rules, observation, dict_observation, illegal)
        self.observation_space = self._episodes.observation_space()
        self.action_space = spaces.Discrete(self._episodes.action_count)
        self._game: Game | None = None  # built only when asked for, since stepping does not need it
        self._legal = self._episodes.step_first(RESTART)[1].tobytes()
        self._running = False

    @property
    def game(self) -> Game:
        """A copy of the game so far, with its history, as agents take it."""
        self._game = self._episodes.game(0, self._game)
        return self._game.copy()

    def action_masks(self) -> np.ndarray:
        """The legal actions, as sb3-contrib's MaskablePPO asks for them."""
        return np.frombuffer(self._legal, bool).copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._episodes.records["start"] = self._episodes.start_position(options)
        super().reset(seed=seed)
        self._game = None
        observation, *_, info = self._advance(RESTART)
        return observation, info

    def step(self, action: Any) -> Step:
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is in progress. Call reset().")
        action = operator.index(action)
        in_space = 0 <= action < len(self._legal)
        if in_space and self._legal[action]:
            return self._advance(action)
        refusal = self._episodes.refusal(0, action)
        if self._episodes.illegal_raises or not in_space:
            raise IllegalMoveError(refusal)
        result = self._advance(action)
        result[-1]["refusal"] = refusal
        return result

    def render(self) -> Any:
        return render_in_mode(self.game, self.render_mode)

    def _advance(self, action: int) -> Step:
        board, mask, ending, turn = self._episodes.step_first(action)
        observation = self._episodes.shown(board, mask)
        self._legal = mask.tobytes()  # the caller may write on `mask`
        self._running = ending == ONGOING
        info = {"action_mask": mask, "turn": turn, "illegal_action": ending == ILLEGAL_ACTION}
        if self.render_mode == "human":
            self.render()
        if ending == ONGOING:
            return observation, 0.0, False, False, info
        info.update(final_info(ending, turn))
        return observation, REWARDS.get(ending, 0.0), ending != MOVE_LIMIT, ending == MOVE_LIMIT, info
