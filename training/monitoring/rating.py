"""A checkpoint's rating, on a ladder that grows with the run: minimax depths, then earlier checkpoints."""

from collections.abc import Sequence
from pathlib import Path

from ...agents.spec import agent_identity
from ...arena.match.playing import play_match
from ...arena.match.result import MatchResult
from ...arena.stats.intervals import performance_rating
from ...env.game import Side
from ...env.rules import Rules
from ...execution.executor import Executor
from ..config import EvaluationSettings
from ..run_folder import Ledger

_ONE_SIDED = 0.75  # beyond this score, the opponent alone says little
_EASY_DEPTH, _EVEN_DEPTH, _HARD_DEPTH = 2, 4, 6


def agent_of(checkpoint: Path, settings: EvaluationSettings) -> str:
    return f"{checkpoint.resolve()}:sims={settings.sims}"


class Ladder:
    """Its ratings live in the ledger. The opponent's is 0."""

    def __init__(
        self, settings: EvaluationSettings, rules: Rules, ledger: Ledger, executor: Executor
    ) -> None:
        self._settings = settings
        self._rules = rules
        self._ledger = ledger
        self._executor = executor
        scale = f"{settings.opponent} against {settings.sims} simulations"
        if ledger.rating_scale not in (None, scale):  # the earlier ratings have another zero
            ledger.ratings = {}
            ledger.minimax_ratings = {}
        ledger.rating_scale = scale

    def rate(self, checkpoint: Path) -> dict[str, float]:
        """Play the checkpoint's matches, and return their metrics."""
        settings = self._settings
        if not settings.games:
            return {}
        agent = agent_of(checkpoint, settings)
        match = self._play(agent, settings.opponent, settings.games)
        metrics = {"match/score": match.score} | _by_side("match", [match])
        matches = [(0.0, match)]

        depth = _depth_for(match.score)
        if agent_identity(minimax := f"minimax:depth={depth}") != agent_identity(settings.opponent):
            match = self._play(agent, minimax, settings.games / 2)
            metrics[f"ladder/depth_{depth}"] = match.score
            matches.append((self._rating_of(minimax), match))

        rivals = self._rivals(checkpoint)
        for rival in rivals:
            match = self._play(agent, agent_of(rival, settings), settings.games / len(rivals))
            matches.append((self._ledger.ratings[rival.name], match))

        results = [(rating, match.score, len(match.played)) for rating, match in matches]
        metrics["match/rating"] = performance_rating(results)
        return metrics | _by_side("ladder", [match for _, match in matches])

    def _rivals(self, checkpoint: Path) -> list[Path]:
        """The best so far, and the latest: the best alone would pass its luck on to every later rating."""
        names = {self._ledger.best, max(self._ledger.ratings, default=None)}
        paths = (checkpoint.with_name(name) for name in names if name)
        return sorted(path for path in paths if path.exists())

    def _rating_of(self, minimax: str) -> float:
        ratings = self._ledger.minimax_ratings
        if minimax not in ratings:
            match = self._play(minimax, self._settings.opponent, self._settings.games)
            ratings[minimax] = performance_rating([(0, match.score, len(match.played))])
        return ratings[minimax]

    def _play(self, first: str, second: str, games: float) -> MatchResult:
        """Each iteration has other openings, so that `best` is not the best at a dozen of them."""
        pairs = max(1, round(games / 2))
        seed = self._ledger.iteration
        return play_match(
            first, second, games=2 * pairs, rules=self._rules, seed=seed, executor=self._executor
        )


def _depth_for(score: float) -> int:
    if score >= _ONE_SIDED:
        return _HARD_DEPTH
    return _EASY_DEPTH if score <= 1 - _ONE_SIDED else _EVEN_DEPTH


def _by_side(prefix: str, matches: Sequence[MatchResult]) -> dict[str, float]:
    metrics = {}
    for side in (Side.TIGER, Side.GOAT):
        scores = [game.score for match in matches for game in match.played if game.first_side == side]
        metrics[f"{prefix}/as_{side}"] = sum(scores) / len(scores)
        metrics[f"{prefix}/lost_as_{side}"] = scores.count(0) / len(scores)
    return metrics
