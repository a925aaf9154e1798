"""Signs in a run's metrics that learning has collapsed."""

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
        self._curves: dict[str, dict[float, float]] = {name: {} for name in (*_GAINS, *_WINS, _ENTROPY)}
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
        for name in metrics.keys() & self._curves.keys():
            self._curves[name][metrics["iteration"]] = metrics[name]

    def _signs(self) -> Iterator[tuple[str, str]]:
        lately = f"in each of the last {_ITERATIONS} iterations"
        for name, side in _WINS.items():
            if min(self._latest(name), default=0) > _MAX_WINS:
                sign = f"the {side} won over {_MAX_WINS:.0%} of self-play's games {lately} ({name})."
                yield name, f"{sign} Unless the rules favour them so, the other side has stopped learning."
        if max(self._latest(_ENTROPY), default=_MIN_ENTROPY) < _MIN_ENTROPY:
            sign = f"the policy's entropy was under {_MIN_ENTROPY} {lately} ({_ENTROPY})."
            yield _ENTROPY, f"{sign} Self-play hardly explores; try a lower learner.learning_rate."
        for name in [name for name in _GAINS if self._curves[name]][:1]:
            curve = self._curves[name]
            peak = max(curve, key=curve.__getitem__)
            is_long_ago = peak <= (1 - _STALLED_SHARE) * max(curve)
            if is_long_ago and sum(step > peak for step in curve) >= _GAINS[name]:
                sign = f"no gain in {name} since iteration {peak:.0f}."
                yield name, f"{sign} Try another learner.learning_rate, more search.sims or a larger network."

    def _latest(self, name: str) -> list[float]:
        values = list(self._curves[name].values())
        return values[-_ITERATIONS:] if len(values) >= _ITERATIONS else []
