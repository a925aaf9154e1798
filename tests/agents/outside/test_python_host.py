import json
import sys
import types

import psutil
import pytest
from executor_units import is_gone

from baghzero.agents import load_agent
from baghzero.agents.spec import agent_identity
from baghzero.arena import play_match, play_tournament
from baghzero.env import Game, InputError, Side

MODULE = """
import ctypes, multiprocessing, os, subprocess, sys, time
import numpy as np
from baghzero.agents import Decision

os.write(1, b"imported\\n")

def first(game):
    return game.legal_moves()[0]

def crashes_as_tiger(game):
    return os._exit(7) if str(game.turn) == "tiger" else first(game)

def hangs(game):
    sleeper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
    open("pids", "w").write(f"{os.getpid()} {sleeper.pid}")
    time.sleep(600)

def unruly(game):
    os.write(1, b"\\x1b[2Jchatter\\n")
    assert sys.stdin.read() == ""
    if str(game.turn) == "tiger":
        raise RuntimeError("\\x1b]0;title\\x07\\x9b31m")
    child = multiprocessing.Process(target=int)
    child.start()
    child.join()
    return first(game)

class CrashesAtPlyOne:
    def decide(self, games):
        return [ctypes.string_at(0) if game.ply == 1 else first(game) for game in games]

class Own(float):
    pass

class Informative:
    def __init__(self, seed):
        self.seed = seed

    def decide(self, games):
        policy = np.arange(3, dtype=np.float32)
        return [Decision("b1", policy, Own(self.seed), Own, ("B1", "A1C1"), np.ones(3) / 4) for _ in games]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "theirs.py").write_text(MODULE)
    yield tmp_path
    assert "theirs" not in sys.modules


def test_a_crash_costs_only_its_own_games_and_the_tournament_goes_on():
    name = "python:theirs:crashes_as_tiger"
    before = set(psutil.Process().children(recursive=True))
    report = play_tournament([name, "random"], "out", games=2).report()
    [forfeit] = report["forfeits"]
    assert (forfeit["agent"], forfeit["games"], report["games"]) == (name, 1, 2)
    assert "status 7" in forfeit["reason"] and set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.skipif(sys.platform == "win32", reason="there, ctypes turns the crash into an exception")
def test_a_crash_in_a_batch_is_traced_to_its_game():
    sound, crashed = load_agent("python:theirs:CrashesAtPlyOne").attempt([Game(), Game(moves=["B1"])])
    assert sound.answer.move.name == "B1" and "SIGSEGV" in str(crashed.answer)


def test_a_hang_forfeits_and_leaves_no_process(folder):
    name = "python:theirs:hangs:timeout=2"
    [forfeit] = play_match(name, "random", games=1, side=Side.GOAT).report()["forfeits"]
    assert forfeit["agent"] == name and all(
        is_gone(int(pid)) for pid in (folder / "pids").read_text().split()
    )


def test_in_a_worker_it_starts_processes_and_cannot_reach_our_output(cli, capfd):
    options = ["--games", 2, "--workers", 1, "--rules", "standard:move_limit=16", "--json"]
    ended = cli("pit", "python:theirs:unruly", "random", *options)
    [forfeit] = json.loads(ended.out)["forfeits"]
    assert "RuntimeError" in forfeit["reason"] and forfeit["reason"].isprintable()
    out, err = capfd.readouterr()
    assert out == "" and "chatter" in err and "\x1b" not in err


def test_decisions_arrive_whole_and_one_import_serves_every_seed(capfd):
    for seed in (3, 4):
        agent = load_agent("python:theirs:Informative", seed=seed)
        decision, _ = agent.decide([Game(), Game()])
        agent.close()
        assert (decision.move.name, decision.value, decision.wdl) == ("B1", seed, (0.25, 0.25, 0.25))
        assert decision.policy.tolist() == [0, 1, 2] and [move.name for move in decision.line] == [
            "B1",
            "A1C1",
        ]
    assert capfd.readouterr().err.count("imported") == 1


def test_a_module_that_crashes_on_import_is_never_imported_here(folder):
    (folder / "nested").mkdir()
    for file in ("__init__.py", "bot.py"):
        (folder / "nested" / file).write_text("import os; os._exit(9)")
    name = "python:nested.bot:choose"
    before = agent_identity(name)
    [forfeit] = play_match(name, "random", games=1, side=Side.GOAT).report()["forfeits"]
    assert forfeit["agent"] == name and "status 9" in forfeit["reason"]
    (folder / "nested/bot.py").write_text("choose = min")
    assert agent_identity(name) != before


def test_a_module_that_cannot_be_loaded_stops_the_match():
    with pytest.raises(InputError, match="no attribute 'missing'"):
        play_match("python:theirs:missing", "random", games=2)


def test_a_module_that_the_program_has_imported_keeps_its_state(monkeypatch):
    module = types.ModuleType("made_up")
    asked = []
    module.choose = lambda game: asked.append(game.ply) or "C3"
    monkeypatch.setitem(sys.modules, "made_up", module)
    assert load_agent("python:made_up:choose").decide([Game()])[0].move.name == "C3" and asked == [0]
