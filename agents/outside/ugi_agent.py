"""A program that speaks the Universal Game Interface, as an agent."""

import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from typing import IO, Any

from ...env.game import Game
from ...env.kernels import Position
from ...env.notation import format_position
from ...env.rules import BOARDS, STANDARD, Rules
from ...env.rules_spec import SETTINGS
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision
from .child_process import ChildProcess
from .referee import LOADING_SECONDS, Answer, OutsideAgent, ProcessFault, timeout_for

GO_LIMITS = {"ms": "movetime", "depth": "depth", "nodes": "nodes"}
"""Our options that limit a search, with the protocol's words for them."""
DEFAULT_MS = 100
MARGIN_MS = 250
"""How far a move may overrun `ms` in a match."""
SCORE_SCALE = 300
"""`score cp` is this times atanh(value), so that minimax's goat is 100."""
GREETING_SECONDS = 30
MAX_OUTPUT_BYTES = 8 << 20  # for one move


class UgiAgent(OutsideAgent):
    """Asks an engine for each move. `options` are `GO_LIMITS`, `timeout`, and any that the engine lists."""

    _child: ChildProcess | None
    _rules: Rules | None
    _positions: tuple[Position, ...]  # of the game that it last moved in

    def __init__(self, command: str, options: dict[str, Any], seed: int = 0) -> None:
        self.name = f"ugi:{command}"
        self._command = split_command(command)
        self._seed = seed
        limits = [f"{word} {options[key]}" for key, word in GO_LIMITS.items() if key in options]
        self._go = f"go {' '.join(limits) or f'movetime {DEFAULT_MS}'}"
        self._timeout = options.get("timeout") or timeout_for(options.get("ms"))
        if "ms" in options and "timeout" not in options:
            self.max_ms = options["ms"] + MARGIN_MS
        self._settings = {key: value for key, value in options.items() if key not in (*GO_LIMITS, "timeout")}
        self._start()

    def get_ready(self, game: Game) -> None:
        if not (self._child and self._child.is_open):
            self._start()
        if game.rules != self._rules and "rules" not in self._settings and (text := rules_text(game.rules)):
            self._set({"rules": text})
        self._rules = game.rules
        goes_on = self._positions and game.positions[: len(self._positions)] == self._positions
        self._ask(["isready"] if goes_on else ["uginewgame", "isready"], "readyok")
        self._positions = game.positions

    def ask(self, games: Sequence[Game]) -> list[Answer]:
        [game] = games
        *infos, best = self._ask([position_command(game), self._go], "bestmove")
        move: Any = best.partition(" ")[2].partition(" ")[0]
        return [self._checked(game, Decision(move, value=last_value(infos)))]

    def close(self) -> None:
        if self._child:
            self._child.close()

    def _start(self) -> None:
        self._child = ChildProcess(self.name, self._command, last_words=b"quit\n")
        self._rules = None
        self._positions = ()
        greeting = self._ask(["ugi"], "ugiok", GREETING_SECONDS)
        listed = filter(None, (re.match(r"option name (.+?) type ", line) for line in greeting))
        self._offered = {re.sub(r"\W", "_", option[1].lower()): option[1] for option in listed}
        for key in self._settings.keys() - self._offered.keys():
            self.close()
            choices = ", ".join([*GO_LIMITS, "timeout", *self._offered])
            raise InputError(printable(f"{self.name} has no option {key!r}. Choose from: {choices:.500}."))
        self._set({"seed": self._seed % 2**31, **self._settings})

    def _set(self, settings: dict[str, Any]) -> None:
        """Send those of the settings that the engine offers, and wait until it is ready."""
        known = [key for key in settings if key in self._offered]
        lines = [f"setoption name {self._offered[key]} value {settings[key]}" for key in known]
        self._ask([*lines, "isready"], "readyok", LOADING_SECONDS)

    def _ask(self, lines: list[str], last_word: str, seconds: float = 0) -> list[str]:
        """Send `lines`, and return those that come back, up to one that begins with `last_word`."""

        def read(output: IO[bytes]) -> list[str]:
            answers: list[str] = []
            room = MAX_OUTPUT_BYTES
            while not answers or answers[-1].partition(" ")[0] != last_word:
                if not (line := output.readline(room)):
                    raise EOFError
                if not (room := room - len(line)):
                    raise ProcessFault(f"{self.name} flooded its output.")
                answers.append(" ".join(line.decode("utf-8-sig", "replace").split()))
            return answers

        assert self._child
        request = "".join(f"{line}\n" for line in lines).encode(errors="replace")
        return self._child.ask(request, read, max(seconds, self._timeout))


def last_value(lines: list[str]) -> float | None:
    """The value that the last score in an engine's `info` lines stands for.

    >>> last_value(["info depth 1 score cp 20", "info score mate -3 pv C3", "info string score cp 5"])
    -1.0
    """
    for line in reversed(lines):
        if score := re.match(r"info (?!string).*?\bscore (cp|mate) ([+-]?\d{1,9})\b", line):
            number = int(score[2])
            return math.tanh(number / SCORE_SCALE) if score[1] == "cp" else math.copysign(1, number)
    return None


def position_command(game: Game) -> str:
    """The `position` command for a game. It lists every move, since repetitions count.

    >>> position_command(Game(moves=["B1", "A1C1"]))
    'position startpos moves B1 A1C1'
    """
    first = game.positions[0]
    start = "startpos" if first == game.rules.start else f"fen {format_position(first, game.rules)}"
    return " ".join(["position", start, *(["moves", *map(str, game.moves)] if game.moves else [])])


def rules_text(rules: Rules) -> str | None:
    """The rules as `--rules` takes them, or None for a board that only a file describes.

    >>> rules_text(Rules(move_limit=50))
    'standard:move_limit=50'
    """
    if BOARDS.get(rules.board.name) != rules.board:
        return None
    changed = [
        f"{key}={getattr(rules, key)}" for key in SETTINGS if getattr(rules, key) != getattr(STANDARD, key)
    ]
    return f"{rules.board.name}:{','.join(changed)}".rstrip(":")


def split_command(command: str) -> list[str]:
    """Split a command as a shell would, and find its program on the PATH or beside Python."""
    try:
        words = [command] if os.path.isfile(command) else shlex.split(command, posix=sys.platform != "win32")
    except ValueError as error:
        raise InputError(f"Cannot read the command {command!r}: {error}.") from None
    if sys.platform == "win32":
        words = [word.strip('"') for word in words]
    program, *arguments = map(os.path.expanduser, words)
    places = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    if not (found := shutil.which(program, path=os.pathsep.join(places))):
        fix = "Check the command."
        if os.path.isfile(program):
            fix = "Make it executable and give its folder, as in ./engine, or put its interpreter first."
        raise InputError(f"Cannot run {program!r} for the agent ugi:{command}. {fix}")
    return [os.path.abspath(found), *arguments]
