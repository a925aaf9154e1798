"""Boards other than the standard one: their values, their folders, and the commands on them."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from places import DATA
from plain_solver import solve_plainly
from small_games import OBLONG, SQUARE, grid_rules, small_table

from baghzero.arena.grading.suites import label, shipped_suite
from baghzero.env import Game, InputError, Position, load_rules
from baghzero.env.kernels import canonical
from baghzero.env.rules import STANDARD
from baghzero.solver import build, find_table, open_table
from baghzero.solver.folders import table_folder
from baghzero.solver.sliding import solve_sliding
from baghzero.solver.sliding_cubes import solve_sliding_on_cubes

AADU_PULI = load_rules("aadu-puli")
# Aadu Puli in small: an apex, two rays, rows that reach past them, and sides.
SMALL_PULI = """
captures_to_win = 2
[board]
rows = [1, 4, 4, 2]
lines = ["A2 B2 C2 D2", "A3 B3 C3 D3", "A4 B4", "A1 B2 B3 A4", "A1 C2 C3 B4", "A2 A3", "D2 D3"]
tigers = "A1 B2"
goats = 6
"""
SMALL_PULI_LINES = [(1, 2, 3, 4), (5, 6, 7, 8), (9, 10), (0, 2, 6, 9), (0, 3, 7, 10), (1, 5), (4, 8)]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", str(tmp_path / "tables"))
    return tmp_path / "tables"


@pytest.fixture
def small_puli(tmp_path):
    (path := tmp_path / "small.toml").write_text(SMALL_PULI)
    return path


def position_of(points, in_hand, captured, mover):
    tigers, goats = (sum(1 << at for at, piece in enumerate(points) if piece == kind) for kind in "TG")
    return Position(tigers, goats, in_hand, captured, "GT".index(mover))


def test_a_small_aadu_puli_agrees_with_a_plain_solver(small_puli):
    plain = solve_plainly(("T.T........", 6, 0, "G"), SMALL_PULI_LINES, 2)
    truth = {position_of(*position): solution for position, solution in plain.items()}
    table = small_table(load_rules(small_puli))
    assert {value for value, _ in truth.values()} == {-1, 0, 1}
    assert table.values(list(truth)).tolist() == [value for value, _ in truth.values()]
    decided = [position for position, (_, plies) in truth.items() if plies and not position.in_hand]
    for position, moves in zip(decided, table.solve_moves(decided), strict=True):
        assert (
            max(moves.values(), key=lambda move: (move.value, -move.value * (move.plies or 0)))
            == truth[position]
        )


@pytest.mark.parametrize(
    "rules",
    [
        replace(SQUARE, captures_to_win=6),
        grid_rules(3, 3, tigers=(0, 4), goats=9, captures=4),
        grid_rules(4, 4, tigers=(0, 15), goats=11, captures=3),
    ],
    ids=["every goat to capture", "more goats than points", "fourteen axes"],
)
def test_both_methods_for_sliding_give_the_same_entries(rules):
    with ThreadPoolExecutor(2) as threads:
        expected = solve_sliding(rules, threads, lambda settled: None)
        assert (solve_sliding_on_cubes(rules, threads, lambda settled: None) == expected).all()
    assert expected.max() > 4


def test_tables_live_side_by_side_with_one_of_format_1(home):
    shutil.copytree(DATA / "table-v1", home)
    before = {path: path.read_bytes() for path in home.iterdir()}
    others = (SQUARE, replace(SQUARE, captures_to_win=3), replace(OBLONG, captures_to_win=1))
    for rules in others:
        assert find_table(rules) is None
        build.solve(rules=rules)
    for rules in (OBLONG, *others):
        table = find_table(rules)
        assert table.rules == rules == pickle.loads(pickle.dumps(table)).rules
        assert open_table(table.folder, rules).folder == open_table(home, rules).folder == table.folder
    assert open_table().rules == OBLONG and find_table() is None
    assert all(path.read_bytes() == data for path, data in before.items())


def test_rules_with_the_same_values_share_a_table(home):
    build.solve(rules=replace(SQUARE, repetition="allowed", move_limit=30))
    renamed = replace(SQUARE, board=replace(SQUARE.board, name="../other"))
    assert build.solve(rules=renamed) == []
    assert open_table(home).folder == find_table(SQUARE).folder
    assert find_table(replace(SQUARE, repetition="forbidden")) is None
    with pytest.raises(InputError, match="missing"):
        open_table()  # the standard table, unless a folder is named


def test_the_names_of_folders_never_change(home):
    assert table_folder(rules=STANDARD) == home
    assert table_folder(rules=AADU_PULI) == home / "aadu-puli-5-captures"
    assert table_folder(rules=SQUARE) == home / "board-6d65b68f4ce8-2-captures"


def test_a_damaged_table_is_not_overwritten_by_another_game(home):
    shutil.copytree(DATA / "table-v1", home)
    (home / "table.json").write_text("{")
    build.solve(rules=SQUARE)
    assert (home / "in-hand-00.bin").read_bytes() == (DATA / "table-v1" / "in-hand-00.bin").read_bytes()


def test_a_board_too_large_is_refused_before_any_work(home):
    with pytest.raises(InputError, match="GB of memory"):
        build.solve(rules=grid_rules(4, 8, tigers=tuple(range(12)), goats=15, captures=5))


def test_every_command_works_on_a_board_of_ones_own(cli, small_puli, tmp_path):
    options = ("--rules", small_puli, "--table", tmp_path / "tables", "--json")
    rules = load_rules(small_puli)
    assert "baghzero solve" in cli("grade", "random", *options).err
    start = json.loads(cli("solve", *options).out)["start"]
    (positions := tmp_path / "positions").write_text(str(Game(rules=rules)))
    assert json.loads(cli("probe", "--positions", positions, *options).out)["positions"][0]["value"] == start

    grade = ("grade", "perfect", *options, "--workers", 1)
    report = json.loads(cli(*grade, "--games", 4).out)
    assert report["optimal"] == 1 and report["positions"] > 100
    for match in (*report["versus_perfect"].values(), *report["versus_hunter"].values()):
        assert match["fell_short_as_tiger"] == match["fell_short_as_goat"] == 0
    assert json.loads(cli("grade", "random", *options, "--workers", 1, "--games", 0).out)["optimal"] < 0.7
    found = json.loads(cli("exploit", "random", "--side", "goat", "--budget", 20, *options).out)["as_goat"]
    assert open_table(tmp_path / "tables").values([Game(found["position"], rules=rules).position]) == 0
    both = json.loads(cli("exploit", "random", "--budget", 20, *options).out)
    assert both["as_goat"] == found
    assert both == json.loads(cli("exploit", "random", "--budget", 20, "--workers", 0, *options).out)


def test_a_saved_suite_is_refused_under_other_rules(cli, small_puli, home, tmp_path):
    more_captures = f"{small_puli}:captures_to_win=3"
    for rules in (small_puli, more_captures):
        cli("solve", "--rules", rules)
    grade = ("grade", "random", "--workers", 1, "--games", 0, "--rules")
    assert cli(*grade, small_puli, "--fresh", 8, "--save-suite", tmp_path / "suite.tsv").status == 0
    assert cli(*grade, small_puli, "--suite", tmp_path / "suite.tsv").status == 0
    refused = cli(*grade, more_captures, "--suite", tmp_path / "suite.tsv")
    assert refused.status == 2 and "2-captures" in refused.err


def test_aadu_puli_is_graded_without_its_table(cli, home):
    assert shipped_suite(AADU_PULI) and not shipped_suite(replace(AADU_PULI, captures_to_win=6))
    suite = shipped_suite(AADU_PULI)
    assert len({canonical(AADU_PULI.tables, problem.position)[0] for problem in suite}) == 5000
    result = cli("grade", "random", "--rules", "aadu-puli", "--workers", 1, "--json")
    report = json.loads(result.out)
    assert report["positions"] == 4000 and len(report["by_group"]) == 4
    assert "baghzero solve --rules aadu-puli" in result.err
    assert cli("grade", "random", "--rules", "aadu-puli", "--suite", "final").status == 2


@pytest.mark.skipif(not find_table(AADU_PULI), reason="needs `baghzero solve --rules aadu-puli`")
def test_the_shipped_suite_agrees_with_the_table():
    part = shipped_suite(AADU_PULI)[::10]
    labelled = label(open_table(rules=AADU_PULI), [problem.position for problem in part])
    assert labelled == [problem._replace(game=None) for problem in part]
