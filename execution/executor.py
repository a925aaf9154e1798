"""Where units of work run. They are pure functions of their arguments, so any place will do."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)


class Pending(Protocol[Result_co]):
    def result(self) -> Result_co:
        """Wait for the unit, and return or raise what it did."""
        ...


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many units can run at once."""
        ...

    def submit(self, function: Callable[..., Result], /, *args: Any) -> Pending[Result]:
        """Queue `function(*args)`. A unit whose worker dies is run again."""
        ...

    def share(self, value: Any) -> Any:
        """A stand-in for a large argument of many units, so that it need not travel with each."""
        ...

    def close(self) -> None:
        """Drop unfinished units and stop the workers that this executor started."""
        ...
