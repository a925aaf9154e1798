"""The interface for running units of work, and a lazy map over it.

A unit is one call of a function whose result depends only on its arguments. So it can run anywhere, and
be run again if its worker dies.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, TypeVar

Result = TypeVar("Result")
_WAKE_SECONDS = 0.5  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout


class Executor:
    """Runs each unit in this process, as it is submitted. Its subclasses run them in other processes."""

    workers = 1
    """How many units can run at once."""
    shares_disk = True
    """Whether units see the files that this process sees."""

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Future[Result]:
        """Queue `function(*args)`, with the arguments as they are now."""
        done: Future[Result] = Future()
        done.set_result(function(*args))
        return done

    def submit_all(
        self, function: Callable[..., Result], shared: Any, parts: Iterable[Any]
    ) -> list[Future[Result]]:
        """Queue `function(shared, part)` for each part. `shared` is pickled only once, so it may be large."""
        return [self.submit(function, shared, part) for part in parts]

    def close(self) -> None:
        """Drop unfinished units and stop the workers that this executor started."""


def result_of(unit: Future[Result]) -> Result:
    """Wait for a unit's result, in a way that Ctrl-C can interrupt on any platform."""
    while not unit.done():
        wait([unit], _WAKE_SECONDS)
    return unit.result()


def run_units(
    executor: Executor,
    function: Callable[[Any], Result],
    arguments: Iterable[Any],
    *,
    ahead: int = 8,
    in_order: bool = True,
) -> Iterator[tuple[int, Result]]:
    """Call `function` on each argument, and yield (index, result), in order or as the calls end.

    Only about `ahead` units a worker are queued, so the caller may stop early, and `arguments` be endless.
    """
    numbered = enumerate(arguments)
    queued: dict[Future[Result], int] = {}
    while True:
        room = 1 + ahead * (executor.workers - 1) - len(queued)
        for index, argument in islice(numbered, max(room, 0)):
            queued[executor.submit(function, argument)] = index
        if not queued:
            return
        awaited = [next(iter(queued))] if in_order else list(queued)
        for unit in wait(awaited, _WAKE_SECONDS, FIRST_COMPLETED).done:
            yield queued.pop(unit), unit.result()
