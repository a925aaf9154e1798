"""Records against texts whose meaning is known from the notations' own descriptions."""

import json
import re
from dataclasses import replace

import pytest
from PIL import Image, ImageChops, ImageStat
from places import DATA, ROOT

from baghzero.arena.records import NOTATIONS, GameRecord, format_games, parse_games, read_games
from baghzero.env import (
    Game,
    IllegalMoveError,
    InputError,
    NotationError,
    Rules,
    format_position,
    parse_position,
)
from baghzero.env.render import render_image

FIXTURE = DATA / "records-v1.pgn"
MOVES = "B1 A1C1 C3 C1D1"
OBX = """\
TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0 - #
TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @19 c0 mB1 #g1
XXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @19 c1 mA1C1(B1) #t1
XXTXT/XXXXX/XXGXX/XXXXX/TXXXT t @18 c1 mC3 #g2
XXXTT/XXXXX/XXGXX/XXXXX/TXXXT g @18 c1 mC1D1 #t2"""
SPELLINGS = {
    "baghchal": "1. G12 Bx1113 2. G33 B1314",
    "obx": OBX,
    "libbaghchal": "XXB5-A5C5-XXC3-C5D5",
    "moves": MOVES,
}
# Both sides can shuffle here for ever, and neither can capture on the left.
SLIDING = "GGGGG/GGGGG/GGGGG/XGGGG/TXTTT g @0 c1"


def moves_of(text, *arguments):
    return [" ".join(move.name for move in record.game.moves) for record in parse_games(text, *arguments)]


@pytest.mark.parametrize("notation", SPELLINGS)
def test_each_notation_is_spelled_as_its_authors_do(notation):
    text = SPELLINGS[notation]
    assert format_games([GameRecord(Game(moves=MOVES.split()))], notation) == text + "\n"
    assert moves_of(text) == moves_of(text, notation) == moves_of(text.lower()) == [MOVES]


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_opens_and_is_written_as_the_latest(version):
    resigned, set_up, custom = records = read_games(DATA / f"records-v{version}.pgn")
    assert list(resigned.headers) == ["Goat", "Tiger", "Seed", "Result", "Reason"]
    assert resigned.headers["Goat"] == 'runs/C:\\old "best" गोठालो'
    assert (resigned.result, resigned.reason, resigned.game.outcome) == ("tiger", "resignation", None)
    assert set_up.game.rules == Rules(repetition="forbidden", move_limit=50)
    assert set_up.game.positions[0].captured == 4
    assert (custom.game.rules.board.lines, custom.game.rules.captures_to_win) == (((0, 1, 2, 3),), 1)
    assert format_games(records) == (DATA / "records-v2.pgn").read_text(encoding="utf-8")


def test_rating_tools_find_both_players_and_a_score_in_every_game():
    endings = [
        {"Goat": "a", "Tiger": "b", "Result": "goat"},
        {"Tiger": "a", "Result": "tiger"},
        {"Result": "draw"},
        {},
    ]
    text = format_games(GameRecord(Game(moves=["B1"]), headers) for headers in endings)
    tags = re.findall(r'(?m)^\[(?:White|Black|Result) "(.*)"\]$', text)
    assert tags == ["a", "b", "1-0", "?", "a", "0-1", "?", "?", "1/2-1/2", "?", "?", "*"]


def test_white_and_black_are_the_goats_and_the_tigers():
    (record,) = parse_games('[White "Asha"]\n[Black "Bir"]\n[Result "0-1"]\n1. C3 0-1')
    assert (record.headers["Goat"], record.headers["Tiger"], record.result) == ("Asha", "Bir", "tiger")
    assert record.headers["White"] == "Asha"


