"""Any agent as an engine that speaks the Universal Game Interface. Player 1 is the goats."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from ... import __version__
from ...env.game import Game, Side
from ...env.notation import quoted
from ...support.errors import InputError
from ...support.reporting import printable
from ..base import Agent, Decision
from ..minimax.agent import VALUE_SCALE
from ..spec import AgentSpec, checkpoint_of, load_agent, parse_spec, resolve_rules
from .thinking import Limits, Options, Thinking, budgets
from .ugi_agent import rules_text

NO_MOVE = "0000"
_MOVES_TO_PLAN_FOR = 20
_KEPT_AGENTS = 8
_GO_NUMBERS = ("movetime", "depth", "nodes", "p1time", "p2time", "p1inc", "p2inc")


class Engine:
    def __init__(self, agent: str, rules: str | None, seed: int, say: Callable[[str], None]) -> None:
        self._name = agent
        self._spec = parse_spec(agent, defaults=False)
        if self._spec.is_network:  # a run in progress stays at one checkpoint
            self._spec = AgentSpec("checkpoint", checkpoint_of(self._spec), self._spec.options)
        self._write = say
        self._one_line_at_a_time = threading.Lock()
        self._thinking: Thinking | None = None
        self._deadline: threading.Timer | None = None
        self._configure(rules, seed)

    def run(self, lines: Iterable[str]) -> None:
        """Until `quit`, or until the input ends and the last search with it."""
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
        agent = load_agent(self._spec, chosen, seed)  # a bad one is refused before anything changes
        self._agents = {str(self._spec.options): agent}
        self._given_rules = rules
        self._seed = seed
        self._rules = chosen
        self._game: Game | None = Game(rules=chosen)
        self._is_warm = self._spec.is_outside
        self._loading_ms = 0
        self._to_load: list[Options] = []

    def _greet(self, _: list[str]) -> None:
        self._say(f"id name baghzero {__version__} {self._name}")
        self._say("id author The baghzero authors")
        self._say(f"option name Seed type spin default {self._seed} min 0 max {2**32 - 1}")
        self._say(f"option name Rules type string default {rules_text(self._rules) or self._given_rules}")
        self._say("ugiok")

    def _get_ready(self, _: list[str]) -> None:
        self._warm_up()
        if not (self._thinking and self._thinking.is_busy):
            while self._to_load:
                options = self._to_load.pop()
                self._agents[str(options)] = self._take_agent(options)
        self._say("readyok")

    def _warm_up(self) -> None:
        """Kernels load or compile at their first use, which must not be on the clock."""
        game = Game(rules=self._rules)
        if not (self._is_warm or game.outcome):
            quick = replace(self._spec, options=budgets(self._spec, Limits(ms=10, depth=2))[0])
            began = time.monotonic()
            agent = load_agent(quick, self._rules)
            self._loading_ms = round(1000 * (time.monotonic() - began))
            agent.decide([game])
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
            self._answer(None)
            return
        self._warm_up()
        plan = self._plan(limits)
        report = partial(self._report, time.monotonic())
        search = partial(self._search, self._game)
        self._thinking = Thinking(plan, search, report, self._answer, until_stopped=limits.infinite)
        if limits.ms and "ms" not in plan[-1]:  # the agent has no clock of its own
            self._deadline = threading.Timer(limits.ms / 1000, self._thinking.stop)
            self._deadline.daemon = True
            self._deadline.start()

    def _plan(self, limits: Limits) -> list[Options]:
        """A new time needs new agents. This once, their loading is deducted; `isready` then loads ahead."""
        plan = budgets(self._spec, limits)
        missing = [options for options in plan if "ms" in options and str(options) not in self._agents]
        if limits.ms and missing and missing != self._to_load:
            self._to_load = missing
            return budgets(
                self._spec, replace(limits, ms=max(1, limits.ms - self._loading_ms * len(missing)))
            )
        return plan

    def _take_agent(self, options: Options) -> Agent:
        spec = replace(self._spec, options=options)
        return self._agents.pop(str(options), None) or load_agent(spec, self._rules, self._seed)

    def _search(self, game: Game, options: Options) -> Decision:
        """An agent is kept only when its search has finished, since one cut short may be in any state."""
        agent = self._take_agent(options)
        [decision] = agent.decide([game])
        self._agents[str(options)] = agent
        if len(self._agents) > _KEPT_AGENTS:
            del self._agents[next(iter(self._agents))]
        return decision

    def _stop(self, _: list[str]) -> None:
        if self._thinking:
            self._thinking.stop()

    def _end_search(self) -> None:
        if self._thinking:
            if self._thinking.until_stopped:
                self._thinking.stop()
            self._thinking.wait()
        if self._deadline:
            self._deadline.cancel()

    def _report(self, began: float, options: Options, result: Decision | Exception) -> None:
        if isinstance(result, Exception):
            self._say(f"info string {result}")
            return
        fields = ["info"]
        if "depth" in options and "ms" not in options:
            fields.append(f"depth {options['depth']}")
        if result.visits is not None:
            fields.append(f"nodes {result.visits.sum()}")
        if result.value is not None and math.isfinite(result.value):
            fields.append(
                f"score cp {round(VALUE_SCALE * math.atanh(max(-0.9999, min(result.value, 0.9999))))}"
            )
        fields.append(f"time {round(1000 * (time.monotonic() - began))}")
        self._say(" ".join([*fields, "pv", *map(str, result.line or [result.move])]))

    def _answer(self, decision: Decision | None) -> None:
        self._say(f"bestmove {decision.move if decision else NO_MOVE}")


def read_limits(words: list[str], turn: Side) -> Limits:
    """Of a `go` command. Words that it does not know are passed over.

    >>> read_limits("p1time 60000 p2time 900 p1inc 100 p2inc 100".split(), Side.TIGER).ms
    128
    """
    words = [word.lower() for word in words]
    numbers: dict[str, int] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in _GO_NUMBERS:
            if (number := _whole_number(following)) is None:
                raise InputError(f"{word} needs a whole number, not {quoted(following)}.")
            numbers[word] = max(1, number)
    ms = numbers.get("movetime")
    player = "p1" if turn == Side.GOAT else "p2"
    if left := numbers.get(f"{player}time"):
        share = max(1, min(left // _MOVES_TO_PLAN_FOR + numbers.get(f"{player}inc", 0), left // 2))
        share = 1 << share.bit_length() - 1  # down to a power of two: each new time means loading the agent
        ms = min(ms or share, share)
    return Limits(ms, numbers.get("depth"), numbers.get("nodes"), "infinite" in words)


def _whole_number(text: str) -> int | None:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) <= 12 else None
