"""Any agent as an engine that speaks the Universal Game Interface. Player 1 is the goats."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import Any

from ... import __version__
from ...env.board import Move
from ...env.game import Game, Side
from ...env.notation import quoted
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Decision
from ..spec import AgentSpec, checkpoint_of, load_agent, parse_spec, resolve_rules
from .thinking import Limits, Thinking, decide_among, plan_searches
from .ugi_agent import SCORE_SCALE, rules_text

_MOVES_TO_PLAN_FOR = 20
_LATENCY_MS = 2
_GO_NUMBERS = ("movetime", "depth", "nodes", "p1time", "p2time", "p1inc", "p2inc")
_GO_WORDS = (*_GO_NUMBERS, "infinite", "movestogo", "ponder")
_RESULTS = {Side.GOAT: "p1win", Side.TIGER: "p2win", None: "draw"}


class Engine:
    """Reads commands in `run`, and gives each line of its answers to `say`. No command waits for a search."""

    def __init__(self, agent: str, rules: str | None, seed: int, say: Callable[[str], None]) -> None:
        self._name = agent
        self._spec = parse_spec(agent, defaults=False)
        if self._spec.is_network:  # a run in progress stays at one checkpoint
            self._spec = AgentSpec("checkpoint", checkpoint_of(self._spec), self._spec.options)
        self._write = say
        self._one_line_at_a_time = threading.Lock()
        self._searches: list[Thinking] = []
        self._configure(rules, seed)
        self._game: Game | None = Game(rules=self._rules)

    def run(self, lines: Iterable[str]) -> None:
        """Obey commands until `quit`, or until the input has ended and the last search has too."""
        for words in filter(None, (line.lstrip("\ufeff").split() for line in lines)):
            try:
                self._obey(words)
            except InputError as error:
                self._say(f"info string {error}")
            if words[0].lower() == "quit":
                break
        self._stop(only_infinite=True)
        while self._searches and self._searches[-1].is_alive():
            self._searches[-1].join(0.25)  # on Windows, Ctrl-C cannot end a wait

    def _obey(self, words: list[str]) -> None:
        match [word.lower() for word in words]:
            case ["ugi", *_]:
                self._greet()
            case ["isready", *_]:
                self._warm_up()
                self._say("readyok")
            case ["setoption", "name", "rules", "value", *_]:
                self._configure(" ".join(words[4:]), self._seed)
                self._game = Game(rules=self._rules)
            case ["setoption", "name", "seed", "value", seed] if 0 <= _whole_number("Seed", seed) < 2**32:
                self._configure(self._given_rules, int(seed))
            case ["uginewgame", *_]:
                self._game = Game(rules=self._rules)
            case ["position", *rest]:
                self._set_position(rest)
            case ["query", "p1turn"]:
                self._say(f"response {self._game is not None and self._game.turn == Side.GOAT}".lower())
            case ["query", "gameover"]:
                self._say(f"response {self._game is None or self._game.outcome is not None}".lower())
            case ["query", "result"]:
                outcome = self._game.outcome if self._game else None
                self._say(f"response {_RESULTS[outcome.winner] if outcome else 'none'}")
            case ["go", *rest]:
                self._go(rest)
            case ["stop" | "quit", *_]:
                self._stop()
            case _:
                raise InputError(f"Unknown command, option or query: {quoted(' '.join(words))}.")

    def _say(self, line: str) -> None:
        with self._one_line_at_a_time:
            self._write(printable(line))

    def _configure(self, rules: str | None, seed: int) -> None:
        """Load a new agent. A search that is under way keeps its own."""
        chosen = resolve_rules([self._spec], rules)
        agent: Any = cache(partial(load_agent, self._spec, chosen, seed))
        agent()  # a bad one is refused before any change
        self._agent = agent
        self._given_rules = rules
        self._seed = seed
        self._rules = chosen
        self._is_warm = self._spec.is_outside

    def _greet(self) -> None:
        self._say(f"id name baghzero {__version__} {self._name}")
        self._say("id author The baghzero authors")
        self._say(f"option name Seed type spin default {self._seed} min 0 max {2**32 - 1}")
        self._say(f"option name Rules type string default {rules_text(self._rules) or self._given_rules}")
        self._say("ugiok")

    def _warm_up(self) -> None:
        """Search once, so that kernels load or compile before the clock runs."""
        game = Game(rules=self._rules)
        if not (self._is_warm or game.outcome):
            self._agent().decide([game], **plan_searches(self._spec, {"ms": 10, "depth": 2})[0])
        self._is_warm = True

    def _set_position(self, words: list[str]) -> None:
        self._game = None  # after a bad one, no move is given for the position before it
        end = words.index("moves") if "moves" in words else len(words)
        match words[:end]:
            case ["startpos"] | ["fen", "startpos"]:
                self._game = Game(rules=self._rules, moves=words[end + 1 :])
            case ["fen", *position]:
                self._game = Game(" ".join(position), rules=self._rules, moves=words[end + 1 :])
            case _:
                raise InputError("Write `position startpos` or `position fen P`, and then any `moves ...`.")

    def _go(self, words: list[str]) -> None:
        self._stop(only_infinite=True)
        self._is_warm = True  # the agent is now the searches' to use
        self._searches = [search for search in self._searches if search.is_alive()]
        steps = self._search(self._agent, self._game, words)
        previous = self._searches[-1] if self._searches else None
        self._searches.append(Thinking(steps, self._say, "infinite" in words, previous))

    def _search(self, agent: Any, game: Game | None, words: list[str]) -> Iterator[tuple[Move, str]]:
        """The best move and the `info` line after each step of the search that `go` asked for."""
        if not game or game.outcome:
            raise InputError("The game is over." if game else "There is no position.")
        listed = words[words.index("searchmoves") + 1 :] if "searchmoves" in words else []
        moves = [game.copy().play(word) for word in takewhile(lambda word: word not in _GO_WORDS, listed)]
        began = time.monotonic()
        for limits in plan_searches(self._spec, read_limits(words, game.turn), "infinite" in words):
            try:
                decision = decide_among(agent(), game, moves, limits)
            except SystemExit:  # a search that is interrupted may leave the agent in any state
                agent.cache_clear()
                raise
            yield decision.move, _info_line(decision, limits, time.monotonic() - began)

    def _stop(self, only_infinite: bool = False) -> None:
        for search in self._searches:
            if search.infinite or not only_infinite:
                search.stop()


def _info_line(decision: Decision, limits: Limits, seconds: float) -> str:
    fields = ["info"]
    if "depth" in limits and "ms" not in limits:
        fields.append(f"depth {limits['depth']}")
    if decision.visits is not None:
        fields.append(f"nodes {decision.visits.sum()}")
    if decision.value is not None and math.isfinite(decision.value):
        value = max(-0.9999, min(decision.value, 0.9999))
        fields.append(f"score cp {round(SCORE_SCALE * math.atanh(value))}")
    fields.append(f"time {round(1000 * seconds)}")
    return " ".join([*fields, "pv", *map(str, decision.line or [decision.move])])


def read_limits(words: list[str], turn: Side) -> Limits:
    """The limits that the lower-case words of a `go` command set. Unknown words are passed over.

    >>> read_limits("p1time 60000 p2time 900 p1inc 100 p2inc 100".split(), Side.TIGER)
    {'ms': 93}
    """
    pairs = zip(words, [*words[1:], ""], strict=False)
    numbers = {word: max(1, _whole_number(word, text)) for word, text in pairs if word in _GO_NUMBERS}
    limits = {key: numbers[word] for key, word in (("depth", "depth"), ("sims", "nodes")) if word in numbers}
    times = [numbers["movetime"]] if "movetime" in numbers else []
    player = "p1" if turn == Side.GOAT else "p2"
    if left := numbers.get(f"{player}time"):
        # The other half of the increment keeps a reserve on the clock, against the host's lag.
        times += [left // _MOVES_TO_PLAN_FOR + numbers.get(f"{player}inc", 0) // 2, left // 2]
    if times:
        limits["ms"] = max(1, min(times) - _LATENCY_MS)
    return limits


def _whole_number(name: str, text: str) -> int:
    if not text.removeprefix("-").isdecimal() or len(text) > 12:
        raise InputError(f"{name} needs a whole number, not {quoted(text)}.")
    return int(text)
