"""A grade's report, as text and as a picture."""

from pathlib import Path
from typing import Any

from ...support.reporting import COLOURS, aligned, plain_label, save_figure

LOSSES_SHOWN = 5
_OPPONENTS = ("perfect", "hunter")
STARTS = {"from_openings": "the drawn openings", "from_start": "the start"}
_STAGES = {"in_hand": "goats in hand", "captured": "goats captured"}


def summarise_grade(report: dict[str, Any]) -> str:
    parts = []
    if report["positions"]:
        parts.append(_moves(report))
        parts += [_errors(report, stage) for stage in _STAGES]
    if report["against"]:
        parts.append(_difference(report))
    if report["value_accuracy"]:
        parts.append(_value_head(report))
    for opponent in _OPPONENTS:
        matches = report[f"versus_{opponent}"] or {}
        parts += [_match(opponent, start, match) for start, match in matches.items()]
    return "\n\n".join([*parts, "In brackets: 95% intervals."])


def save_error_plot(report: dict[str, Any], path: Path) -> None:
    """Each side's share of wrong moves, through the game and by captures."""
    from matplotlib.figure import Figure  # slow to import
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 4), layout="constrained")
    panels = figure.subplots(1, len(_STAGES), sharey=True)
    for axes, (stage, title) in zip(panels, _STAGES.items(), strict=True):
        names = _stage_names(report, stage)
        for shift, colour, side in zip((-0.2, 0.2), COLOURS, ("goat", "tiger"), strict=False):
            rows = report[f"errors_by_{stage}"].get(side, [])
            places = [names.index(row[stage]) + shift for row in rows]
            axes.bar(places, [row["rate"] for row in rows], 0.4, color=colour, label=f"{side}s to move")
            lows, highs = ([row[bound] for row in rows] for bound in ("rate_low", "rate_high"))
            axes.vlines(places, lows, highs, color="0.15", linewidth=1)
        axes.set_xticks(range(len(names)), list(map(str, names)))
        axes.set_xlabel(title)
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("moves that give up the result")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    # The interval of a stage with a few positions must not flatten every bar.
    tallest = max(bar.get_height() for axes in panels for bar in axes.patches)
    panels[0].set_ylim(0, min(1.5 * tallest, 1) or None)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    agent = plain_label(report["agent"], 50)
    figure.suptitle(
        f"{agent}: errors in {report['positions']:,} positions, with 95% intervals", size="medium"
    )
    save_figure(figure, path)


def _bounded(entry: dict[str, Any], name: str, key: str | None = None, style: str = ".1%") -> str:
    """The figure under `name`, or under `key` within it, with its interval."""
    found = (entry[name + ending] for ending in ("", "_low", "_high"))
    value, low, high = (format(each if key is None else each[key], style) for each in found)
    return f"{value} ({low} to {high})"


def _by_group(report: dict[str, Any], name: str, style: str) -> str:
    return aligned(
        [(f"  {group.replace('_', ' ')}", _bounded(report, name, group, style)) for group in report[name]]
    )


def _moves(report: dict[str, Any]) -> str:
    return (
        f"{report['agent']}: {report['optimal']:.1%} optimal in {report['positions']:,} positions "
        f"({report['optimal_low']:.1%} to {report['optimal_high']:.1%})\n"
    ) + _by_group(report, "by_group", ".1%")


def _difference(report: dict[str, Any]) -> str:
    shown = report["difference_low"] > 0 or report["difference_high"] < 0
    verdict = ("better" if report["difference"] > 0 else "worse") if shown else "no clear difference"
    return (
        f"{report['against']}: {_bounded(report, 'against_optimal')} optimal in the same positions\n"
        f"{report['agent']} minus that, paired: {_bounded(report, 'difference', style='+.2%')}, {verdict}\n"
    ) + _by_group(report, "difference_by_group", "+.2%")


def _stage_names(report: dict[str, Any], stage: str) -> list[Any]:
    """Those that either side has, in the order in which a game meets them."""
    names = {row[stage] for rows in report[f"errors_by_{stage}"].values() for row in rows}
    return sorted(names, key=lambda name: int(str(name).partition("-")[0]), reverse=stage == "in_hand")


def _errors(report: dict[str, Any], stage: str) -> str:
    by_side = report[f"errors_by_{stage}"]
    table = {name: [f"  {name}"] for name in _stage_names(report, stage)}
    header = [f"Errors by {_STAGES[stage]}"]
    for side, rows in by_side.items():
        header += [f"as {side}", ""]
        cells = {
            row[stage]: [f"{row['errors']:,}/{row['positions']:,}", _bounded(row, "rate")] for row in rows
        }
        for name, line in table.items():
            line += cells.get(name, ["", ""])
    return aligned([header, *table.values()])


def _value_head(report: dict[str, Any]) -> str:
    by_side = report["value_calibration"]
    title, found = ("Value head", "likeliest") if report["value_source"] == "wdl" else ("Value", "nearest")
    rows = [["  truth", f"found {found}", *(f"mean value as {side}" for side in by_side)]]
    for value in report["value_accuracy"]:
        means = [
            _bounded(own[value], "mean", style="+.2f") if value in own else "" for own in by_side.values()
        ]
        rows.append([f"  {value}", _bounded(report, "value_accuracy", value), *means])
    return f"{title}, in {report['value_positions']:,} positions\n{aligned(rows)}"


def _match(opponent: str, start: str, match: dict[str, Any]) -> str:
    count = f"{match['games']} games ({match['distinct_games']} distinct)"
    origin = "random openings (no drawn one was found)" if match["openings"] == "random" else STARTS[start]
    lines = [f"Against {opponent} from {origin}, {count}", f"  lost {_on_each_side(match, 'lost')}"]
    if match["openings"] == "random" or (match["openings"] == "none" and match["start"] != "draw"):
        lines.append(f"  the start is a {match['start']} for the goats, so some losses are forced")
        lines.append(f"  got less than the exact value in {_on_each_side(match, 'fell_short')}")
    mistakes = list(dict.fromkeys(map(_mistake, match["losses"])))
    lines += mistakes[:LOSSES_SHOWN]
    if len(mistakes) > LOSSES_SHOWN:
        lines.append(f"  and {len(mistakes) - LOSSES_SHOWN} more; --json lists them all")
    return "\n".join(lines)


def _on_each_side(match: dict[str, Any], name: str) -> str:
    sides = [side for side in ("tiger", "goat") if match[f"{name}_as_{side}"] is not None]
    return " and ".join(f"{_bounded(match, f'{name}_as_{side}')} as {side}" for side in sides)


def _mistake(loss: dict[str, Any]) -> str:
    if not (move := loss["first_losing_move"]):
        return f"  as {loss['side']}: {loss['reason']}"
    better = " ".join(move["optimal_moves"])
    return f"  ply {move['ply']}, {move['position']}: {move['move']} loses (best: {better})"
