"""A tournament's cross-table and ratings, as data, as text and as files."""

import io
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...agents.run_layout import CHECKPOINTS, SUFFIX
from ...env.game import Side
from ...env.rules import Rules
from ...support.files import write_atomically
from ...support.reporting import COLOURS, aligned, csv_text, plain_label, printable
from ..match.batch import FORFEIT, PlayedGame
from ..match.entrant import Entrant
from ..match.result import one_sided_elo
from ..stats.intervals import Estimate
from ..stats.ratings import Ratings, Tally, fit_ratings

FORMAT_VERSION = 1
_SCALES = {"elo": "overall", "tiger_elo": "as tiger", "goat_elo": "as goat"}
REPORT_FILES = ("results.json", "ratings.csv", "cross-table.csv", "ratings.png")


@dataclass(frozen=True)
class Pairing:
    """The games of one agent as tiger against another as goat."""

    tally: Tally
    distinct: Tally
    """Without games that repeat another move for move, which add no certainty."""
    forfeits: Counter[tuple[int, str]]

    @staticmethod
    def of(tiger: int, goat: int, games: Sequence[PlayedGame]) -> "Pairing":
        def tally(games: Sequence[PlayedGame] | set[PlayedGame]) -> Tally:
            winners = Counter(game.winner for game in games)
            return Tally(tiger, goat, winners[Side.TIGER], winners[None], winners[Side.GOAT])

        lost = (game for game in games if game.reason.startswith(FORFEIT))
        forfeits = Counter((goat if game.winner == Side.TIGER else tiger, game.reason) for game in lost)
        return Pairing(tally(games), tally(set(games)), forfeits)


@dataclass(frozen=True)
class Standings:
    entrants: list[Entrant]
    pairings: list[Pairing]
    anchor: int
    rules: Rules
    openings: str
    seed: int
    new_games: int
    """The games that were not in the database already."""
    move_time: int | None = None

    @cached_property
    def ratings(self) -> Ratings:
        # Dropping the repeats would favour whichever result comes about in the most ways.
        tallies = [pairing.tally for pairing in self.pairings]
        weights = [_games(pairing.distinct) / _games(pairing.tally) for pairing in self.pairings]
        return fit_ratings(len(self.entrants), tallies, self.anchor, weights)

    def report(self) -> dict[str, Any]:
        """What `tournament --json` prints. Agents are in order of rating, in `cross_table` too."""
        order = sorted(range(len(self.entrants)), key=lambda agent: -self.ratings.overall[agent].value)
        results = self._results
        forfeits = sum((pairing.forfeits for pairing in self.pairings), Counter())
        return {
            "format_version": FORMAT_VERSION,
            "rules": self.rules.name,
            "move_time": self.move_time,
            "openings": self.openings,
            "seed": self.seed,
            "anchor": self.entrants[self.anchor].name,
            "games": sum(_games(pairing.tally) for pairing in self.pairings),
            "distinct_games": sum(_games(pairing.distinct) for pairing in self.pairings),
            "new_games": self.new_games,
            **_columns("tiger_advantage", self.ratings.tiger_advantage),
            "even_draw_rate": self.ratings.draw_rate,
            "agents": [self._row(rank, agent) for rank, agent in enumerate(order, 1)],
            "cross_table": [[_score(results[agent].get(other)) for other in order] for agent in order],
            "pairings": [
                vars(each.tally)
                | {"tiger": self.entrants[each.tally.tiger].name, "goat": self.entrants[each.tally.goat].name}
                for each in self.pairings
            ],
            "forfeits": [
                {"agent": self.entrants[agent].name, "reason": reason, "games": count}
                for (agent, reason), count in forfeits.most_common()
            ],
        }

    def summary(self) -> str:
        """What `tournament` prints."""
        report = self.report()
        agents = report["agents"]
        names = _short_names([agent["name"] for agent in agents])
        ratings = [["", "agent", "Elo", "as tiger", "as goat", "score", "won", "drawn", "lost"]]
        cross = [["", "score % against", *(agent["rank"] for agent in agents)]]
        for agent, name, scores in zip(agents, names, report["cross_table"], strict=True):
            anchor = agent["name"] == report["anchor"]
            estimates = [
                "0 (anchor)" if anchor else one_sided_elo(agent, key) or _interval(agent, key)
                for key in _SCALES
            ]
            counts = [agent[key] for key in ("wins", "draws", "losses")]
            ratings.append([agent["rank"], name, *estimates, f"{agent['score']:.1%}", *counts])
            cross.append(
                [agent["rank"], name, *("." if each is None else f"{100 * each:.0f}" for each in scores)]
            )
        clock = f", {self.move_time} ms a move" if self.move_time else ""
        lines = [
            "{games} games ({distinct_games} distinct, {new_games} played now), {rules} rules, "
            "openings: {openings}, seed {seed}".format(**report)
            + clock,
            "",
            aligned(cross, left={1}),
            "",
            aligned(ratings, left={1}),
            "",
            "+- gives the 95% interval.",
            f"The tiger's side is worth {' '.join(_interval(report, 'tiger_advantage').split())} Elo, "
            f"and {report['even_draw_rate']:.0%} of even games are drawn.",
        ]
        if any(self.ratings.unbounded):
            lines.append("Clean sweeps give only a bound. Add agents in between, or choose another --anchor.")
        for forfeit in report["forfeits"][:5]:  # a reason may come from somebody else's database
            lines.append(printable("{agent} lost {games} by {reason}".format(**forfeit)))
        return "\n".join(lines)

    def save(self, folder: Path) -> None:
        """Write or replace results.json, ratings.csv, cross-table.csv and ratings.png."""
        folder = Path(folder)
        report = self.report()
        agents = report["agents"]
        names = [agent["name"] for agent in agents]
        cross = [[name, *scores] for name, scores in zip(names, report["cross_table"], strict=True)]
        write_atomically(folder / "results.json", json.dumps(report, indent=2, allow_nan=False) + "\n")
        write_atomically(folder / "ratings.csv", csv_text([agents[0], *(row.values() for row in agents)]))
        write_atomically(folder / "cross-table.csv", csv_text([["agent", *names], *cross]))
        write_atomically(folder / "ratings.png", _plot(report))

    @cached_property
    def _results(self) -> list[dict[int, Counter[str]]]:
        """Wins, draws and losses, by agent and opponent."""
        results: list[dict[int, Counter[str]]] = [{} for _ in self.entrants]
        for tally in (pairing.tally for pairing in self.pairings):
            as_tiger = results[tally.tiger].setdefault(tally.goat, Counter())
            as_tiger.update(wins=tally.tiger_wins, draws=tally.draws, losses=tally.goat_wins)
            as_goat = results[tally.goat].setdefault(tally.tiger, Counter())
            as_goat.update(wins=tally.goat_wins, draws=tally.draws, losses=tally.tiger_wins)
        return results

    def _row(self, rank: int, agent: int) -> dict[str, Any]:
        counts = sum(self._results[agent].values(), Counter())
        return {
            "rank": rank,
            "name": self.entrants[agent].name,
            **_columns("elo", self.ratings.overall[agent]),
            **_columns("tiger_elo", self.ratings.as_tiger[agent]),
            **_columns("goat_elo", self.ratings.as_goat[agent]),
            "games": counts.total(),
            "score": _score(counts),
            **{key: counts[key] for key in ("wins", "draws", "losses")},
            "identity": self.entrants[agent].identity,
            "elo_unbounded": self.ratings.unbounded[agent],
        }


