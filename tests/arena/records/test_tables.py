"""Tables of games and of positions, as suites and as opening books."""

import csv
import io
import random

import pytest

from baghzero.arena.grading.suites import read_suite
from baghzero.arena.match.openings import OpeningBook
from baghzero.arena.records import NOTATIONS, GameRecord, format_games, parse_games
from baghzero.arena.records.position_files import parse_position_rows
from baghzero.env import Game, InputError
from baghzero.env.rules import STANDARD

START = "TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0"
BEFORE_CAPTURE = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @19 c0"
AFTER_CAPTURE = "XXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @19 c1"
RESULTS = """\
game_id,winner,reason,moves,move_history,tiger_algorithm,tiger_config,goat_algorithm
a06794b5,TIGER,STANDARD,16,"p23,m4031,p40,m0010,p20,m1030c20,p11,m3121,p02,m2101c11,p12,m0103c02,p34,\
m4424c34,p20,m3010c20",minimax,"{""max_depth"": 2}",mcts
b1,GOAT,timeout,1,p23,mcts,,minimax
"""


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def names(moves):
    return " ".join(map(str, moves))


def test_a_table_of_results_with_points_as_digits():
    captures, timeout = parse_games(RESULTS)
    assert names(captures.game.moves) == "C4 E1D2 E1 A1B1 C1 B1D1 B2 D2C2 A3 C2A2 B3 A2A4 D5 E5C5 C1 D1B1"
    assert (captures.result, captures.reason) == ("tiger", "captures")
    assert (timeout.result, timeout.reason) == ("goat", "timeout")
    expected = {"Goat": "mcts", "Tiger": "minimax", "GameId": "a06794b5", "TigerConfig": '{"max_depth": 2}'}
    assert expected.items() <= captures.headers.items()
    assert parse_games(format_games([captures]))[0].headers == captures.headers


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("notation", [*NOTATIONS, "list"])
def test_a_column_of_moves_in_each_notation(notation, delimiter):
    games = [["B1", "A1C1", "C3"], ["C3"], ["C2", "E1D1"]]
    cells = [
        str(moves) if notation == "list" else format_games([GameRecord(Game(moves=moves))], notation)
        for moves in games
    ]
    text = "Club night\nRound one\n\n" + table([["No", "Moves"], *enumerate(cells), ["", ""]], delimiter)
    assert [names(record.game.moves) for record in parse_games(text)] == [*map(names, games)]


def test_columns_give_the_rules_and_the_start():
    rows = [
        ["rules", "start", "moves", "final position"],
        ["no-repeat", BEFORE_CAPTURE, "A1×C1", AFTER_CAPTURE],
    ]
    (record,) = parse_games(table(rows))
    assert (record.game.rules.name, str(record.game)) == ("no-repeat", AFTER_CAPTURE)


def test_a_column_whose_heading_cannot_name_a_header_is_kept():
    (record,) = parse_games("moves,टिप्पणी,2nd try\nC3,राम्रो,no")
    assert {"टिप्पणी: राम्रो", "2nd_try: no"} <= set(record.headers.values())


def test_a_row_without_moves_is_named(caplog):
    assert len(parse_games("id,moves\n1,C3\n2,\n3,C2")) == 2
    assert "Game 2 has no moves" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RESULTS.replace("TIGER", "GOAT"), "Game 1, line 2: .*GOAT.*'tiger'"),
        (RESULTS.replace(",p23,", ",p00,"), "Game 2, line 3: move 1 .*occupied"),
        ("id,moves\n1,C3,A1B1", "3 cells"),
        ("id,moves\n1,abandoned", "not a game"),
        ("id,moves\n1,1. C3 * 1. C2 *", "more than one game"),
        ("id,moves\n1,48", "no moves"),
        (f"moves,final_position\nC3,{AFTER_CAPTURE}", "lead to"),
    ],
)
def test_a_row_that_does_not_add_up_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_games(text)


