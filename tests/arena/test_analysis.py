import json

import pytest
from places import DATA

from baghzero.agents.base import Decision
from baghzero.arena import analysis, grade
from baghzero.arena.analysis import analyze_game
from baghzero.arena.analysis_text import format_analysis
from baghzero.arena.records import GameRecord
from baghzero.env import Game

VALUES = {"win": 1, "draw": 0, "loss": -1}
SLIDING = "GGGGG/GGGGG/GGGGG/XGGGG/TXTTT g @0 c1"


class PlyCounter:
    """Values a position at a hundredth of its ply, which shows where each value came from."""

    def decide(self, games):
        assert games and not any(game.outcome for game in games)
        return [Decision(game.legal_moves()[0], value=game.ply / 100) for game in games]


class TableOf:
    """Stands in for the solver's table, which is too large to build in a test."""

    def __init__(self, value_of):
        self.value_of = value_of

    def move_values(self, position):
        return {move: self.value_of(position, move) for move in Game(position).legal_moves()}


def test_values_are_the_movers_across_batches_and_ranges(monkeypatch):
    monkeypatch.setattr(analysis, "BATCH_SIZE", 2)
    game = Game(moves=["B1", "A1C1", "C3", "C1D1", "A1"])
    reports = [entry.report() for entry in analyze_game(game, PlyCounter())]
    assert [(r["number"], r["side"], r["move"], r["value"], r["value_after"]) for r in reports] == [
        (1, "goat", "B1", 0.0, -0.01),
        (1, "tiger", "A1C1", 0.01, -0.02),
        (2, "goat", "C3", 0.02, -0.03),
        (2, "tiger", "C1D1", 0.03, -0.04),
        (3, "goat", "A1", 0.04, -0.05),
    ]
    assert {r["changed_result"] for r in reports} == {None}
    assert [entry.report() for entry in analyze_game(game, PlyCounter(), start=1, stop=4)] == reports[1:4]
    assert analyze_game(Game(), PlyCounter()) == []


def test_a_move_changes_the_result_exactly_when_the_reference_calls_it_not_optimal(reference):
    for row in reference("critical-positions.tsv")[:40]:
        value, optimal = VALUES[row["value"]], row["optimal_moves"].split()
        table = TableOf(lambda _, move, value=value, optimal=optimal: value - (move.name not in optimal))
        for move in Game(row["position"]).legal_moves():
            (entry,) = analyze_game(Game(row["position"], moves=[move]), PlyCounter(), table)
            assert entry.changed_result == (move.name not in optimal)
            assert set(entry.report()["optimal_moves"]) == set(optimal)


@pytest.mark.parametrize(
    ("tigers_value", "words"),
    [(1, "B5A5?? turned the tigers' win into a draw"), (-1, "tigers' loss into a draw, by repetition")],
)
def test_a_third_repetition_changes_the_result_although_the_table_has_no_history(tigers_value, words):
    game = Game(SLIDING, moves=["A3A4", "A5B5", "A4A3", "B5A5"] * 2)
    table = TableOf(lambda position, _: tigers_value if position.turn else -tigers_value)
    entries = analyze_game(game, PlyCounter(), table)
    assert [entry.changed_result for entry in entries] == [False] * 7 + [True]
    assert words in format_analysis(1, GameRecord(game), entries)


def test_analyze_command_without_the_table(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("baghzero.solver.find_table", lambda rules: None)
    path = tmp_path / "games.txt"
    path.write_text("C3 A1B1 *\nTXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @16 c4 B1 A1C1\n")
    run = cli("analyze", path, "--agent", "minimax:depth=2", "--game", 2, "--json")
    (report,) = json.loads(run.out)["games"]
    blunder, capture = report["moves"]
    assert (report["game"], report["exact"], report["headers"]["Result"]) == (2, False, "tiger")
    assert blunder["best_move"] != "B1" and blunder["value_after"] < -0.9
    assert (capture["best_line"], capture["value_after"]) == (["A1C1"], 1)
    assert "baghzero solve" in run.err
    text = cli("analyze", path, "--agent", "minimax:depth=2").out
    assert text.splitlines()[-2].split()[-2:] == ["-1.00", "A1C1"]  # shown for the goats


def likes_late_moves(game):
    """Values the legal moves at 0, 0.01, 0.02, ..., leaving the first untried."""
    tried = {move: place / 100 for place, move in enumerate(game.legal_moves()) if place}
    values = [tried.get(move, float("nan")) for move in game.rules.board.moves]
    return Decision(game.legal_moves()[-1], value=0.5, move_values=values)


def test_analyze_reads_the_mistakes_of_a_grade(cli, tmp_path, monkeypatch, reference):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path))
    agent, path = f"python:{__name__}:likes_late_moves", tmp_path / "mistakes.tsv"
    errors = round(12 * (1 - grade(agent, sample=12, mistakes=path)["optimal"]))
    positions = json.loads(cli("analyze", path, "--agent", agent, "--json").out)["positions"]
    assert len(positions) == errors > 1
    truths = {row["position"]: row for row in reference("critical-positions.tsv")}
    for found in positions:
        truth = truths[found["position"]]
        names = [move.name for move in Game(found["position"]).legal_moves()]
        assert (found["played"], found["best_move"], found["value"]) == (names[-1], names[-1], 0.5)
        assert [(move["move"], move["value"]) for move in found["moves"]] == [
            (name, place / 100 or None) for place, name in reversed(list(enumerate(names)))
        ]
        known = {move["move"]: move["exact"] for move in found["moves"] if move["exact"]}
        assert known == dict.fromkeys(truth["optimal_moves"].split(), found["exact"])
        assert found["exact"] == truth["value"]
    assert cli("analyze", path, "--game", errors + 1).status == 2


def test_a_mistake_is_shown_beside_the_tables_values(cli, monkeypatch):
    """The file was written by version 0.1.0."""
    table = TableOf(lambda _, move: -(move.name != "C5D5"))
    monkeypatch.setattr("baghzero.solver.find_table", lambda rules: table)
    agent = f"python:{__name__}:likes_late_moves"
    text = cli("analyze", DATA / "mistakes-v1.tsv", "--agent", agent, "--game", 2).out
    title, _, position, *moves = (line.split() for line in text.strip().splitlines())
    assert title[1:3] == ["2:", "GGGXG/GGTTG/GGXXG/GTXTG/GGGXG"] and position == ["position", "+0.50", "draw"]
    assert [move[0] for move in moves if move[2] != "loss"] == ["C5D5"]
    marks = {move[0]: move[3:] for move in moves}
    assert (marks["C5D5"], marks["C5C4"], moves[0][3:]) == (["optimal"], ["played"], ["chosen"])
    assert [move[1] for move in moves[-3:]] == ["+0.02", "+0.01", "-"]