@pytest.mark.parametrize(
    "text",
    [
        "1.G12 Bx1113 2.G33 B1314",
        "My best game, 25/12/2026\n\n1. g12\nbx1113 2.\n\ng33   b1314\n\n",
        "बाघचाल\n=====\n1. G12 Bx1113\n2. G33 B1314\nGoats lost interest",
        '[event "Final"]\n[GOAT “Asha”]\n\n1. B1?? {drops a goat: try C3} 1... A1xC1! 2. C3 C1-D1 *',
        "# from C3 onwards\n; another remark\n1) B1 A1C1 2) C3 C1D1",
        "1. B1 {a first try} A1C1 $1 2. C3 $14 (2. C4 A5B5 {also (barely) playable}) 2... C1D1 *",
        "1. B1 (1. C3 (1. C2 E1D1) 1... A1B1\n{or :-)} 2. B2 1-0) (1. A2)\n1... A1C1(1... A1A2) 2. C3 C1D1",
        "1. B1 A1C1\n  (a stronger move is hard to find)\n2. C3\n$2 {far too slow}\nC1D1 !? *",
        "1. B1 ; gives a goat (try C3\nA1C1 (1... E1E2 ; too slow :-)\n) 2. C3 C1D1\n* {goats left}",
        "1. B1;A1C1;2. C3;C1D1",
        "B1 A1×C1 C3 C1D1",
        "B1 A1 × C1 C3 C1D1",
        "p10,m0020c10,p22,m2030",
        "T3T/5/5/5/T3T g g20 c0 m\nB1 A1C1 C3 C1D1",
        "T3T/5/5/5/T3T g 20 0 1. B1 A1C1 2. C3 C1D1",
        "TG2T/5/5/5/T3T t g19 c0 mB1\n2T1T/5/5/5/T3T g g19 c1 mA1C1\n"
        "2T1T/5/2G2/5/T3T t g18 c1 m\n3TT/5/2G2/5/T3T g g18 c1 mC1D1",
        "B1, A1C1, C3, C1D1",
        "Moves\nB1\nA1C1\nC3\nC1D1",
        "Final, moves\n1. B1 A1C1 2. C3 C1D1",
        '"B1";"A1C1";"C3";"C1D1"',
        "B1\nA1C1\nC3\nC1D1",
        "B1\n\nA1C1\n\nC3\n\nC1D1",
        "\ufeffB1\xa0A1C1\r\nC3\tC1D1\r\n",
        "mB1 mA1C1(B1) mC3 mC1D1",
        "TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0\nmB1 mA1C1 mC3 mC1D1",
        "B3B/5/5/5/B3B G 0\n1. G12 Bx1113 2. G33 B1314",
        "XXB5-A5C5-\nXXC3-C5D5",
        "XXB5-A5C5\n-XXC3-C5D5",
        "XXB5-A5\nC5-XXC3-C5D5",
        "XXB5–A5C5–XXC3–C5D5",
        "XXB5 A5C5\nXXC3 C5D5",
        OBX.replace(" ", "\n"),
        OBX.replace("\n", "\n\n"),
        OBX.split("\n", 1)[1],
        re.sub(r" @\d+", "", OBX),
        re.sub(r" [m-].*", "", OBX),
        re.sub(r" #.*", "", OBX),
    ],
)
def test_a_game_as_people_save_it(text):
    assert moves_of(text) == moves_of(format_games(parse_games(text))) == [MOVES]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings(tmp_path, encoding):
    path = tmp_path / "partie été.txt"
    path.write_bytes(f"Finale d'été\r\n\r\n{SPELLINGS['baghchal']}\r\n".encode(encoding))
    assert format_games(read_games(path), "moves") == MOVES + "\n"


@pytest.mark.parametrize("between", ["\n", "\n\n", "\n\nGame 2\n"])
@pytest.mark.parametrize("notation", NOTATIONS)
def test_several_games(notation, between):
    text = format_games([GameRecord(Game(moves=MOVES.split()))], notation).strip()
    source = "moves" if (notation, between) == ("moves", "\n") else None
    assert moves_of(text + between + text, source) == [MOVES, MOVES]


@pytest.mark.parametrize("between", ["\n", " {a\n\nnote}\n", "\n{a note}\n", "\n# a remark\n"])
def test_a_typo_in_a_wrapped_game_does_not_make_two_games(between):
    text = f"C3 A1B1{between}C3 E5E4"
    line = text.count("\n") + 1
    with pytest.raises(NotationError, match=f"line {line}: .*--from moves"):
        parse_games(text)
    with pytest.raises(IllegalMoveError, match=f"line {line}: C3 is illegal"):
        parse_games(text, "pgn")
    assert moves_of(text, "moves") == moves_of(text.replace("B1", "B1 *")) == ["C3 A1B1", "C3 E5E4"]


def test_a_position_begins_a_game_unless_the_moves_above_lead_to_it():
    assert moves_of(f"B1 A1C1\n{SLIDING} A3A4") == ["B1 A1C1", "A3A4"]
    text = "B1 A1C1\nXXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @19 c1"
    with pytest.raises(NotationError, match="line 2"):
        parse_games(text)
    assert moves_of(text, "pgn") == ["B1 A1C1"]


