import json
import os
import shutil
import signal
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from baghzero.agents import load_agent
from baghzero.agents.checkpoint import SHIPPED
from baghzero.arena import Sprt, play_match
from baghzero.arena.match.openings import OpeningBook
from baghzero.arena.records import read_games
from baghzero.arena.records.position_files import read_position_rows
from baghzero.env import Game, InputError, Side, load_rules
from baghzero.execution.executor import Executor

STANDARD = load_rules("standard")
START = "TXXXT/XXXXX/XXXXX/XXXXX/TXXXT g @20 c0"
FIFTH_CAPTURE = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"
FINISHED = "XXTXT/XXXXX/XXXXX/XXXXX/TXXXT g @15 c5"
USER_AGENTS = """
import os, signal

calls = 0
stop = None

def first(game):
    return game.legal_moves()[0]

def fails_as_tiger(game):
    if str(game.turn) == "tiger":
        raise RuntimeError("no tigers")
    return first(game)

def fails_once(game):
    global calls
    calls += 1
    return first(game) if calls != 3 else 1 / 0

def stops_the_match(game):
    if stop and os.path.exists("games.pgn"):
        signal.raise_signal(stop)
    return first(game)

def illegal_as_tiger(game):
    return "C3" if str(game.turn) == "tiger" else first(game)

class BatchFailsAsTiger:
    def decide(self, games):
        return [fails_as_tiger(game) for game in games]
"""


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    (tmp_path / "arena_users.py").write_text(USER_AGENTS)
    monkeypatch.syspath_prepend(tmp_path)
    yield "python:arena_users"
    sys.modules.pop("arena_users", None)


@pytest.mark.parametrize(
    "text",
    [
        f"{START}\n{FIFTH_CAPTURE}",
        f"My positions\r\n\r\n# a comment\r\n  {START.lower()} \r\n\r\n{FIFTH_CAPTURE}\r\n",
        f"Position\tValue\n{START}\tdraw\n{FIFTH_CAPTURE}\n\t\n",
        f'A title\nid;position\n1;"{START}"\n2;{FIFTH_CAPTURE}\n',
        f'"{START}",draw\n' + FIFTH_CAPTURE.replace(" ", "\t"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_position_files_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "é: positions.txt").write_bytes(text.encode(encoding))
    assert [str(row.game) for row in read_position_rows(path, STANDARD)] == [START, FIFTH_CAPTURE]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no positions"),
        ("position\n", "no positions"),
        ("hello", "line 1"),
        (f"{START}\nhello\n", "line 2"),
        (f"{START}, {START}\n", "more than one"),
        (f"position\n{START}\t{START}\n", "2 cells"),
        (f"\n{START.replace('@20', '@19')}\n{START}", "line 2.*impossible"),
        *((f"{START[:cut]}{START[cut + 3 :]}\n{START}", "line 1") for cut in range(0, 30, 4)),
    ],
)
def test_no_damaged_position_is_skipped(tmp_path, text, message):
    (path := tmp_path / "positions").write_text(text)
    with pytest.raises(InputError, match=message):
        read_position_rows(path, STANDARD)


def test_move_answers_each_line_and_refuses_a_finished_game(cli, tmp_path):
    (path := tmp_path / "positions").write_text(f"{FIFTH_CAPTURE}\n{START}\n")
    capture, placement = cli("move", "minimax:depth=2", "--positions", path).out.split()
    assert capture == "A1C1" and Game().play(placement).origin is None
    path.write_text(f"{START}\n{FINISHED}\n")
    refused = cli("move", "random", "--positions", path)
    assert (refused.status, refused.out) == (2, "") and "line 2: the game is over" in refused.err


@pytest.mark.parametrize("name", ["drawn", "sharp"])
def test_shipped_openings_lead_to_their_positions_and_are_used_once_each(reference, name):
    book = OpeningBook(name, STANDARD, seed=3)
    listed = [row["position"] for row in reference(f"{name}-openings.tsv")]
    assert sorted(str(book[number].game(STANDARD)) for number in range(1000)) == sorted(set(listed))
    assert book[0] != OpeningBook(name, STANDARD, seed=4)[0]


def test_each_opening_is_played_from_both_sides_and_scored_by_the_rules():
    result = play_match("minimax:depth=2", "random", games=40, seed=1)
    report, tallies = result.report(), {"as_tiger": Counter(), "as_goat": Counter()}
    for one, other in zip(result.played[::2], result.played[1::2], strict=True):
        assert one.opening == other.opening and {one.first_side, other.first_side} == set(Side)
    for played in result.played:
        value = played.game.outcome.value(played.first_side)
        tallies[f"as_{played.first_side}"][("draws", "wins", "losses")[value]] += 1
    assert all(Counter(report[side]) == tally for side, tally in tallies.items())
    assert report["games"] == report["distinct_games"] == 40
    assert report["score"] > 0.8 and 0 < report["elo_low"] < report["elo"] < report["elo_high"]


