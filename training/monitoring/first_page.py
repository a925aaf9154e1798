"""The six charts of TensorBoard's Custom Scalars tab, in the form that `add_custom_scalars` takes."""

from itertools import islice

Chart = tuple[str, list[str]]
_CHARTS_IN_A_ROW = 3


def first_page(graded: bool, rated: bool) -> dict[str, dict[str, Chart]]:
    """For each question, the first three charts that this run can draw."""
    gains = [
        (graded, "Moves per error, with search", _band("grade/moves_per_error")),
        (graded, "Moves per error, bare policy", _band("grade/bare_moves_per_error")),
        (rated, "Rating (Elo)", _lines("match/rating")),
        (True, "Policy loss", _lines("loss/policy")),
        (True, "Value loss", _lines("loss/value")),
        (True, "Samples so far", _lines("totals/samples")),
    ]
    sides = [
        (graded, "Moves per error, by side", _lines("grade/moves_per_error_as_(goat|tiger)")),
        (rated, "Games lost on the ladder, by side", _lines("ladder/lost_as_(goat|tiger)")),
        (True, "Wins in self-play, by side", _lines("selfplay/(goat|tiger)_wins")),
        (True, "Entropy of the policy and its target", _lines("loss/(policy|target)_entropy")),
        (True, "Game length", _lines("selfplay/game_length")),
    ]
    return {"Is it still improving?": _row(gains), "On which side, and is anything wrong?": _row(sides)}


def _row(candidates: list[tuple[bool, str, Chart]]) -> dict[str, Chart]:
    drawable = ((title, chart) for has_curves, title, chart in candidates if has_curves)
    return dict(islice(drawable, _CHARTS_IN_A_ROW))


def _band(name: str) -> Chart:
    return "Margin", [name, f"{name}_low", f"{name}_high"]


def _lines(pattern: str) -> Chart:
    return "Multiline", [f"^{pattern}$"]
