"""A tournament's cross-table and ratings, as data, as text and as files."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...agents.run_layout import CHECKPOINTS, SUFFIX
from ...env.game import Side
from ...env.rules import Rules
from ...support.files import write_atomically
from ...support.reporting import COLOURS, aligned, csv_text, plain_label, printable, save_figure
from ..match.batch import FORFEIT, PlayedGame
from ..match.entrant import Entrant, on_a_clock
from ..match.result import elo_columns, one_sided_elo, time_taken
from ..stats.ratings import Ratings, fit_ratings

FORMAT_VERSION = 1
_SCALES = {"elo": "overall", "tiger_elo": "as tiger", "goat_elo": "as goat"}
_RESULTS = ("wins", "draws", "losses")
_PAIRING_RESULTS = ("tiger_wins", "draws", "goat_wins")
REPORT_FILES = ("results.json", "ratings.csv", "cross-table.csv", "ratings.png")


@dataclass(eq=False)
class Standings:
    """A tournament's results. Agents are numbered by their places in `entrants`."""

    entrants: list[Entrant]
    anchor: int
    rules: Rules
    openings: str
    seed: int
    new_games: int
    """The games that were not in the database already."""
    move_time: int | None = None

    def __post_init__(self) -> None:
        self._is_timed = on_a_clock(self.entrants, self.move_time)
        agents = len(self.entrants)
        self._as_tiger = np.zeros((agents, agents, 3), int)  # wins, draws and losses, by agent and opponent
        self._distinct = np.zeros((agents, agents), int)  # without games that repeat another move for move
        self._forfeits: Counter[tuple[int, str]] = Counter()
        self._times: dict[int, list[np.ndarray]] = defaultdict(list)

    def add_pairing(self, tiger: int, goat: int, games: Sequence[PlayedGame]) -> None:
        """Count the games of one agent as tiger against another as goat."""
        winners = Counter(game.winner for game in games)
        self._as_tiger[tiger, goat] = winners[Side.TIGER], winners[None], winners[Side.GOAT]
        self._distinct[tiger, goat] = len(set(games))
        for game in games:
            if game.reason.startswith(FORFEIT):
                self._forfeits[goat if game.winner == Side.TIGER else tiger, game.reason] += 1
            if self._is_timed:
                self._times[tiger].append(game.times_of(Side.TIGER))
                self._times[goat].append(game.times_of(Side.GOAT))

    @cached_property
    def ratings(self) -> Ratings:
        return fit_ratings(self._as_tiger, self.anchor, self._distinct)

    def report(self) -> dict[str, Any]:
        """What `tournament --json` prints. Agents are in order of rating, in `cross_table` too."""
        order = sorted(range(len(self.entrants)), key=lambda agent: -self.ratings.overall[agent].value)
        names = [entrant.name for entrant in self.entrants]
        results = self._as_tiger + self._as_tiger.swapaxes(0, 1)[..., ::-1]
        return {
            "format_version": FORMAT_VERSION,
            "rules": self.rules.name,
            "move_time": self.move_time,
            "openings": self.openings,
            "seed": self.seed,
            "anchor": names[self.anchor],
            "games": int(self._as_tiger.sum()),
            "distinct_games": int(self._distinct.sum()),
            "new_games": self.new_games,
            **elo_columns("tiger_advantage", self.ratings.tiger_advantage),
            "even_draw_rate": self.ratings.draw_rate,
            "agents": [
                self._row(rank, agent, results[agent].sum(axis=0)) for rank, agent in enumerate(order, 1)
            ],
            "cross_table": [[_score(results[agent, other]) for other in order] for agent in order],
            "pairings": [
                {"tiger": names[tiger], "goat": names[goat]}
                | dict(zip(_PAIRING_RESULTS, self._as_tiger[tiger, goat].tolist(), strict=True))
                for tiger, goat in np.argwhere(self._distinct)
            ],
            "forfeits": [
                {"agent": names[agent], "reason": reason, "games": count}
                for (agent, reason), count in self._forfeits.most_common()
            ],
        }

    def summary(self) -> str:
        """What `tournament` prints."""
        report = self.report()
        agents = report["agents"]
        names = _short_names([agent["name"] for agent in agents])
        ratings = [["", "agent", "Elo", "as tiger", "as goat", "score", "won", "drawn", "lost"]]
        if self._is_timed:
            ratings[0] += ["ms a move", "longest"]
        cross = [["", "score % against", *(agent["rank"] for agent in agents)]]
        for agent, name, scores in zip(agents, names, report["cross_table"], strict=True):
            anchor = agent["name"] == report["anchor"]
            estimates = [
                "0 (anchor)" if anchor else one_sided_elo(agent, key) or _interval(agent, key)
                for key in _SCALES
            ]
            counts = [agent[key] for key in _RESULTS]
            if self._is_timed:
                counts += [agent["mean_ms"], agent["longest_ms"]]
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
        _plot(report, folder / "ratings.png")

    def _row(self, rank: int, agent: int, results: np.ndarray) -> dict[str, Any]:
        return {
            "rank": rank,
            "name": self.entrants[agent].name,
            **elo_columns("elo", self.ratings.overall[agent]),
            **elo_columns("tiger_elo", self.ratings.as_tiger[agent]),
            **elo_columns("goat_elo", self.ratings.as_goat[agent]),
            "games": int(results.sum()),
            "score": _score(results),
            **dict(zip(_RESULTS, results.tolist(), strict=True)),
            "identity": self.entrants[agent].identity,
            "elo_unbounded": self.ratings.unbounded[agent],
            **time_taken(self._times[agent]),
        }


def _score(results: np.ndarray) -> float | None:
    return float(results @ (1, 0.5, 0) / results.sum()) if results.any() else None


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


def _plot(report: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    agents = report["agents"]
    figure = Figure(figsize=(9, 1.8 + 0.4 * len(agents)), layout="constrained")
    axes = figure.subplots()
    styles = ((0, "o", "black"), (-0.24, "^", COLOURS[1]), (0.24, "s", COLOURS[0]))
    for (key, label), (shift, marker, colour) in zip(_SCALES.items(), styles, strict=True):
        values, highs = np.array([(agent[key], agent[f"{key}_high"]) for agent in agents]).T
        rows = np.arange(len(agents)) + shift
        axes.errorbar(values, rows, xerr=highs - values, fmt=marker, color=colour, label=label)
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
    save_figure(figure, path)