def test_finished_games_need_no_mark_between_their_lines():
    five_captures = "B1 A1C1 B1 C1A1 B1 A1C1 B1 C1A1 B1 A1C1"
    assert moves_of(f"{five_captures}\n{five_captures}\nC3") == [five_captures, five_captures, "C3"]


ANNOTATED = """\
{Club final, 2019–20} [Goat "Asha"]
1. B1?? {drops a
goat [%clk 0:01]} (1. C3 (1. C2 $1) A1B1 {1-0 soon}) 1... A1C1 $3 ; takes {it}
; at once
2. C3 * {adjourned}

{The return game}
1. C2 *

{The end}
"""


def test_comments_and_variations_are_kept_or_said_to_be_lost(cli, tmp_path):
    (path := tmp_path / "notes.pgn").write_text(ANNOTATED, encoding="utf-8")
    converted = cli("convert", path, "--to", "pgn")
    assert "1. B1?? {drops a" in converted.out and not converted.err
    first, second = records = parse_games(converted.out)
    assert first.annotations == {
        0: ["{Club final, 2019–20}"],
        1: ["??", "{drops a\ngoat [%clk 0:01]}", "(1. C3 (1. C2 $1) A1B1 {1-0 soon})"],
        2: ["$3", "{takes (it)}", "{at once}"],
        3: ["{adjourned}"],
    }
    assert second.annotations == {0: ["{The return game}"], 1: ["{The end}"]}
    assert format_games(records) == converted.out
    for notation in SPELLINGS:
        notes = cli("convert", path, "--to", notation).err
        assert "comments and variations" in notes and "headers: Goat" in notes


def test_text_with_two_meanings_asks_for_from():
    with pytest.raises(NotationError, match="--from moves.* --from pgn"):
        parse_games("C3 A1B1\nB2 E5E4")
    assert moves_of("C3 A1B1\nB2 E5E4", "moves") == ["C3 A1B1", "B2 E5E4"]
    assert moves_of("C3 A1B1\nB2 E5E4", "pgn") == ["C3 A1B1 B2 E5E4"]

    text = "TXGGT/GGGGG/GGGGG/GGGGG/TXGGT t @0 c1 A5B5-A4A5"
    with pytest.raises(NotationError, match="--from libbaghchal"):
        parse_games(text)
    assert moves_of(text, "moves") == ["A5B5 A4A5"]
    assert moves_of(text, "libbaghchal") == ["A1B1 A2A1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1. C3 A1B1\n\n1. C3 A1B1 2. C3", r"Game 2, move 2 \(goat\), line 3: C3 is illegal: C3 is occupied"),
        ("C3 A1B1 B2 B1A1\nC3 A1B1 D4 A1A2", r"Game 1, move 3 \(goat\), line 2.*--from moves"),
        ("C3\nA1B1\nC3", r"Game 1, move 2 \(goat\), line 3.*occupied"),
        ("1. G33 Bx1113", r"move 1 \(tiger\).*BX1113.*no goat on B1"),
        ("XXC3-A5B4-XXB4", r"move 2 \(goat\).*XXB4.*occupied"),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4 A1C1 C3", "the game is over"),
    ],
)
def test_an_illegal_move_is_refused_with_its_place_and_reason(text, message):
    with pytest.raises(IllegalMoveError, match=message):
        parse_games(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No game"),
        ("Just a title", "No game"),
        ("1. C3 A1B1 3. B2", "numbers this move 3"),
        ("1. C3 A1B1 2.", "missing after its number"),
        ("1. C3 A1B1 2. *", "missing after its number"),
        ("1. C3 oops A1B1", "'OOPS' is not a move"),
        ("Game one: C3 A1B1\nB2", "'GAME' is not a move"),
        ("C3 {unclosed A1B1", "Cannot read"),
        ('1. C3 (1. C2 A1B1 *\n\n[Event "2"]\n1. C3) *', "Cannot read '.1"),
        ("1. C3 A1B1) 2. B2", "Cannot read"),
        ("(C3 A1B1)\nB2", "Cannot read"),
        ("B1\nthen A1xC1\nC3", "'THEN' is not a move"),
        ("p10,m0020c11", "does not jump over B2"),
        ('{\n  "meta": {"seed": 1},\n  "positions": []\n}', "OBX"),
        ('{"board": ["T...T"], "to_move": "GOAT"}', "OBX"),
        ("cell_00,cell_01,value_label\n2,0,0.5", "OBX"),
        ("1. G12 B1113", "must be written Bx1113"),
        ("1. G12 G1112", "tigers' turn"),
        ("1. G12 A1C1", "not a baghchal move"),
        ("XXC3-A5B4-B2", "not a libbaghchal move"),
        ("mB1 mA1C1(B2)", "does not jump over B2"),
        ("1. G12 Bx1113# 0-1", "says that the game is over"),
        ("1. G12 Bx1113# 1/2-1/2", "says that the game is over"),
        ("C3 * B2", "follows a result"),
        ('[Result "goat"]\n1. C3 0-1', "disagree"),
        ('[Result "won"]\n1. C3', "not a result"),
        ('[Reason "captures"]\n1. C3 0-1', "leave the game unfinished"),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4 A1C1 1-0", "end in 'tiger'"),
        ('[Goat "a"]\n[goat "b"]\n1. C3', "given twice"),
        ('[Rules "no-repeat"\n1. C3', "Cannot read the header"),
        ('[Format "baghzero 3"]\n[Rules "something new"]\n1. C3 *', "version 3.*Upgrade"),
        ('[Format "baghzero 1"]\n1. C3 *', "Rules header is missing"),
        ('[Format "baghzero 1"]\n[Rules "standard"]\n1. C3', "cut short"),
        (f'[FinalPosition "{SLIDING}"]\n1. C3', "FinalPosition"),
        (f'[Rules "{DATA / "rules-v1.toml"}"]\n1. C3', "Unknown rules"),
        ('[Rules "standard:move_limit=99999999"]\n1. C3', "move_limit must be"),
        ('[Rules "custom"]\n1. C3', "Add the header Board"),
        ('[Position "TXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0"]\n1. C3', "5 tigers"),
        ("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0 - #", "do not make 20"),
        (OBX.replace("mC3", "mC4"), "not to the position given"),
        (OBX.removesuffix("D1 #t2"), "C1 is illegal"),
        (OBX.replace("#g2", "#g3"), "numbers this move 3"),
        (re.sub(".*#g2\n", "", OBX), "wrong side"),
    ],
)
def test_what_does_not_add_up_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_games(text)