def test_a_match_depends_on_its_seed_and_not_on_its_workers(cli):
    def pit(*options):
        return json.loads(cli("pit", "random", "random", "--games", 70, "--json", *options).out)

    inline = play_match("random", "random", games=70, seed=5).report()
    assert pit("--seed", 5, "--workers", 2) == inline
    assert play_match("random", "random", games=70, seed=6).report()["mean_plies"] != inline["mean_plies"]


def test_a_clean_sweep_is_reported_as_a_bound():
    won = play_match("minimax:depth=4", "random", games=10, openings="none")
    lost = play_match("random", "minimax:depth=4", games=10, openings="none")
    assert "Elo at least +132\n" in won.summary() and won.report()["elo_unbounded"] == "above"
    assert "Elo at most -132\n" in lost.summary() and lost.report()["elo_unbounded"] == "below"
    # Ten wins in a row are still plausible at a score of exp(-3.841 / 2 / 10), which is +270 Elo.
    assert "Elo at least +270\n" in play_match("minimax:depth=4", "random", games=10, side="tiger").summary()


def test_an_unknown_side_is_refused():
    with pytest.raises(InputError, match="Did you mean 'goat'"):
        play_match("random", "random", side="goats")


@pytest.mark.parametrize("side", [Side.GOAT, "goat", "Goat"])
def test_a_fixed_side_and_other_rules(side):
    result = play_match("random", "random", games=5, side=side, rules="aadu-puli")
    assert [played.first_side for played in result.played] == [Side.GOAT] * 5
    assert all(4 <= played.opening_plies <= 8 for played in result.played)
    assert sum(result.report()["as_tiger"].values()) == 0


def test_games_at_the_move_limit_are_draws_with_a_real_interval():
    report = play_match("random", "random", games=20, rules="standard:move_limit=6", openings="none").report()
    assert report["endings"] == {"move-limit": 20}
    assert report["elo"] == 0 and -100 < report["elo_low"] == -report["elo_high"] < -10


def test_repeated_games_add_no_certainty(user_module):
    def report(games):
        return play_match(
            f"{user_module}:first", f"{user_module}:first", games=games, openings="none"
        ).report()

    few, many = report(2), report(20)
    assert many["distinct_games"] == 1 and many["elo_high"] == few["elo_high"]


def test_openings_from_a_file(tmp_path):
    (path := tmp_path / "openings.tsv").write_text(f"position\tmoves\n{FIFTH_CAPTURE}\n")
    report = play_match("minimax:depth=1", "minimax:depth=1", games=2, openings=path).report()
    assert (report["as_tiger"]["wins"], report["as_goat"]["losses"], report["mean_plies"]) == (1, 1, 1)
    path.write_text(f"position\tmoves\n{FIFTH_CAPTURE}\tC3\n")
    with pytest.raises(InputError, match="line 2: the moves lead to"):
        play_match("random", "random", openings=path)


def test_sprt_stops_at_the_first_pair_that_decides():
    test, decisions, inline = Sprt(0, 100), [], Executor()
    wide = SimpleNamespace(workers=7, shares_disk=True, submit=inline.submit)
    options = {"games": 20_000, "sprt": test}
    result = play_match(
        "minimax:depth=2", "random", on_round=lambda r: decisions.append(test.decision(r.evidence)), **options
    )
    assert decisions[-1] == "H1" and not any(decisions[:-1]) and len(result.played) == 2 * len(decisions) < 60
    assert play_match("minimax:depth=2", "random", executor=wide, **options).played == result.played
    summary = play_match("random", "minimax:depth=2", **options).summary()
    assert "H0 accepted" in summary and "Elo not measured" in summary


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("fails_as_tiger", "no tigers"),
        ("BatchFailsAsTiger", "no tigers"),
        ("illegal_as_tiger", "C3 is illegal"),
    ],
)
def test_a_user_agent_forfeits_only_the_games_at_fault(user_module, name, reason):
    result = play_match(f"{user_module}:{name}", "random", games=8)
    for played in result.played:
        if played.first_side == Side.TIGER:
            assert played.score == 0 and played.reason.startswith("forfeit") and reason in played.reason
        else:
            assert played.reason == played.game.outcome.termination
    assert [each["agent"] for each in result.report()["forfeits"]] == [f"{user_module}:{name}"] * 4


