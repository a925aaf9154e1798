"""Any agent as an engine that speaks the Universal Game Interface. Player 1 is the goats."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ... import __version__
from ...env.game import Game, Side
from ...env.notation import quoted
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision
from ..minimax.agent import VALUE_SCALE
from ..spec import AgentSpec, checkpoint_of, load_agent, parse_spec, resolve_rules
from .thinking import NO_MOVE, Limits, Thinking, plan_searches
from .ugi_agent import rules_text

_MOVES_TO_PLAN_FOR = 20
_LATENCY_MS = 2
_GO_NUMBERS = ("movetime", "depth", "nodes", "p1time", "p2time", "p1inc", "p2inc")


class Engine:
    """Reads commands in `run`, and gives each line of its answers to `say`."""

    def __init__(self, agent: str, rules: str | None, seed: int, say: Callable[[str], None]) -> None:
        self._name = agent
        self._spec = parse_spec(agent, defaults=False)
        if self._spec.is_network:  # a run in progress stays at one checkpoint
            self._spec = AgentSpec("checkpoint", checkpoint_of(self._spec), self._spec.options)
        self._write = say
        self._one_line_at_a_time = threading.Lock()
        self._thinking: Thinking | None = None
        self._configure(rules, seed)

    def run(self, lines: Iterable[str]) -> None:
        """Obey commands until `quit`, or until the input has ended and the last search has too."""
        commands: dict[str, Callable[[list[str]], None]] = {
            "ugi": self._greet,
            "isready": self._get_ready,
            "setoption": self._set_option,
            "uginewgame": lambda _: self._set_position(["startpos"]),
            "position": self._set_position,
            "query": self._query,
            "go": self._go,
            "stop": self._stop,
        }
        for first, *words in filter(None, (line.lstrip("\ufeff").split() for line in lines)):
            if (command := first.lower()) == "quit":
                self._stop([])
                break
            try:
                if command not in commands:
                    raise InputError(f"Unknown command {quoted(first)}.")
                commands[command](words)
            except InputError as error:
                self._say(f"info string {error}")
        self._end_search()

    def _say(self, line: str) -> None:
        with self._one_line_at_a_time:
            self._write(printable(line))

    def _configure(self, rules: str | None, seed: int) -> None:
        chosen = resolve_rules([self._spec], rules)
        self._agent: Any = load_agent(self._spec, chosen, seed)  # a bad one is refused before any change
        self._given_rules = rules
        self._seed = seed
        self._rules = chosen
        self._game: Game | None = Game(rules=chosen)
        self._is_warm = self._spec.is_outside

    def _greet(self, _: list[str]) -> None:
        self._say(f"id name baghzero {__version__} {self._name}")
        self._say("id author The baghzero authors")
        self._say(f"option name Seed type spin default {self._seed} min 0 max {2**32 - 1}")
        self._say(f"option name Rules type string default {rules_text(self._rules) or self._given_rules}")
        self._say("ugiok")

    def _get_ready(self, _: list[str]) -> None:
        self._warm_up()
        self._say("readyok")

    def _warm_up(self) -> None:
        """Search once, so that kernels load or compile before the clock runs."""
        game = Game(rules=self._rules)
        if not (self._is_warm or game.outcome):
            self._agent.decide([game], **plan_searches(self._spec, {"ms": 10, "depth": 2})[0])
        self._is_warm = True

    def _set_option(self, words: list[str]) -> None:
        self._end_search()
        name = " ".join(words[:3]).lower()
        value = " ".join(words[3:])
        if name == "name rules value":
            self._configure(value, self._seed)
        elif name == "name seed value" and (seed := _whole_number(value)) is not None and 0 <= seed < 2**32:
            game = self._game
            self._configure(self._given_rules, seed)
            self._game = game
        else:
            raise InputError(f"Cannot set {quoted(' '.join(words))}. `ugi` lists the options.")

    def _set_position(self, words: list[str]) -> None:
        self._game = None  # after a bad one, no move is given for the position before it
        lowered = [word.lower() for word in words]
        end = lowered.index("moves") if "moves" in lowered else len(words)
        if lowered[:end] != ["startpos"] and lowered[:1] != ["fen"]:
            raise InputError(
                "Write `position startpos` or `position fen POSITION`, and then any `moves ...`."
            )
        start = None if lowered[:end] in (["startpos"], ["fen", "startpos"]) else " ".join(words[1:end])
        self._game = Game(start, rules=self._rules, moves=words[end + 1 :])

    def _query(self, words: list[str]) -> None:
        game = self._game
        outcome = game.outcome if game else None
        results = {Side.GOAT: "p1win", Side.TIGER: "p2win", None: "draw"}
        answers = {
            "p1turn": game is not None and game.turn == Side.GOAT,
            "gameover": outcome is not None,
            "result": results[outcome.winner] if outcome else "none",
        }
        if (question := " ".join(words).lower()) not in answers:
            raise InputError(f"Unknown query {quoted(question)}. Choose from: {', '.join(answers)}.")
        self._say(f"response {str(answers[question]).lower()}")

    def _go(self, words: list[str]) -> None:
        self._end_search()
        try:
            if not self._game or self._game.outcome:
                raise InputError("The game is over." if self._game else "There is no position.")
            limits = read_limits(words, self._game.turn)
        except InputError as error:
            self._say(f"info string {error}")
            self._say(f"bestmove {NO_MOVE}")
            return
        self._warm_up()
        infinite = "infinite" in map(str.lower, words)
        searches = self._search(self._game, plan_searches(self._spec, limits, infinite))
        self._thinking = Thinking(searches, self._say, infinite)
        self._thinking.start()

    def _search(self, game: Game, plan: list[Limits]) -> Iterator[tuple[Decision, str]]:
        began = time.monotonic()
        for limits in plan:
            agent = self._agent or load_agent(self._spec, self._rules, self._seed)
            self._agent = None  # a search that is interrupted may leave it in any state
            [decision] = agent.decide([game], **limits)
            self._agent = agent
            yield decision, _info_line(decision, limits, time.monotonic() - began)

    def _stop(self, _: list[str]) -> None:
        if self._thinking:
            self._thinking.stop()

    def _end_search(self) -> None:
        if self._thinking and self._thinking.infinite:
            self._thinking.stop()
        while self._thinking and self._thinking.is_alive():
            self._thinking.join(0.25)  # on Windows, Ctrl-C cannot end a wait


def _info_line(decision: Decision, limits: Limits, seconds: float) -> str:
    fields = ["info"]
    if "depth" in limits and "ms" not in limits:
        fields.append(f"depth {limits['depth']}")
    if decision.visits is not None:
        fields.append(f"nodes {decision.visits.sum()}")
    if decision.value is not None and math.isfinite(decision.value):
        value = max(-0.9999, min(decision.value, 0.9999))
        fields.append(f"score cp {round(VALUE_SCALE * math.atanh(value))}")
    fields.append(f"time {round(1000 * seconds)}")
    return " ".join([*fields, "pv", *map(str, decision.line or [decision.move])])


def read_limits(words: list[str], turn: Side) -> Limits:
    """The limits that the words of a `go` command set. Unknown words are passed over.

    >>> read_limits("p1time 60000 p2time 900 p1inc 100 p2inc 100".split(), Side.TIGER)
    {'ms': 143}
    """
    words = [word.lower() for word in words]
    numbers: dict[str, int] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in _GO_NUMBERS:
            if (number := _whole_number(following)) is None:
                raise InputError(f"{word} needs a whole number, not {quoted(following)}.")
            numbers[word] = max(1, number)
    limits = {key: numbers[word] for key, word in (("depth", "depth"), ("sims", "nodes")) if word in numbers}
    times = [numbers["movetime"]] if "movetime" in numbers else []
    player = "p1" if turn == Side.GOAT else "p2"
    if left := numbers.get(f"{player}time"):
        times += [left // _MOVES_TO_PLAN_FOR + numbers.get(f"{player}inc", 0), left // 2]
    if times:
        limits["ms"] = max(1, min(times) - _LATENCY_MS)
    return limits


def _whole_number(text: str) -> int | None:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) <= 12 else None
