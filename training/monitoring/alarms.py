"""Signs in a run's metrics that learning has collapsed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

_ITERATIONS = 5  # that a sign must last
_MAX_WINS = 0.9
_MIN_ENTROPY = 0.05
_STALLED_SHARE = 0.4  # of the iterations so far
# The curves that show a gain, the steadiest first, and how many points it takes to see none.
_GAINS = {"grade/bare_policy": 12, "match/rating": 5}
_WINS = {"selfplay/tiger_wins": "tigers", "selfplay/goat_wins": "goats"}
_ENTROPY = "loss/policy_entropy"


class Alarms:
    """Warnings of a collapse. Each is raised when its sign appears, and again once it has cleared."""

    def __init__(self, earlier: Iterable[dict[str, float]] = ()) -> None:
        self._steps: dict[str, list[float]] = defaultdict(list)
        self._values: dict[str, list[float]] = defaultdict(list)
        self._raised: set[str] = set()
        for row in earlier:
            self._note(row)

    def raised_by(self, metrics: dict[str, float]) -> list[str]:
        """What to tell the user after this iteration."""
        self._note(metrics)
        signs = dict(self._signs())
        new = [f"Warning: {text}" for name, text in signs.items() if name not in self._raised]
        self._raised = set(signs)
        return new

    def _note(self, metrics: dict[str, float]) -> None:
        for name in metrics.keys() & {*_GAINS, *_WINS, _ENTROPY}:
            self._steps[name].append(metrics["iteration"])
            self._values[name].append(metrics[name])

    def _signs(self) -> Iterator[tuple[str, str]]:
        lately = f"in each of the last {_ITERATIONS} iterations"
        for name, side in _WINS.items():
            if min(self._latest(name), default=0) > _MAX_WINS:
                sign = f"the {side} won over {_MAX_WINS:.0%} of self-play's games {lately} ({name})."
                yield name, f"{sign} Unless the rules favour them so, the other side has stopped learning."
        if max(self._latest(_ENTROPY), default=_MIN_ENTROPY) < _MIN_ENTROPY:
            sign = f"the policy's entropy was under {_MIN_ENTROPY} {lately} ({_ENTROPY})."
            yield _ENTROPY, f"{sign} Self-play hardly explores; try a lower learner.learning_rate."
        curve = next((name for name in _GAINS if self._values[name]), None)
        if curve and (since := self._stalled_since(curve)) is not None:
            sign = f"no gain in {curve} since iteration {since:.0f}."
            yield curve, f"{sign} Try another learner.learning_rate, more search.sims or a larger network."

    def _latest(self, name: str) -> list[float]:
        values = self._values[name]
        return values[-_ITERATIONS:] if len(values) >= _ITERATIONS else []

    def _stalled_since(self, name: str) -> float | None:
        steps = self._steps[name]
        values = self._values[name]
        peak = values.index(max(values))
        long_ago = steps[peak] <= (1 - _STALLED_SHARE) * steps[-1]
        return steps[peak] if long_ago and len(values) - 1 - peak >= _GAINS[name] else None
