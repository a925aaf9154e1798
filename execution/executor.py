"""Where units of work run. They are pure functions of their arguments, so any place will do."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, TypeVar

Result = TypeVar("Result")


class Executor:
    """Runs each unit in this process, as it is submitted. Its subclasses run them in other processes."""

    workers = 1
    """How many units can run at once."""

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Future[Result]:
        """Queue `function(*args)`. A unit whose worker dies is run again."""
        done: Future[Result] = Future()
        done.set_result(function(*args))
        return done

    def submit_all(
        self, function: Callable[..., Result], shared: Any, parts: Iterable[Any]
    ) -> list[Future[Result]]:
        """Queue `function(shared, part)` for each part. On a cluster, `shared` travels only once."""
        return [self.submit(function, shared, part) for part in parts]

    def close(self) -> None:
        """Drop unfinished units and stop the workers that this executor started."""


def run_units(
    executor: Executor,
    function: Callable[[Any], Result],
    arguments: Iterable[Any],
    *,
    ahead: int = 8,
    in_order: bool = True,
) -> Iterator[tuple[int, Result]]:
    """Each argument's index with its result, in order or as the units end.

    Only about `ahead` units a worker are in flight, so the caller may stop early, and `arguments` be endless.
    """
    numbered = enumerate(arguments)
    in_flight: dict[Future[Result], int] = {}
    while True:
        room = 1 + ahead * (executor.workers - 1) - len(in_flight)
        for index, argument in islice(numbered, max(room, 0)):
            in_flight[executor.submit(function, argument)] = index
        if not in_flight:
            return
        due = list(in_flight)[: 1 if in_order else None]
        while len(due) > 1:  # on Windows, Ctrl-C cannot end a wait without a limit
            due = list(wait(due, 0.5, FIRST_COMPLETED).done)[:1] or due
        yield in_flight.pop(due[0]), due[0].result()