def test_a_passing_failure_is_not_given_a_second_chance(user_module):
    [forfeit] = play_match("random", f"{user_module}:fails_once", games=16).report()["forfeits"]
    assert "ZeroDivisionError" in forfeit["reason"] and forfeit["agent"].endswith("fails_once")


def test_recorded_games_read_back(cli, tmp_path, user_module):
    agent, path = f"{user_module}:fails_as_tiger", tmp_path / "games.pgn"
    assert (
        cli("pit", agent, "random", "--games", 4, "--seed", 2, "--workers", 1, "--record", path).status == 0
    )
    played, records = play_match(agent, "random", games=4, seed=2).played, read_games(path)
    assert [record.game.moves for record in records] == [each.game.moves for each in played]
    headers = {"Tiger": agent, "Goat": "random", "Seed": "2", "Result": "goat", "Reason": played[0].reason}
    assert headers.items() <= records[0].headers.items()
    path.write_text("my notes")
    assert cli("pit", "random", "random", "--record", path).status == 2 and path.read_text() == "my notes"


@pytest.mark.parametrize("command", ["pit", "tournament"])
def test_each_moves_value_and_time_are_recorded_and_read_back(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    cli(command, "minimax:depth=2", "random", "--games", 2, "--workers", 0, "--record", "games.pgn")
    minimax, records = load_agent("minimax:depth=2"), read_games("games.pgn")
    opening = len(OpeningBook(None, STANDARD, seed=0)[0].moves)
    for record in records:
        assert list(record.annotations) == list(range(opening + 1, record.game.ply + 1))
        for ply, [comment] in record.annotations.items():
            before = Game(moves=record.game.moves[: ply - 1])
            *value, ms = map(float, comment.removeprefix("{").removesuffix("ms}").split())
            is_minimax = record.headers[str(before.turn).title()] != "random"
            expected = [minimax.decide([before])[0].value] if is_minimax else []
            assert value == pytest.approx(expected, abs=0.006) and (ms > 0 or not is_minimax)
    assert len(records) == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_match_reports_its_games_and_records_none_twice(
    cli, tmp_path, monkeypatch, user_module, stop, request
):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.chdir(tmp_path)
    module = __import__("arena_users")
    agent = f"{user_module}:stops_the_match"
    pit = ["pit", agent, "random", "--games", 8, "--workers", 0, "--record", "games.pgn"]
    module.stop = stop
    stopped = cli(*pit)
    assert stopped.status == 130 and "stopped after 4 of 8 games" in stopped.out
    assert len(read_games("games.pgn")) == 4
    module.stop = None
    assert json.loads(cli(*pit, "--json").out)["partial"] is False
    whole = [played.game.moves for played in play_match(agent, "random", games=8).played]
    assert [record.game.moves for record in read_games("games.pgn")] == whole


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device here is always full")
def test_a_full_disk_is_reported_with_the_file_and_the_finished_games(cli):
    ended = cli("pit", "random", "random", "--workers", 0, "--record", "/dev/full", "--json")
    assert ended.status == 2 and "/dev/full" in ended.err and json.loads(ended.out)["partial"]


@pytest.mark.skipif(sys.platform == "win32", reason="there, no file has such a name")
@pytest.mark.parametrize("command", ["pit", "tournament"])
@pytest.mark.parametrize("content", ["sound", "damaged"])
def test_an_escape_code_in_a_checkpoints_name_is_spelled_out(cli, tmp_path, monkeypatch, command, content):
    monkeypatch.chdir(tmp_path)
    path = shutil.copy(SHIPPED["pretrained-aadu-puli"], tmp_path / "a\x1b[2J.safetensors")
    if content == "damaged":
        path.write_text("no weights")
    ended = cli(command, f"{path}:sims=0", "random", "--games", 2, "--workers", 0)
    assert "\x1b" not in ended.out + ended.err and "a\\x1b[2J" in ended.out + ended.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--games", 7], "even"),
        (["--games", 0], "--games must be"),
        (["--games", 10**12], "--games must be"),
        (["--openings", "missing.tsv"], "no openings file"),
        (["--openings", "sharp", "--rules", "aadu-puli"], "standard board"),
        (["--sprt", "0,5", "--sprt-model", "bayes"], "Unknown Elo model"),
    ],
)
def test_bad_options_are_refused(cli, options, message):
    refused = cli("pit", "random", "random", *options)
    assert (refused.status, refused.out) == (2, "") and message in refused.err
