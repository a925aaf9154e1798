"""The examples, each run as a script with a tiny budget."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from places import ROOT

from baghzero.agents import network
from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.run_layout import find_checkpoint
from baghzero.env import load_rules

EXAMPLES = ROOT / "examples"
TINY = """
iterations = 1
workers = 1
network = { width = 16, blocks = 1 }
selfplay = { games = 8, max_plies = 10 }
search = { sims = 4 }
learner = { batch_size = 16 }
evaluation = { games = 0, positions = 0 }
"""


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(network, "_ARCHITECTURES", dict(network._ARCHITECTURES))
    Path("tiny.toml").write_text(TINY)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    threads = torch.get_num_threads()
    yield run
    torch.set_num_threads(threads)


def only_checkpoint():
    (run,) = Path("runs").iterdir()
    return load_checkpoint(find_checkpoint(run))


def test_own_agent_beats_random(run_example):
    assert float(re.search(r"Score ([\d.]+)%", run_example("own_agent.py", 10))[1]) > 60


def test_own_network_is_trained_and_plays(run_example):
    assert "10 games" in run_example("own_network.py", "tiny.toml")
    assert only_checkpoint().weights["trunk.blocks.0.1.weight"].shape == (32, 16)


def test_training_from_python(run_example):
    assert re.search(
        r"It opens with [A-F]\d(.|\n)*captured\.", run_example("train_from_python.py", "tiny.toml")
    )
    assert only_checkpoint().info.rules.name == "aadu-puli"


def test_maskable_ppo_trains_and_meets_a_checkpoint(run_example):
    from baghzero.training import train

    rival = f"{train('tiny.toml', quiet=True)}:sims=0"
    arguments = ["--side", "tiger", "--steps", 64, "--envs", 2, "--games", 2, "--rival", rival]
    lines = run_example("maskable_ppo.py", *arguments).splitlines()
    assert [line.rpartition(": ")[0] for line in lines[-3:]] == [
        "untrained against minimax:depth=1",
        "trained against minimax:depth=1",
        f"trained against {rival}",
    ]


def test_the_example_board_plays(cli):
    path = EXAMPLES / "three-tigers.toml"
    assert len(load_rules(path).board.symmetries) == 8
    assert cli("perft", 1, "--rules", path).out == "13\n"
