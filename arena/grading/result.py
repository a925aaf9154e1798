"""A grade, as JSON's keys, as a DataFrame, as text and as a picture."""

from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...support.reporting import COLOURS, aligned, plain_label, printable_lines, save_figure
from ..stats.intervals import Estimate
from .report import ALL, Answer, Measure, measure_answers, with_bounds

if TYPE_CHECKING:
    import pandas

LOSSES_SHOWN = 5
OPPONENTS = ("perfect", "hunter")
STARTS = {"from_openings": "the drawn openings", "from_start": "the start"}
_STAGES = {"errors_by_in_hand": "goats in hand", "errors_by_captured": "goats captured"}
_SIDES = ("goat", "tiger")


class Grade(dict[str, Any]):
    """The keys of `baghzero grade --json`. It prints as the command's summary."""

    def __init__(self, agent: str, against: str | None, answers: list[Answer]) -> None:
        source = next(("wdl" if each.wdl else "value" for each in answers if each.value is not None), None)
        self._measures: dict[str, list[Measure]] = defaultdict(list, optimal=[], by_group=[])  # these lead
        for measure in measure_answers(answers):
            self._measures[measure.name].append(measure)
        self |= {"agent": agent, "against": against}
        self["value_source"] = source if self._measures["value_accuracy"] else None
        for key, name in (("positions", "optimal"), ("value_positions", "value_accuracy")):
            self[key] = sum(measure.size for measure in self._measures[name])
        for name in ("optimal", "against_optimal", "difference") if against else ("optimal",):
            self |= with_bounds(name, self._parts(name).get(ALL))
        for name in ("by_group", "difference_by_group") if against else ("by_group",):
            self |= with_bounds(name, self._parts(name))
        self["errors_by_in_hand"] = _error_rows("in_hand", str, self._measures["errors_by_in_hand"][::-1])
        self["errors_by_captured"] = _error_rows("captured", int, self._measures["errors_by_captured"])
        self |= with_bounds("value_accuracy", self._parts("value_accuracy") or None)
        means: dict[str, Any] = {}
        for _, side, truth, size, mean in self._measures["value_calibration"]:
            means.setdefault(side, {})[truth] = {"positions": size, **with_bounds("mean", mean)}
        self |= {"value_calibration": means or None} | {f"versus_{name}": None for name in OPPONENTS}

    def add_match(self, opponent: str, start: str, match: dict[str, Any]) -> None:
        """Take in a report of `play_perfect`."""
        self[f"versus_{opponent}"] = (self[f"versus_{opponent}"] or {}) | {start: match}
        shares = _by_side(match, "lost")
        name, games = f"lost_to_{opponent}", match["games"] // len(shares)
        self._measures[name] += [Measure(name, side, start, games, share) for side, share in shares.items()]

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each figure, with the columns agent, measure, side, part, n, value, low and high."""
        import pandas  # slow to import

        return pandas.DataFrame(
            {"agent": self["agent"], "measure": name, "side": side, "part": part, "n": size, **asdict(found)}
            for measures in self._measures.values()
            for name, side, part, size, found in measures
        )

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, float_format="{:.4f}".format)

    def __repr__(self) -> str:
        agent, parts = self["agent"], []
        if optimal := self._parts("optimal").get(ALL):
            parts.append(f"{agent}: {_bounded(optimal)} optimal in {self['positions']:,} positions")
            parts.append(self._table("by_group", "Optimal moves"))
            parts += [self._table(name, f"Errors by {stage}") for name, stage in _STAGES.items()]
        if gap := self._parts("difference").get(ALL):
            verdict = "better" if gap.low > 0 else "worse" if gap.high < 0 else "no clear difference"
            other = _bounded(self._parts("against_optimal")[ALL])
            parts.append(
                f"{self['against']}: {other} optimal in the same positions\n"
                f"{agent} minus that, paired: {_bounded(gap, '+.2%')}, {verdict}"
            )
            parts.append(self._table("difference_by_group", "Difference", "+.2%"))
        if self["value_positions"]:
            found = "likeliest" if self["value_source"] == "wdl" else "nearest"
            parts.append(self._table("value_accuracy", f"True result found {found}"))
            parts.append(self._table("value_calibration", "Mean value by true result", "+.2f"))
        for opponent in OPPONENTS:
            matches = self[f"versus_{opponent}"] or {}
            parts += [_match_text(opponent, start, match) for start, match in matches.items()]
        return printable_lines("\n\n".join([*parts, "In brackets: 95% intervals."]))

    def plot(self, path: str | Path) -> None:
        """Draw each side's share of wrong moves, through the game and by captures."""
        from matplotlib.figure import Figure  # slow to import
        from matplotlib.ticker import PercentFormatter

        figure = Figure(figsize=(9, 4), layout="constrained")
        panels = figure.subplots(1, len(_STAGES), sharey=True)
        for axes, (name, stage) in zip(panels, _STAGES.items(), strict=True):
            parts = list(self._parts(name))
            for shift, colour, side in zip((-0.2, 0.2), COLOURS, _SIDES, strict=False):
                own = [measure for measure in self._measures[name] if measure.side == side]
                places = [parts.index(measure.part) + shift for measure in own]
                rates, lows, highs = np.reshape([astuple(measure.estimate) for measure in own], (-1, 3)).T
                axes.bar(places, rates, 0.4, color=colour, label=f"{side}s to move")
                axes.vlines(places, lows, highs, color="0.15", linewidth=1)
            axes.set(xticks=range(len(parts)), xticklabels=parts, xlabel=stage, axisbelow=True)
            axes.grid(axis="y", color="0.92")
            axes.spines[["top", "right"]].set_visible(False)
        # The interval of a stage with a few positions must not flatten every bar.
        tallest = max(bar.get_height() for axes in panels for bar in axes.patches)
        panels[0].set(ylabel="moves that give up the result", ylim=(0, min(1.5 * tallest, 1) or None))
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(handles=panels[0].containers, loc="outside lower center", ncols=2, frameon=False)
        title = f"{plain_label(self['agent'], 50)}: errors in {self['positions']:,} positions"
        figure.suptitle(f"{title}, with 95% intervals", size="medium")
        save_figure(figure, Path(path))

    def _parts(self, name: str) -> dict[str, Estimate]:
        return {measure.part: measure.estimate for measure in self._measures[name]}

    def _table(self, name: str, title: str, style: str = ".1%") -> str:
        """A row for each part of a measure, and two columns for each side."""
        cells = {(m.part, m.side): [f"{m.size:,}", _bounded(m.estimate, style)] for m in self._measures[name]}
        rows = {part: [f"  {part.replace('_', ' ')}"] for part in self._parts(name)}
        header = [title]
        for side in sorted({side for _, side in cells}):
            header += ["positions", "" if side == ALL else f"as {side}"]
            for part, row in rows.items():
                row += cells.get((part, side), ["", ""])
        return aligned([header, *rows.values()])


