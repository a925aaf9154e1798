"""Rule sets: a board, and how a game on it ends."""

from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, get_args

from ..support.errors import InputError, suggestion
from .board import AADU_PULI_BOARD, STANDARD_BOARD, Board
from .kernels import GOAT, Position
from .tables import Tables, build_tables

Repetition = Literal["threefold", "forbidden", "allowed"]
MAX_MOVE_LIMIT = 10_000
BOARDS = {board.name: board for board in (STANDARD_BOARD, AADU_PULI_BOARD)}
_shared_tables = lru_cache(maxsize=32)(build_tables)


@dataclass(frozen=True)
class Rules:
    """A rule set. The defaults are the standard rules; `dataclasses.replace` changes one setting."""

    board: Board = STANDARD_BOARD
    captures_to_win: int = 5
    repetition: Repetition = "threefold"
    """A position's third occurrence is a draw, its second is `forbidden`, or any number is `allowed`."""
    move_limit: int = 400
    """Plies after which an undecided game is truncated."""

    def __post_init__(self) -> None:
        for name, most in (("captures_to_win", self.board.goats), ("move_limit", MAX_MOVE_LIMIT)):
            value = getattr(self, name)
            if type(value) is not int or not 1 <= value <= most:
                raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
        if self.repetition not in get_args(Repetition):
            hint = suggestion(str(self.repetition), get_args(Repetition))
            raise InputError(f"Unknown repetition rule {self.repetition!r}. {hint}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Rules.from_dict, (self.to_dict(),)  # workers rebuild the tables rather than receive them

    @cached_property
    def tables(self) -> Tables:
        """These rules as the kernels read them."""
        return _shared_tables(self.board, self.captures_to_win, self.repetition, self.move_limit)

    @property
    def start(self) -> Position:
        return Position(sum(1 << point for point in self.board.tiger_starts), 0, self.board.goats, 0, GOAT)

    @property
    def name(self) -> str:
        """The named rule set that this is, whatever its move limit, or else "custom"."""
        return next((name for name, rules in RULE_SETS.items() if self.same_game(rules)), "custom")

    def same_game(self, other: "Rules") -> bool:
        """Whether the two differ in nothing but the move limit."""
        mine = (self.board, self.captures_to_win, self.repetition)
        return mine == (other.board, other.captures_to_win, other.repetition)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON or TOML. A built-in board is given by name."""
        built_in = BOARDS.get(self.board.name) == self.board
        return {**asdict(self), "board": self.board.name if built_in else asdict(self.board)}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Rules":
        """The inverse of `to_dict`."""
        try:
            board = data["board"]
            board = BOARDS[board] if isinstance(board, str) else Board(**_frozen(board))
            return Rules(**{**data, "board": board})
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"Not a description of rules ({error}).") from error


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


STANDARD = Rules()
RULE_SETS = {
    "standard": STANDARD,
    "no-repeat": Rules(repetition="forbidden"),
    "capture-all": Rules(captures_to_win=STANDARD_BOARD.goats),
    "aadu-puli": Rules(board=AADU_PULI_BOARD),
}
