"""A search that can be stopped, with any agent: ever larger budgets in turn, and the last finished counts."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..base import Decision
from ..settings import MAX_SIMULATIONS
from ..spec import BUILT_IN, MOST_MS, AgentSpec

Options = dict[str, Any]
_FIRST_MS = 200  # a search this short is not divided, and `stop` waits for it
_FIRST_SIMULATIONS = 1000
_TIME_GROWTH = 8
_SIMULATIONS_GROWTH = 4
_LATENCY_MS = 2


@dataclass(frozen=True)
class Limits:
    ms: int | None = None
    depth: int | None = None
    nodes: int | None = None
    infinite: bool = False


def budgets(spec: AgentSpec, limits: Limits) -> list[Options]:
    """The agent's options for each search in turn. The limits in its own name hold too.

    >>> budgets(AgentSpec("minimax"), Limits(depth=3))
    [{'depth': 1}, {'depth': 2}, {'depth': 3}]
    >>> budgets(AgentSpec("minimax", options={"depth": 9}), Limits(ms=1002))
    [{'depth': 9, 'ms': 125}, {'depth': 9, 'ms': 875}]
    """
    own = spec.options
    if spec.kind == "minimax":
        effort, asked, ceiling = "depth", limits.depth, BUILT_IN["minimax"].limits["depth"]
    elif spec.is_network or spec.kind == "mcts":
        effort, asked, ceiling = "sims", limits.nodes, MAX_SIMULATIONS
    else:
        return [own]
    most = _least(own.get(effort), asked and min(asked, ceiling))
    ms = _least(own.get("ms"), limits.ms and max(1, min(limits.ms - _LATENCY_MS, MOST_MS)))
    if ms and spec.has_clock:
        capped = own if most is None else own | {effort: most}
        return [capped | {"ms": part} for part in _shares(ms)]
    if most is None and not (ms or limits.infinite):
        return [own]
    most = ceiling if most is None else most
    if effort == "depth":
        return [own | {effort: depth} for depth in range(1, most + 1)]
    steps = [most]
    while steps[0] > (_SIMULATIONS_GROWTH if ms else _FIRST_SIMULATIONS):
        steps.insert(0, steps[0] // _SIMULATIONS_GROWTH)
    return [own | {effort: sims} for sims in steps]


def _least(*values: int | None) -> int | None:
    return min((value for value in values if value is not None), default=None)


def _shares(ms: int) -> list[int]:
    """They add up to `ms`, and the last gets seven eighths."""
    if ms <= _FIRST_MS:
        return [ms]
    return [*_shares(ms // _TIME_GROWTH), ms - ms // _TIME_GROWTH]


class _Abandoned(BaseException):
    pass


class Thinking:
    """Searches in a thread of its own. `report` hears of each result, and `answer` once, of the last."""

    def __init__(
        self,
        plan: list[Options],
        search: Callable[[Options], Decision],
        report: Callable[[Options, Decision | Exception], None],
        answer: Callable[[Decision | None], None],
        *,
        until_stopped: bool,
    ) -> None:
        self.until_stopped = until_stopped
        self._report = report
        self._answer = answer
        self._best: Decision | None = None
        self._lock = threading.Lock()
        self._stopping = self._searching = self._answered = False
        self._thread = threading.Thread(target=self._run, args=(plan, search), daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return not self._answered

    def stop(self) -> None:
        """Answer now, or as soon as there is a move."""
        with self._lock:
            self._stopping = True
            self.until_stopped = False
            if self._best and self._searching and not self._answered:
                # Agents return from their kernels often, for Ctrl-C. This ends a thread's search likewise.
                thread = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Abandoned))
            if self._best:
                self._finish()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.25)  # on Windows, Ctrl-C cannot end a wait

    def _run(self, plan: list[Options], search: Callable[[Options], Decision]) -> None:
        with suppress(_Abandoned):
            for options in plan:
                with self._lock:
                    if self._stopping and self._best:
                        break
                    self._searching = True
                if not self._note(options, _result_of(search, options)):
                    break
            with self._lock:
                if not (self.until_stopped and self._best):
                    self._finish()

    def _note(self, options: Options, result: Decision | Exception) -> bool:
        """Whether the search succeeded."""
        with self._lock:
            self._searching = False
            if not self._answered:
                self._report(options, result)
            if isinstance(result, Decision):
                self._best = result
        return isinstance(result, Decision)

    def _finish(self) -> None:
        if not self._answered:
            self._answered = True
            self._answer(self._best)


def _result_of(search: Callable[[Options], Decision], options: Options) -> Decision | Exception:
    try:
        return search(options)
    except Exception as error:  # the host must get an answer whatever happens
        return error