def _error_rows(heading: str, kind: type, measures: list[Measure]) -> dict[str, list[dict[str, Any]]]:
    rows = defaultdict(list)
    for _, side, stage, size, rate in measures:
        counts = {heading: kind(stage), "positions": size, "errors": round(rate.value * size)}
        rows[side].append(counts | with_bounds("rate", rate))
    return dict(rows)


def _bounded(found: Estimate, style: str = ".1%") -> str:
    return f"{found.value:{style}} ({found.low:{style}} to {found.high:{style}})"


def _by_side(match: dict[str, Any], name: str) -> dict[str, Estimate]:
    found = {side: [match[f"{name}_as_{side}{end}"] for end in ("", "_low", "_high")] for side in _SIDES}
    return {side: Estimate(*numbers) for side, numbers in found.items() if None not in numbers}


def _match_text(opponent: str, start: str, match: dict[str, Any]) -> str:
    def shares(name: str) -> str:
        return " and ".join(f"{_bounded(share)} as {side}" for side, share in _by_side(match, name).items())

    count = f"{match['games']} games ({match['distinct_games']} distinct)"
    origin = "random openings (no drawn one was found)" if match["openings"] == "random" else STARTS[start]
    lines = [f"Against {opponent} from {origin}, {count}", f"lost {shares('lost')}"]
    if match["openings"] == "random" or (match["openings"] == "none" and match["start"] != "draw"):
        lines.append(f"the start is a {match['start']} for the goats, so some losses are forced")
        lines.append(f"got less than the exact value in {shares('fell_short')}")
    mistakes = list(dict.fromkeys(map(_mistake_text, match["losses"])))
    lines += mistakes[:LOSSES_SHOWN]
    if len(mistakes) > LOSSES_SHOWN:
        lines.append(f"and {len(mistakes) - LOSSES_SHOWN} more; --json lists them all")
    return "\n  ".join(lines)


def _mistake_text(loss: dict[str, Any]) -> str:
    if not (move := loss["first_losing_move"]):
        return f"as {loss['side']}: {loss['reason']}"
    better = " ".join(move["optimal_moves"])
    return f"ply {move['ply']}, {move['position']}: {move['move']} loses (best: {better})"
