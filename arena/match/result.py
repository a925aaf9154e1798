"""The result of a match, as data and as text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...env.game import Side
from ...env.rules import Rules
from ..stats.intervals import Estimate, elo_estimate
from ..stats.sprt import BOUND, Sprt
from .batch import FORFEIT, PlayedGame


@dataclass(eq=False)
class MatchResult:
    """Every figure is from the first agent's view."""

    first: str
    second: str
    rules: Rules
    seed: int
    openings: str
    sides: tuple[Side, ...]
    """The first agent's sides in a round, which is the one or two games from an opening."""
    max_games: int
    sprt: Sprt | None
    move_time: int | None
    is_timed: bool

    def __post_init__(self) -> None:
        self.played: list[PlayedGame] = []
        self._scores = [0] * (2 * len(self.sides) + 1)  # the rounds with each score, from all lost to all won
        self._distinct_rounds: set[tuple[PlayedGame, ...]] = set()

    def add_round(self, games: Sequence[PlayedGame]) -> None:
        self._scores[round(2 * sum(game.score for game in games))] += 1
        self._distinct_rounds.add(tuple(games))
        self.played.extend(games)

    @property
    def score(self) -> float:
        return sum(game.score for game in self.played) / len(self.played)

    @property
    def evidence(self) -> list[float]:
        """The rounds with each score, scaled so that one replayed move for move adds no certainty."""
        share = len(self._distinct_rounds) / sum(self._scores)
        return [count * share for count in self._scores]

    def report(self) -> dict[str, Any]:
        """What `pit --json` prints."""
        accepted = self.sprt.decision(self.evidence) if self.sprt else None
        lines = [(game.opening.start, game.opening.moves + game.moves) for game in self.played]
        timed = self.played if self.is_timed else []
        report: dict[str, Any] = {
            "first": self.first,
            "second": self.second,
            "rules": self.rules.name,
            "move_limit": self.rules.move_limit,
            "move_time": self.move_time,
            "openings": self.openings,
            "seed": self.seed,
            "games": len(self.played),
            "partial": len(self.played) < self.max_games and not accepted,
            "distinct_games": len(set(lines)),
            "score": self.score,
            **elo_columns("elo", elo_estimate(self.evidence)),
            "elo_unbounded": {0.0: "below", 1.0: "above"}.get(self.score),
            "as_tiger": self._tally(Side.TIGER),
            "as_goat": self._tally(Side.GOAT),
            "pentanomial": list(self._scores) if len(self.sides) == 2 else None,
            "mean_plies": sum(len(moves) for _, moves in lines) / len(lines),
            "endings": dict(Counter(game.reason.partition(":")[0] for game in self.played).most_common()),
            "forfeits": [
                {"game": number, "agent": self.second if game.score else self.first, "reason": game.reason}
                for number, game in enumerate(self.played, 1)
                if game.reason.startswith(FORFEIT)
            ],
            "first_time": time_taken(game.times_of(game.first_side) for game in timed),
            "second_time": time_taken(game.times_of(game.first_side.opponent) for game in timed),
        }
        if self.sprt:
            report["sprt"] = {
                **vars(self.sprt),
                "llr": self.sprt.log_likelihood_ratio(self.evidence),
                "bounds": [-BOUND, BOUND],
                "accepted": accepted,
            }
        return report

    def summary(self) -> str:
        """What `pit` prints."""
        report = self.report()
        clock = f", at {self.move_time} ms a move" if self.move_time else ""
        lines = [
            f"{self.first} against {self.second}{clock}",
            f"{report['games']} games ({report['distinct_games']} distinct), {report['rules']} rules, "
            f"at most {report['move_limit']} plies, "
            f"openings: {self.openings}, seed {self.seed}",
            "",
            "            wins  draws  losses",
        ]
        if report["partial"]:
            lines.insert(1, f"Partial result: stopped after {report['games']} of {self.max_games} games")
        for side in self.sides:
            lines.append("as {:<6}{wins:>7}{draws:>7}{losses:>8}".format(str(side), **self._tally(side)))
        elo = one_sided_elo(report) or "{elo:+.0f} (95% interval {elo_low:+.0f} to {elo_high:+.0f})"
        if self.sprt and report["sprt"]["accepted"]:
            elo = "not measured, since stopping early biases it"
        lines += [
            "",
            f"Score {self.score:.1%}, Elo {elo.format(**report)}",
            "Endings: " + ", ".join(f"{reason} {count}" for reason, count in report["endings"].items()),
        ]
        for name, taken in ((self.first, report["first_time"]), (self.second, report["second_time"])):
            if taken["mean_ms"] is not None:
                lines.append(f"{name} took {taken['mean_ms']} ms a move, and at most {taken['longest_ms']}")
        if report["distinct_games"] < 0.9 * report["games"] and self.evidence != self._scores:
            lines.append("Repeated games add no certainty. Use more openings for a narrower interval.")
        faults = Counter((forfeit["agent"], forfeit["reason"]) for forfeit in report["forfeits"])
        lines += [f"{agent} lost {count} by {reason}" for (agent, reason), count in faults.most_common(5)]
        if test := report.get("sprt"):
            near, far = sorted((test["elo0"], test["elo1"]), reverse=test["accepted"] == "H1")
            verdict = f"{test['accepted']} accepted: the difference is nearer {near:+g} than {far:+g} Elo"
            if not test["accepted"]:
                verdict = "undecided; allow more --games"
            lines.append(f"SPRT ({test['model']}): LLR {test['llr']:+.2f} of +-{BOUND:.2f}, {verdict}")
        return "\n".join(lines)

    def _tally(self, side: Side) -> dict[str, int]:
        scores = Counter(game.score for game in self.played if game.first_side == side)
        return {"wins": scores[1], "draws": scores[0.5], "losses": scores[0]}


def time_taken(times: Iterable[np.ndarray]) -> dict[str, float | None]:
    """The mean and the longest of an agent's times for a move, or None if it has none."""
    ms = np.concatenate([[], *times])
    mean, longest = np.round([ms.mean(), ms.max()], 1).tolist() if len(ms) else (None, None)
    return {"mean_ms": mean, "longest_ms": longest}


def elo_columns(key: str, estimate: Estimate) -> dict[str, float]:
    values = {key: estimate.value, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
    return {name: round(value, 2) + 0.0 for name, value in values.items()}  # the sum turns -0.0 into 0.0


def one_sided_elo(report: dict[str, Any], key: str = "elo") -> str | None:
    """Words for a rating that a clean sweep leaves without an estimate, or None for any other."""
    return {
        "above": f"at least {round(report[f'{key}_low']):+}",
        "below": f"at most {round(report[f'{key}_high']):+}",
        "both": "unknown",
    }.get(report["elo_unbounded"])