def test_fen():
    assert str(Game("2B1B/5/2G2/5/B3B B 2")) == "XXTXT/XXXXX/XXGXX/XXXXX/TXXXT t @18 c1"
    assert str(Game("ggggg/ggggg/ggggg/1gggg/b1bbb g 57")) == SLIDING
    for text, message in [
        ("B1B1B/5/5/5/B3B G 0", "5 tigers"),
        ("BGG1B/5/5/5/B3B B 1", "only 1 have been placed"),
        ("B3B/5/5/5/B3B G 9", "ends at 5 captures"),
        ("B3B/6/4/5/B3B G 0", "not a position"),
    ]:
        with pytest.raises(NotationError, match=message):
            parse_position(text)


def test_a_foreign_game_may_outlast_our_default_move_limit():
    endless = Rules(repetition="allowed")
    shuffle = ["A3A4", "A5B5", "A4A3", "B5A5"] * 101
    text = f"{SLIDING} {' '.join(shuffle)}"
    (record,) = parse_games(text, rules=endless)
    assert (record.game.ply, record.result) == (404, "*")
    assert parse_games(format_games([record]))[0].game.ply == 404
    assert parse_games(f"{SLIDING} {' '.join(shuffle[:400])}", rules=endless)[0].reason == "move-limit"
    with pytest.raises(IllegalMoveError, match="move-limit"):
        parse_games(text, rules=replace(endless, move_limit=300))


# Twice there and back, so that the start stands for the third time, and then on.
PAST_REPETITION = ["A3A4", "A5B5", "A4A3", "B5A5"] * 2 + ["B4A4", "A5B5", "A4A5"]


