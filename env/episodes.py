"""The state behind the environments: games stepped and observed in one compiled call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..support.compiled import kernel
from ..support.errors import IllegalMoveError, InputError, suggestion
from .board import MAX_MOVES
from .game import Game, Side, outcome_of
from .kernels import MOVE_LIMIT, ONGOING, Position, advance, earlier_occurrences, load, store
from .observation import layout_of, write_observation
from .rules import Rules

ILLEGAL_ACTION = MOVE_LIMIT + 1  # one more way to end, after those of `kernels.judge`
RESTART, STAY = -1, -2  # in place of an action: go back to `start`, or only observe

Observation = np.ndarray | dict[str, np.ndarray]

# One record holds a game, because each argument of a compiled call costs time.
EPISODE = np.dtype(
    [
        ("start", np.int64, (5,)),
        ("position", np.int64, (5,)),
        ("ply", np.int64),
        ("ending", np.int64),
        ("legal_count", np.int64),
        ("legal", np.int16, (MAX_MOVES + 1,)),
    ],
    align=True,
)


class Episodes:
    """`count` games under one rule set. Rewards and resetting are left to the environments."""

    def __init__(
        self, count: int, rules: Rules, observation: str, dict_observation: bool | str, illegal: str
    ) -> None:
        if illegal not in ("lose", "raise"):
            raise InputError(f"illegal must be 'lose' or 'raise', not {illegal!r}.")
        if not isinstance(dict_observation, bool | str) or dict_observation in ("", "action_mask"):
            raise InputError(
                f"dict_observation must be True, False or a key such as 'obs', not {dict_observation!r}."
            )
        self._key = "observation" if dict_observation is True else dict_observation or None
        self.rules = rules
        self.illegal_raises = illegal == "raise"
        self.shape, offsets = layout_of(rules.board, observation)
        self.action_count = len(rules.board.moves)
        self.records = np.zeros(count, EPISODE)
        self.records["start"] = rules.start
        self._played = np.zeros((count, rules.move_limit), np.int16)
        tables = np.array([rules.tables])  # Numba takes an array much faster than a bare record
        histories = np.zeros((count, rules.move_limit + 1), np.int64)
        self._state = tables, offsets, self.records, histories, self._played

    def observation_space(self) -> spaces.Space:
        board = spaces.Box(0, 1, self.shape, np.float32)
        if self._key is None:
            return board
        return spaces.Dict({self._key: board, "action_mask": spaces.Box(0, 1, (self.action_count,), np.int8)})

    def shown(self, observation: np.ndarray, mask: np.ndarray) -> Observation:
        """One observation or a batch, in the form of `observation_space`. `info` keeps `mask` itself."""
        return observation if self._key is None else {self._key: observation, "action_mask": mask.copy()}

    def step_first(self, action: int) -> tuple[np.ndarray, np.ndarray, int, int]:
        """Step the first game. Returns its observation, mask, ending and side to move."""
        observation, mask = np.zeros(self.shape, np.float32), np.zeros(self.action_count, np.int8)
        ending, turn = _step(*self._state, 0, action, observation.ravel(), mask)
        return observation, mask, ending, turn

    def step_all(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Step each game by its int64 action. Returns their observations and masks."""
        count = len(self.records)
        observations = np.zeros((count, *self.shape), np.float32)
        masks = np.zeros((count, self.action_count), np.int8)
        _step_all(*self._state, actions, observations.reshape(count, -1), masks)
        return observations, masks

    def game(self, index: int, earlier: Game | None = None) -> Game:
        """One game with its history. `earlier`, the same game some moves ago, is brought up to date."""
        record = self.records[index]
        game = earlier or Game(Position(*record["start"]), rules=self.rules)
        for action in self._played[index, game.ply : record["ply"]].tolist():
            game.play(action)
        return game

    def refusal(self, index: int, action: int) -> str:
        """Why an action is illegal, in the words of `Game.play`."""
        try:
            self.game(index).play(action)
        except IllegalMoveError as error:
            return str(error)
        raise AssertionError(f"action {action} is legal")

    def start_position(self, options: Mapping[str, Any] | None) -> Position:
        """Where the options of a `reset` say to begin."""
        for key in options or ():
            if key != "position":
                raise InputError(f"Unknown reset option {key!r}. {suggestion(str(key), ['position'])}")
        position = options.get("position") if options else None
        if position is None:
            return self.rules.start
        if not isinstance(position, str | Position):
            raise InputError(f"Give the position as OBX text or a Position, not {type(position).__name__}.")
        game = Game(position, rules=self.rules)
        if game.outcome:
            raise InputError(f"Cannot start from '{game}': the game is over ({game.outcome.termination}).")
        return game.position


def final_info(ending: int, turn: int) -> dict[str, Any]:
    """What `info` gains when a game ends with `turn` to move."""
    if ending == ILLEGAL_ACTION:
        return {"winner": str(Side(turn).opponent), "termination": "illegal-action"}
    outcome = outcome_of(ending, turn)
    assert outcome is not None
    winner = None if outcome.winner is None else str(outcome.winner)
    return {"winner": winner, "termination": outcome.termination.value}


@kernel
def _step(
    boxed_tables: np.ndarray,
    offsets: np.ndarray,
    records: np.ndarray,
    histories: np.ndarray,
    played: np.ndarray,
    index: int,
    action: int,
    observation: np.ndarray,
    mask: np.ndarray,
) -> tuple[int, int]:
    tables = boxed_tables[0]
    episode, history = records[index], histories[index]
    allowed = action == RESTART
    if allowed:
        store(episode.position, load(episode.start))
        episode.ply = 0
    elif action != STAY and episode.ending == ONGOING:
        for slot in range(episode.legal_count):
            allowed |= episode.legal[slot] == action
        if allowed:
            played[index, episode.ply] = action
            episode.ply += 1
        else:
            episode.ending, episode.legal_count = ILLEGAL_ACTION, 0
    if allowed:
        episode.ending, episode.legal_count = advance(
            tables, episode.position, history, episode.ply, action, episode.legal
        )

    position = load(episode.position)
    repeats = earlier_occurrences(history, episode.ply, history[episode.ply])
    write_observation(tables, offsets, position, repeats, observation)
    for slot in range(episode.legal_count):
        mask[episode.legal[slot]] = 1
    return episode.ending, position.turn


@kernel
def _step_all(
    boxed_tables: np.ndarray,
    offsets: np.ndarray,
    records: np.ndarray,
    histories: np.ndarray,
    played: np.ndarray,
    actions: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
) -> None:
    for index, action in enumerate(actions):
        observation, mask = observations[index], masks[index]
        _step(boxed_tables, offsets, records, histories, played, index, action, observation, mask)
