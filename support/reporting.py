"""Tables for the terminal and for spreadsheets, and what plots have in common."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_PLOT_FORMATS = (".png", ".svg", ".pdf")


def aligned(rows: Sequence[Sequence[object]], left: Collection[int] = (0,)) -> str:
    """Columns padded to one width. Those numbered in `left` are text, and the others figures."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            str(cell).ljust(width) if column in left else str(cell).rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula is given a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def printable(text: str) -> str:
    r"""Other people's text for a terminal, with its control codes spelled out.

    >>> print(printable("\x1b[2Jé"))
    \x1b[2Jé
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def plain_label(text: str, width: int = 60) -> str:
    """Text that fits a plot, and that matplotlib will not read as mathematics."""
    return (text if len(text) <= width else "..." + text[3 - width :]).replace("$", r"\$")


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"Cannot draw {path}. End its name with one of {', '.join(_PLOT_FORMATS)}.")


def save_figure(figure: "Figure", path: Path, dpi: int = 110) -> None:
    from matplotlib import rc_context

    check_plot_name(path)
    picture = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # TrueType: publishers refuse the default, Type 3
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=dpi)
    write_atomically(path, picture.getvalue())
