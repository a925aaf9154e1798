"""An engine's search, which can be stopped: the agent searches with ever larger limits, in a thread."""

import ctypes
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...env.board import Move
from ...env.game import Game
from ..base import Decision
from ..minimax.alpha_beta import MAX_DEPTH
from ..settings import MAX_SIMULATIONS
from ..spec import MAX_MS, AgentSpec

Limits = dict[str, int]
"""Any of `ms`, `depth` and `sims`, as an agent's `decide` takes them."""

NO_MOVE = "0000"
_FIRST_MS = 200  # a search this short is not divided, and `stop` waits for it
_FIRST_SIMULATIONS = 1000
_TIME_GROWTH = 8
_SIMULATIONS_GROWTH = 4


def plan_searches(spec: AgentSpec, asked: Limits, infinite: bool = False) -> list[Limits]:
    """The limits of each search in turn, within both those `asked` and those in the agent's own name.

    >>> plan_searches(AgentSpec("minimax"), {"depth": 3})
    [{'depth': 1}, {'depth': 2}, {'depth': 3}]
    >>> plan_searches(AgentSpec("minimax", options={"depth": 9}), {"ms": 1000})
    [{'depth': 9, 'ms': 125}, {'depth': 9, 'ms': 875}]
    """
    if not (spec.is_network or spec.kind in ("minimax", "mcts")):
        return [{}]
    effort, ceiling = ("depth", MAX_DEPTH) if spec.kind == "minimax" else ("sims", MAX_SIMULATIONS)
    limits = {effort: ceiling} if infinite else {}
    for key, highest in ((effort, ceiling), ("ms", MAX_MS)):
        if given := [source[key] for source in (spec.options, asked) if key in source]:
            limits[key] = min(*given, spec.options.get(key, highest))
    if "ms" in limits:
        return [limits | {"ms": share} for share in _split_time(limits["ms"])]
    if "depth" in limits:
        return [{"depth": depth} for depth in range(1, limits["depth"] + 1)]
    plan = [limits]
    while plan[0].get("sims", 0) > _FIRST_SIMULATIONS:
        plan.insert(0, {"sims": plan[0]["sims"] // _SIMULATIONS_GROWTH})
    return plan


def _split_time(ms: int) -> list[int]:
    """Growing shares that add up to `ms`. The last is seven eighths of it."""
    if ms <= _FIRST_MS:
        return [ms]
    return [*_split_time(ms // _TIME_GROWTH), ms - ms // _TIME_GROWTH]


def decide_among(agent: Any, game: Game, moves: list[Move], limits: Limits) -> Decision:
    """An agent's choice among `moves`, or among all if there are none.

    Unless its free choice is one of them, it takes the one after which it likes the opponent's chances least.
    """
    if not moves:
        return agent.decide([game], **limits)[0]
    shares = {key: math.ceil(limit / (len(moves) + 1)) for key, limit in limits.items() if key != "depth"}
    [free] = agent.decide([game], **limits | shares)
    if free.move in moves:
        return free
    if "depth" in limits:
        shares["depth"] = max(1, limits["depth"] - 1)
    options: list[Decision] = []
    for move in moves:
        after = game.after(move)
        if after.outcome:
            options.insert(0, Decision(move, value=after.outcome.value(game.turn)))  # first, to win any tie
        else:
            [reply] = agent.decide([after], **shares)
            options.append(Decision(move, value=reply.value and -reply.value, line=(move, *reply.line)))
    return max(options, key=lambda option: option.value or 0)


class Thinking(threading.Thread):
    """Runs a search's `steps` once the `previous` search has ended, and says `bestmove` exactly once."""

    def __init__(
        self,
        steps: Iterator[tuple[Move, str]],
        say: Callable[[str], None],
        infinite: bool,
        previous: "Thinking | None",
    ) -> None:
        super().__init__(target=self._think, args=(steps, previous), daemon=True)
        self.infinite = infinite
        self._say = say
        self._best: Move | None = None
        self._answered = False
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self.start()

    def _think(self, steps: Iterator[tuple[Move, str]], previous: "Thinking | None") -> None:
        if previous:
            previous.join()
        try:
            for move, info in steps:
                with self._lock:
                    self._say(info)
                    self._best = move
                if self._stopping.is_set():
                    break
            if self.infinite:
                self._stopping.wait()
        except SystemExit:  # from `stop`
            pass
        except Exception as error:  # the match runner must get an answer whatever happens
            self._say(f"info string {error}")
        with self._lock:
            self._answer()

    def stop(self) -> None:
        """Answer now, or as soon as there is a move."""
        with self._lock:
            if self._best and not self._answered:
                # Agents return from their kernels often, for Ctrl-C. This interrupts a thread likewise.
                thread = ctypes.c_ulong(self.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
                self._answer()
            self._stopping.set()

    def _answer(self) -> None:
        if not self._answered:
            self._answered = True
            self._say(f"bestmove {self._best or NO_MOVE}")
