import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import DATA

from baghzero.env import Game, InputError, Rules, load_rules, perft, render_image, render_text

FIXTURE = DATA / "rules-v1.toml"
TEXT = FIXTURE.read_text()


def test_settings_change_a_named_rule_set():
    rules = load_rules(" Aadu_Puli: captures-to-win = 6, repetition=Forbidden,move_limit=200,")
    assert rules == Rules(load_rules("aadu-puli").board, 6, "forbidden", 200)
    assert load_rules("standard:repetition=forbidden").name == "no-repeat"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("", "Choose from"),
        ("norepeat", "Did you mean 'no-repeat'"),
        ("move_limit=9", "Settings follow a name"),
        ("missing.toml:move_limit=9", "Cannot read missing.toml"),
        ("standard:move_limit", "like move_limit=200"),
        ("standard:move_limt=9", "Did you mean 'move_limit'"),
        ("standard:move_limit=9,move_limit=8", "twice"),
        ("standard:move_limit=-1", "from 1 to 10000"),
        ("standard:move_limit=" + "9" * 5000, "from 1 to 10000"),
        ("aadu-puli:captures_to_win=16", "from 1 to 15"),
        ("standard:repetition=forbiden", "Did you mean 'forbidden'"),
        (None, "by name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_specs_are_named(spec, words):
    with pytest.raises(InputError, match=words):
        load_rules(spec)


def test_a_version_1_file_opens():
    game = Game(rules=FIXTURE, moves=["B2"])
    assert (game.rules.captures_to_win, game.rules.repetition, game.rules.move_limit) == (2, "forbidden", 60)
    assert str(game) == "T/XGX/XXX/XXX t @4 c0"
    assert list(map(str, game.legal_moves())) == ["A1A2", "A1C2", "A1B3"]
    assert Rules.from_dict(json.loads(json.dumps(game.rules.to_dict()))) == game.rules


def test_a_file_that_describes_the_south_indian_board_has_its_perft(tmp_path):
    rows = ["A2 B2 C2 D2 E2 F2", "F3-E3-D3-C3-B3-A3", "a4, b4, c4, d4, e4, f4", ["A5", "B5", "C5", "D5"]]
    rays = ["A1 B2 B3 B4 A5", "A1 C2 C3 C4 B5", "A1 D2 D3 D4 C5", "A1 E2 E3 E4 D5"]
    lines, path, found = [*rows, *rays, "A2 A3 A4", "F2 F3 F4"], tmp_path / "own.toml", set()
    for order in (lines, lines[::-1]):
        path.write_text(f"[board]\nrows = [1, 6, 6, 6, 4]\nlines = {order}\ntigers = 'A1 C2 D2'\ngoats = 15")
        found.add(load_rules(path))
    (rules,) = found
    assert perft(Game(rules=rules), 5) == 351590


def test_the_largest_board_plays_to_the_last_capture(tmp_path):
    names = [f"{column}{row}" for row in "1234" for column in "ABCDEFGH"]
    lines = [" ".join(names[start : start + 8]) for start in range(0, 32, 8)]
    path = tmp_path / "large.toml"
    path.write_text(
        f"captures_to_win = 31\n[board]\nrows = [8, 8, 8, 8]\nlines = {lines}\ntigers = 'A4'\ngoats = 31"
    )
    shuffle = ["G4H4", "A1B1", "H4G4", "B1A1"]
    game = Game("TXXXXXXX/XXXXXXXX/XXXXXXXX/XXXXXXGX g @0 c30", rules=path, moves=shuffle * 2)
    assert game.outcome.termination == "repetition"
    game = Game("XXXXXXXX/XXXXXXXX/XXXXXXXX/XXXXXTGX t @0 c30", rules=path, moves=["F4H4"])
    assert game.outcome.termination == "captures"
    assert ".---T\n" in render_text(game) and render_image(game, 64).size == (64, 64)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_and_name_them(tmp_path, encoding):
    path = tmp_path / "règles: size=10.toml"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_rules(str(path)) == load_rules(FIXTURE)
    assert load_rules(f"{path}:move_limit=7").move_limit == 7


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 2\nnovelty = true", "version 2.*Upgrade"),
        (TEXT, "", "sets nothing"),
        (TEXT, "board = 'adu-puli'", "Did you mean 'aadu-puli'"),
        ("[board]", "[board", "not valid TOML"),
        ("goats = 5", "goat = 5", "Did you mean 'goats'"),
        ("goats = 5", "", "board.goats: Field required"),
        ("goats = 5", "goats = true", "board.goats: .*integer"),
        ("goats = 5", "goats = 32", "1 to 31"),
        ("goats = 5", "goats = 5\nmove_limit = 9", r"above \[board\]"),
        ("[1, 3, 3, 3]", "[1, 3, 3, 3000000000]", "board.rows"),
        ('"A1 A2 A3 A4"', '"A1 A2 A3 A9"', "no point 'A9'"),
        ('"A1 A2 A3 A4"', '"A1 A2 A1"', "A1 twice"),
        ('"A1 A2 A3 A4"', '"A1", "A2"', "two points or more"),
        ('"A1 A2 A3 A4"', '"A1 B2"', "overlap"),
        ('tigers = "A1"', 'tigers = ""', "needs a tiger"),
        ("C4 = [2, 4]", "", "lacks C4"),
        ("C4 = [2, 4]", "C4 = [0, 4]", "one place"),
        ("C4 = [2, 4]", "C4 = [nan, 4]", "board.coordinates"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_files_are_named(tmp_path, old, new, words):
    path = tmp_path / "bad.toml"
    path.write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=f"bad.toml.*{words}"):
        load_rules(path)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 4), st.text('AB1409 -.,"[]=\n', max_size=3))
def test_a_damaged_file_is_refused_in_a_line_or_plays(tmp_path_factory, start, length, patch):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text(TEXT[:start] + patch + TEXT[start + length :])
    try:
        game = Game(rules=path)
    except InputError as error:
        assert "damaged.toml" in str(error) and "\n" not in str(error)
    else:
        assert render_text(game.after(game.legal_moves()[0])).count("T") >= 2