@pytest.mark.parametrize("heading", ["optimal_moves", "best_moves", "Best Move", "bm"])
def test_a_suites_moves_under_their_usual_headings(tmp_path, caplog, heading):
    rows = [
        ["FEN", "value", heading, "note"],
        [BEFORE_CAPTURE, "win", "A1xC1", "Looks quiet,\n\n# but is not"],
    ]
    (path := tmp_path / "suite.csv").write_text(table([*rows, [START, "draw", "C3 C1", ""]]))
    assert [names(problem.optimal) for problem in read_suite(path, STANDARD)] == ["A1C1", "C3 C1"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("heading", "named"), [("good_replies", "good_replies"), ("", "column_3"), ("value", "column_3")]
)
def test_a_column_that_a_suite_does_not_use_is_named(tmp_path, caplog, heading, named):
    (path := tmp_path / "suite.csv").write_text(f"position,value,{heading}\n{START},draw,C3")
    assert [problem.optimal for problem in read_suite(path, STANDARD)] == [()]
    assert named in caplog.text


def test_any_cells_come_back_with_their_lines():
    rng = random.Random(0)
    for _ in range(200):
        notes = ["".join(rng.choices('ab"\n#,;\t', k=rng.randrange(8))) for _ in range(4)]
        text = table([["position", "note"], *([START, note] for note in notes)], rng.choice(",;\t"))
        rows = parse_position_rows(text, "text", STANDARD)
        assert [row.columns["note"] for row in rows] == [note.strip() for note in notes]
        assert all(text.split("\n")[row.line_number - 1].startswith(START) for row in rows)


def test_a_stray_quote_swallows_no_row():
    text = f'position\tnote\n{START}\t"never closed\n{BEFORE_CAPTURE}\t"Quiet" move\n{AFTER_CAPTURE}\n'
    assert len(parse_position_rows(text, "text", STANDARD)) == 3


def test_a_million_empty_rows_and_a_very_long_line(tmp_path):
    """In quadratic time these would take hours."""
    (path := tmp_path / "suite.csv").write_text(
        "\n" * 10**6 + f"position,value\n{START},draw" + "\n ," * 10**5
    )
    assert len(read_suite(path, STANDARD)) == 1
    assert len(parse_position_rows("a" * 10**6 + f"\n{START}", "text", STANDARD)) == 1
    for junk in ("a", "/", "( ", "[a “"):
        with pytest.raises(InputError):
            parse_position_rows(junk * 10**6, "text", STANDARD)
        with pytest.raises(InputError):
            parse_games(junk * 10**6)


def test_another_kind_of_file_is_refused_with_what_is_read(caplog):
    with pytest.raises(InputError, match="OBX"):
        parse_position_rows('{\n "positions": [{"board": ["GTGGT", "GGGGG"]}]\n}', "text", STANDARD)
    assert not caplog.text


def book(tmp_path, text, rules=STANDARD):
    (path := tmp_path / "book").write_text(text, encoding="utf-8")
    openings = OpeningBook(path, rules, seed=0)
    return sorted({(str(Game(openings[n].start)), names(openings[n].moves)) for n in range(4)})


@pytest.mark.parametrize(
    "text",
    [
        '[Event "1/2"]\n\n1. B1 A1C1 $1 (1... E1E2) *\n\n[Event "Two"]\n\n1. C3 *',
        "B1 A1C1 *\nC3 *",
        "B1 A1C1\nC3",
        f'[Event "Set up"]\n[FEN "{START}"]\n1. B1 A1C1 *\n\n1. C3 *',
        "My book\nB1 A1×C1\n\n1. G33",
        "name,moves\none,B1 A1XC1\ntwo,p22",
        f"position\tmoves\n{AFTER_CAPTURE}\tB1 A1XC1\nT3T/5/2G2/5/T3T t 19 0\t1. C3",
        f"{START} B1 A1C1\n{START} 1. C3",
    ],
)
def test_games_as_an_opening_book(tmp_path, text):
    assert book(tmp_path, text) == [(START, "B1 A1C1"), (START, "C3")]


@pytest.mark.parametrize("title", ["", "Openings without C3\n", "```\n"])
@pytest.mark.parametrize("tail", ["", " - #", ",C3,C2"])
def test_positions_a_move_apart_stay_separate_openings(tmp_path, title, tail):
    text = f"{title}{START}{tail}\n{BEFORE_CAPTURE}{tail}"
    assert book(tmp_path, text) == [(BEFORE_CAPTURE, ""), (START, "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RESULTS, r"Game 1: The opening .* ends the game \(captures"),
        ('[Rules "aadu-puli"]\n1. A2 *', "another board"),
        ("1. C3 *\n1. C3 C3", "Game 2, move 1"),
        (f"{START[3:]}\n{START}", "line 1.*not a position"),
    ],
)
def test_a_bad_book_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        book(tmp_path, text)
