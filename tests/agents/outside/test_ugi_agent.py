import copy
import json
import math
import os
import shlex
import subprocess
import sys

import gymnasium
import psutil
import pytest
from executor_units import is_gone, wait_until
from places import HELPERS, ROOT

from baghzero.agents import load_agent
from baghzero.agents.outside import supervisor
from baghzero.arena import play_match, play_tournament
from baghzero.arena.records import read_games
from baghzero.env import Game, InputError, Side

FIFTH_CAPTURE = "TGXXT/XXXXX/XXXXX/XXXXX/TXXXT t @15 c4"


def fake(fault, folder, options=""):
    return f"ugi:{options}" + shlex.join(
        [sys.executable, "-S", str(HELPERS / "fake_engine.py"), fault, str(folder)]
    )


def processes(folder):
    return [int(path.stem) for path in folder.glob("*.pid")]


def heard(folder):
    return (folder / "heard").read_text().splitlines() if (folder / "heard").exists() else []


@pytest.fixture
def one_move(tmp_path):
    """Options for a match in which the first agent need only make one capture."""
    (tmp_path / "opening").write_text(FIFTH_CAPTURE)
    return {"openings": tmp_path / "opening", "side": Side.TIGER, "games": 1}


def test_what_an_engine_hears(tmp_path):
    agent = load_agent(fake("none", tmp_path, "depth=3,ms=20,Book_File=My.bin:"), seed=7)
    game = Game(moves=["B1"])
    assert [each.move.name for each in agent.decide([game, Game(FIFTH_CAPTURE)])] == ["A1C1"] * 2
    agent.close()
    assert [line for line in heard(tmp_path) if line != "isready"] == [
        "ugi",
        "setoption name Seed value 7",
        "setoption name Book File value My.bin",
        "uginewgame",
        "position startpos moves B1",
        "go movetime 20 depth 3",
        "uginewgame",
        f"position fen {FIFTH_CAPTURE}",
        "go movetime 20 depth 3",
        "quit",
    ]
    with pytest.raises(InputError, match="no option 'hash'.*book_file"):
        load_agent(fake("none", tmp_path, "hash=1:"))
    assert all(map(is_gone, processes(tmp_path)))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("stillborn", "status 3"),
        ("crash", "SIGTERM" if sys.platform != "win32" else "status"),
        ("hang", "within 1 s"),
        ("chatter", "within 1 s"),
        ("flood", "flooded"),
        ("endless-line", "flooded"),
        ("illegal", "E1E3 is illegal"),
        ("garbage", "not a move"),
        ("empty", "not a move"),
    ],
)
def test_a_faulty_engine_forfeits_is_named_and_leaves_no_process(fault, reason, tmp_path, one_move):
    name = fake(fault, tmp_path, "timeout=1:" if "within" in reason else "")
    result = play_match(name, "random", **one_move)
    [forfeit] = result.report()["forfeits"]
    assert result.score == 0 and forfeit["agent"] == name and reason in forfeit["reason"]
    assert "\x1b" not in result.summary() and all(map(is_gone, processes(tmp_path)))


def test_an_engine_that_overruns_its_time_forfeits_unless_it_has_a_timeout(tmp_path, one_move):
    name = fake("slow", tmp_path)
    result = play_match(name, "random", move_time=10, **one_move)
    assert result.score == 0 and "took over 260 ms" in result.report()["forfeits"][0]["reason"]
    assert result.report()["first_time"]["longest_ms"] >= 400

    result = play_match(
        "random", fake("slow", tmp_path, "timeout=60:"), move_time=10, **one_move | {"side": "goat"}
    )
    report = result.report()
    assert report["forfeits"] == [] and report["first_time"] == {"mean_ms": None, "longest_ms": None}
    assert report["second_time"]["mean_ms"] >= 400
    assert f"took {report['second_time']['mean_ms']} ms a move" in result.summary()


def test_a_tournament_reports_each_agents_time_and_records_an_engines_score(tmp_path, one_move):
    agents, record = [fake("slow", tmp_path, "timeout=60:"), "minimax:depth=1"], tmp_path / "games.pgn"
    options = {"games": 2, "move_time": 10, "openings": one_move["openings"], "record": record}
    standings = play_tournament(agents, tmp_path / "out", **options)
    times = {row["name"]: row["mean_ms"] for row in standings.report()["agents"]}
    assert times[agents[0]] >= 400 and times[agents[1]] is not None and "ms a move" in standings.summary()
    value, ms = read_games(record)[0].annotations[1][0].strip("{ms}").split()
    assert float(value) == round(math.tanh(1), 2) and float(ms) == pytest.approx(times[agents[0]], abs=0.06)


