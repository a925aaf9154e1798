"""Record files that were cut off at any byte, and perhaps appended to; and large ones."""

import tracemalloc

import pytest
from places import DATA

from baghzero.arena.records import GameRecord, format_games, numbered_games, read_games, read_record_text
from baghzero.env import Game

WHOLE = GameRecord(Game(moves=["C3", "A1B1"]), {"Goat": "गोठालो", "Result": "draw"})


@pytest.mark.parametrize("appended", [0, 1])
@pytest.mark.parametrize("version", [1, 2])
def test_a_cut_at_any_byte_loses_only_that_game(tmp_path, version, appended):
    whole = (format_games([WHOLE]) + "\n").encode()
    victim = (DATA / f"records-v{version}.pgn").read_bytes().partition(b"0-1\n")[0] + b"1/2-1/2"
    path = tmp_path / "games.pgn"
    for length in range(1, len(victim)):
        path.write_bytes(whole + victim[:length] + whole * appended)
        notes = []
        games = dict(numbered_games(read_record_text(path), tell=notes.append))
        assert list(games) == [1, 3][: 1 + appended], length
        assert all(record.headers == WHOLE.headers for record in games.values())
        assert all(record.game.moves == WHOLE.game.moves for record in games.values())
        assert len(notes) == 1 and "Game 2 is cut short" in notes[0]


@pytest.mark.parametrize(
    "tear", [b"\0" * 500, b'[Format "baghzero 1"]\n[Goat "\xe0\xa4\0\0', b'[Fo[Format "ba']
)
def test_zeros_and_a_second_tear(tmp_path, caplog, tear):
    whole = (format_games([WHOLE]) + "\n").encode()
    (path := tmp_path / "games.pgn").write_bytes(whole + tear + whole)
    assert [record.headers for record in read_games(path)] == [WHOLE.headers] * 2
    assert "Game 2 is cut short" in caplog.text


def test_pit_appends_to_a_torn_file(cli, tmp_path):
    path = tmp_path / "games.pgn"
    pit = ("pit", "random", "random", "--games", 2, "--workers", 1, "--record", path)
    cli(*pit)
    first, second = cli("convert", path, "--to", "moves").out.splitlines()
    path.write_bytes(path.read_bytes()[:-12])
    assert cli(*pit).status == 0
    converted = cli("convert", path, "--to", "moves")
    assert (converted.status, converted.out.splitlines()) == (0, [first, second])
    assert "Game 2 is cut short" in converted.err
    assert cli("convert", path, "--to", "moves", "--game", 3).out.strip() == second
    refused = cli("convert", path, "--to", "moves", "--game", 2)
    assert refused.status == 2 and "Game 2 is cut short" in refused.err


@pytest.mark.parametrize("notation", ["pgn", "moves"])
def test_converting_holds_one_game_at_a_time(cli, tmp_path, monkeypatch, notation):
    monkeypatch.setattr("baghzero.support.files.MAX_TEXT_BYTES", 500_000)  # reading reserves this much
    (path := tmp_path / "games").write_text(
        format_games([GameRecord(Game(moves=["C3", "A1B1"]))] * 1000, notation)
    )
    cli("convert", DATA / "records-v1.pgn", "--to", "moves")  # so that imports are not counted
    tracemalloc.start()
    converted = cli("convert", path, "--from", notation, "--to", "moves")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert converted.out == "C3 A1B1\n" * 1000
    assert peak < 2_000_000  # the games' histories alone would take 3,200,000


def test_picking_a_game_reads_no_further(cli, tmp_path):
    (path := tmp_path / "games.pgn").write_text("1. C3 A1B1 *\n1. C3 C3")
    assert cli("convert", path, "--to", "moves", "--game", 1).out == "C3 A1B1\n"