def _games(tally: Tally) -> int:
    return tally.tiger_wins + tally.draws + tally.goat_wins


def _score(counts: Counter[str] | None) -> float | None:
    return (counts["wins"] + counts["draws"] / 2) / counts.total() if counts else None


def _columns(key: str, estimate: Estimate) -> dict[str, float]:
    values = {key: estimate.value, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
    return {name: round(value, 2) + 0.0 for name, value in values.items()}


def _interval(row: dict[str, Any], key: str) -> str:
    return f"{round(row[key]):+} +- {row[f'{key}_high'] - row[key]:3.0f}"


def _short_names(names: list[str]) -> list[str]:
    """Leave out what all checkpoints' paths have in common, as long as the names still differ."""
    paths = [name for name in names if os.sep in name]
    prefix = os.path.commonprefix(paths)
    common = prefix.rpartition(f"{os.sep}checkpoints{os.sep}")[0] or prefix
    folder = common[: common.rfind(os.sep) + 1]
    short = [
        name.removeprefix(folder).replace(CHECKPOINTS + os.sep, "").replace(SUFFIX, "") for name in names
    ]
    return short if len(set(short)) == len(short) else names


def _plot(report: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    agents = report["agents"]
    figure = Figure(figsize=(9, 1.8 + 0.4 * len(agents)), layout="constrained")
    axes = figure.subplots()
    styles = ((0, "o", "black", 1.0), (-0.24, "^", COLOURS[1], 0.7), (0.24, "s", COLOURS[0], 0.7))
    for (key, label), (shift, marker, colour, alpha) in zip(_SCALES.items(), styles, strict=True):
        axes.errorbar(
            [agent[key] for agent in agents],
            [rank + shift for rank in range(len(agents))],
            xerr=[agent[f"{key}_high"] - agent[key] for agent in agents],
            fmt=marker,
            color=colour,
            alpha=alpha,
            markersize=5,
            linewidth=1.2,
            label=label,
        )
    names = [plain_label(name) for name in _short_names([agent["name"] for agent in agents])]
    anchor = names[[agent["name"] for agent in agents].index(report["anchor"])]
    labels = [f"{name}\n{one_sided_elo(row) or ''}".strip() for name, row in zip(names, agents, strict=True)]
    axes.set_yticks(range(len(agents)), labels)
    axes.set(ylim=(len(agents) - 0.4, -0.6), xlabel="Elo, with 95% intervals")
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    axes.grid(axis="x", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"Ratings from {report['games']:,} games, relative to {anchor}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