def test_the_supervisor_passes_on_a_status_beyond_31_bits():
    """Windows gives a crashed program such a status. Elsewhere, only its last byte arrives."""
    script = """
import os, runpy, subprocess, sys
def crash(program, *_):
    program.returncode = 0xC0000005
    return program.returncode
subprocess.Popen.wait = crash
sys.argv = [sys.argv[1], str(os.getppid()), sys.executable, "-S", "-c", ""]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
    ended = subprocess.run([sys.executable, "-c", script, supervisor.__file__], capture_output=True)
    assert (ended.returncode & 0xFF, ended.stderr) == (5, b"")


def test_an_engine_is_started_again_for_each_game_until_it_keeps_hanging(tmp_path, one_move, monkeypatch):
    monkeypatch.setattr("baghzero.agents.outside.referee.MAX_HANGS", 2)
    agent = load_agent(fake("hang", tmp_path, "timeout=1:"))
    assert all(isinstance(answer, InputError) for answer, _ in agent.attempt([Game()] * 20))
    assert heard(tmp_path).count("ugi") == 2


def test_standard_error_is_shown_in_part_and_without_control_codes(tmp_path, one_move, capfd):
    assert play_match(fake("noisy", tmp_path), "random", **one_move).score == 1
    out, err = capfd.readouterr()
    assert out == "" and "noise" in err and "\x1b" not in err and len(err) < 500_000


def test_nothing_is_left_when_we_are_killed(tmp_path):
    script = (
        "import sys; from baghzero import agents, env; agents.load_agent(sys.argv[1]).decide([env.Game()])"
    )
    with subprocess.Popen([sys.executable, "-c", script, fake("hang", tmp_path)]) as parent:
        try:
            wait_until(lambda: any(line.startswith("go") for line in heard(tmp_path)))
            family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        finally:
            parent.kill()
    assert set(family) > set(processes(tmp_path))
    wait_until(lambda: all(map(is_gone, family)), seconds=30)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_copies_and_forks_have_engines_of_their_own(tmp_path):
    agent = load_agent(fake("none", tmp_path))
    if (fork := os.fork()) == 0:
        os._exit(agent.decide([Game(FIFTH_CAPTURE)])[0].move.name != "A1C1")
    assert os.waitpid(fork, 0)[1] == 0
    for each in (copy.deepcopy(agent), agent):
        assert each.decide([Game(FIFTH_CAPTURE)])[0].move.name == "A1C1"
        each.close()
    assert heard(tmp_path).count("ugi") == 3


def test_an_engine_moves_in_the_versus_environment_and_for_move(tmp_path, cli):
    env = gymnasium.make("BaghChalVersus-v0", side="goat", opponent=fake("none", tmp_path))
    env.reset(seed=0)
    env.step(Game().play("B1").action)
    assert env.unwrapped.game.position.captured == 1
    env.close()
    (tmp_path / "positions").write_text(FIFTH_CAPTURE)
    assert cli("move", fake("none", tmp_path), "--positions", tmp_path / "positions").out == "A1C1\n"
    assert all(map(is_gone, processes(tmp_path)))


def test_a_tournament_gives_its_move_time_and_outlasts_a_faulty_engine(tmp_path):
    name = fake("crash", tmp_path) + " [no-pattern]*"
    agents = [name, "minimax", "random"]
    standings = play_tournament(
        agents, tmp_path / "out", games=2, move_time=1, rules="standard:move_limit=20"
    )
    report = standings.report()
    assert report["games"] == 6 and {forfeit["agent"] for forfeit in report["forfeits"]} == {name}
    assert report["move_time"] == 1 and "go movetime 1" in heard(tmp_path)
    assert standings.entrants[1].identity == "minimax:ms=1"


def test_our_engine_plays_under_the_matchs_rules_in_a_worker(cli):
    engine = "ugi:" + shlex.join([sys.executable, "-m", "baghzero", "engine", "minimax:depth=2"])
    options = ["--games", 2, "--rules", "aadu-puli:captures_to_win=6", "--workers", 1, "--move-time", 20_000]
    report = json.loads(cli("pit", engine, "random", *options, "--json").out)
    assert report["forfeits"] == [] and report["as_tiger"]["wins"] == 1 and report["move_time"] == 20_000


def test_the_example_engine_beats_random():
    engine = load_agent("ugi:" + shlex.join([sys.executable, str(ROOT / "examples/ugi_engine.py")]))
    assert engine.decide([Game(FIFTH_CAPTURE)])[0].move.name == "A1C1"
    result = play_match(engine, "random", games=10)
    engine.close()
    assert result.score > 0.6 and not result.report()["forfeits"]