@pytest.mark.parametrize("form", ["positions", "obx", "moves", "wrapped"])
def test_a_game_that_plays_on_past_a_third_repetition_is_one_game(cli, tmp_path, form):
    record = GameRecord(Game(SLIDING, rules=Rules(repetition="allowed"), moves=PAST_REPETITION))
    line = f"{SLIDING} {' '.join(PAST_REPETITION)}\n"
    texts = {
        "positions": re.sub(r" [m-].*", "", format_games([record], "obx")),
        "obx": format_games([record], "obx"),
        "moves": line,
        "wrapped": line.replace(" B4A4", "\nB4A4"),
    }
    (path := tmp_path / "game").write_text(texts[form])
    converted = cli("convert", path, "--to", "moves")
    assert converted.out == line and re.search("Game 1 .*repetition at move 5", converted.err)
    with pytest.raises(IllegalMoveError, match=r"over \(repetition"):
        parse_games('[Rules "standard"]\n' + texts[form])


def test_a_network_analyses_a_game_that_played_on(cli, tmp_path):
    (path := tmp_path / "game").write_text(f"{SLIDING} {' '.join(PAST_REPETITION)}")
    (game,) = json.loads(cli("analyze", path, "--agent", "pretrained:sims=0", "--json").out)["games"]
    assert [entry["move"] for entry in game["moves"]] == PAST_REPETITION


def test_positions_past_any_other_ending_are_not_split_either():
    def positions(game):
        return "\n".join(format_position(position) for position in game.positions)

    shuffle = Game(
        SLIDING, rules=Rules(repetition="allowed", move_limit=500), moves=PAST_REPETITION[:4] * 101
    )
    assert [record.game.moves for record in parse_games(positions(shuffle))] == [shuffle.moves]
    with pytest.raises(InputError, match="move-limit"):
        parse_games(positions(shuffle), rules="standard:move_limit=6")
    fifth = Game("TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4", rules="capture-all", moves=["A1C1", "C3", "C1D1"])
    with pytest.raises(InputError, match="captures"):
        parse_games(positions(fifth))


def test_header_text_stays_in_its_header():
    headers = {"Goat": 'x"]\n[Result "goat', "Tiger": "\x1b[2J {1. C3} XXC3-A5B4 \\"}
    (record,) = parse_games(format_games([GameRecord(Game(moves=["B1"]), headers)]))
    assert record.headers == {
        "Goat": 'x"] [Result "goat',
        "Tiger": " [2J {1. C3} XXC3-A5B4 \\",
        "Result": "*",
    }
    assert str(record.game.moves[0]) == "B1"


@pytest.mark.parametrize("notation", ["baghchal", "libbaghchal"])
def test_a_game_that_a_notation_cannot_spell_is_refused(notation):
    for game in (Game(SLIDING, moves=["A3A4"]), Game(rules="aadu-puli", moves=["A2"]), Game()):
        with pytest.raises(InputError, match=f"Game 1 cannot be written as {notation}"):
            format_games([GameRecord(game)], notation)


def test_the_manuals_way_to_build_a_record():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/records.md").read_text("utf-8"), re.S)
    names = {}
    exec(blocks[-1], names)
    (record,) = parse_games(names["text"])
    assert (record.game.ply, record.game.rules.captures_to_win, record.result) == (2, 6, "tiger")


def test_convert(cli, tmp_path):
    path = tmp_path / "game.txt"
    path.write_text(SPELLINGS["libbaghchal"])
    assert cli("convert", path, "--to", "baghchal").out == SPELLINGS["baghchal"] + "\n"
    lossy = cli("convert", FIXTURE, "--to", "moves", "--game", 1)
    assert lossy.out == MOVES + "\n" and "does not record a result" in lossy.err
    for arguments, message in [
        (["--to", "png"], "Did you mean 'pgn'"),
        (["--to", "pgn", "--from", "baghchal"], "not a baghchal move"),
        (["--to", "pgn", "--game", 2], "no game 2"),
        (["--to", "pgn", "-o", path, "--force"], "the file being read"),
    ]:
        refused = cli("convert", path, *arguments)
        assert (refused.status, refused.out) == (2, "") and message in refused.err


def test_a_gif_shows_each_position_in_turn(cli, tmp_path):
    path = tmp_path / "game.gif"
    assert "game 1 of 3" in cli("convert", FIXTURE, "--to", "gif", "--size", 160, "-o", path).err
    pictures = [render_image(Game(moves=MOVES.split()[:ply]), 160) for ply in range(5)]
    with Image.open(path) as gif:
        assert gif.n_frames == 5
        for ply in range(5):
            gif.seek(ply)
            gaps = [sum(ImageStat.Stat(ImageChops.difference(gif.convert("RGB"), p)).sum2) for p in pictures]
            assert gaps.index(min(gaps)) == ply
