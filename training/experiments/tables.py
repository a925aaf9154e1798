"""A comparison's report as a table: for a terminal, a spreadsheet and LaTeX."""

import math
from pathlib import Path
from typing import Any

from ...support.errors import InputError
from ...support.files import write_atomically
from ...support.reporting import aligned, csv_text, printable

Report = dict[str, Any]
_LEGEND = "+- gives the 95% interval over seeds, which takes two that differ."
_LATEX = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: f"${letter}$" for letter in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, they would pass for options of the line break
)


def records(report: Report) -> list[dict[str, Any]]:
    """A row of unrounded numbers for each group and metric."""
    rows = []
    for group in report["groups"]:
        for metric in report["metrics"]:
            own, change = group["metrics"][metric] or {}, group["differences"].get(metric) or {}
            row = {"group": group["label"], "metric": report["labels"][metric], "seeds": len(group["runs"])}
            row |= {key: own.get(key) for key in ("mean", "low", "high")}
            row |= {"difference": change.get("mean")}
            rows.append(row | {f"difference_{key}": change.get(key) for key in ("low", "high")})
    return rows


def as_text(report: Report) -> str:
    means, changes = _sections(report)
    table = means + [[""] * len(means[0])] * bool(changes) + changes
    return f"{aligned(table)}\n\n{_LEGEND}"


def save_table(report: Report, path: Path) -> None:
    check_table_name(path)
    rows = records(report)
    as_csv = csv_text([rows[0].keys(), *(row.values() for row in rows)])
    write_atomically(path, as_csv if path.suffix.lower() == ".csv" else _as_latex(report))


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tex"):
        raise InputError(f"Cannot write a table to {path}. End its name with .csv or .tex.")


def _as_latex(report: Report) -> str:
    """A `tabular` in the style of booktabs, with the notes as comments."""
    (headings, *means), changes = _sections(report)
    lines = [f"% {printable(note)}" for note in ("Needs \\usepackage{booktabs}.", _LEGEND, *report["notes"])]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}", r"\toprule"]
    lines.append(" & ".join(heading.translate(_LATEX) for heading in headings) + r" \\")
    for section in filter(None, (means, changes)):
        lines.append(r"\midrule")
        for name, *figures in section:
            formulas = [each and f"${each}$".replace("+-", r"\pm").replace(",", "{,}") for each in figures]
            lines.append(" & ".join([name.translate(_LATEX), *formulas]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _sections(report: Report) -> tuple[list[list[str]], list[list[str]]]:
    """The rows of means and the rows of differences, each under a row of headings."""
    labels = {name: printable(label) for name, label in report["labels"].items()}
    means, changes = [["", "seeds", "core-s", *(labels[metric] for metric in report["metrics"])]], []
    for group in report["groups"]:
        name = labels[group["name"]] + ("" if group["finished"] else " (unfinished)")
        cost = "-" if group["core_seconds"] is None else f"{group['core_seconds']:,.0f}"
        means.append([name, str(len(group["runs"])), cost, *map(_cell, group["metrics"].values())])
        if group["differences"]:
            changes.append([name, "", "", *(_cell(each, "+") for each in group["differences"].values())])
    heading = [f"minus {labels[report['baseline']]}", *[""] * (len(means[0]) - 1)]
    return means, changes and [heading, *changes]


def _cell(estimate: dict[str, Any] | None, sign: str = "") -> str:
    if estimate is None:
        return "-"
    mean, high = estimate["mean"], estimate["high"]
    digits = 0 if max(abs(mean), abs(high or 0)) >= 20 else 3
    if high is None:
        return f"{mean:{sign}.{digits}f}"
    digits = max(digits, -math.floor(math.log10(high - mean)))  # so that it never rounds to +- 0
    return f"{mean:{sign}.{digits}f} +- {high - mean:.{digits}f}"
