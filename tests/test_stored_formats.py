"""Files that earlier versions wrote. Never regenerate them: add a fixture for each new format version."""

import shutil

import pytest
from places import DATA

from baghzero.agents import load_agent
from baghzero.agents.checkpoint import load_checkpoint
from baghzero.env import Game, Rules
from baghzero.training import train
from baghzero.training.experiment import Experiment
from baghzero.training.run_folder import RunFolder


@pytest.mark.parametrize(
    ("name", "move", "wdl"), [("checkpoint-mlp-v1.safetensors", "E1D1", (0.45838, 0.43217, 0.10944))]
)
def test_a_checkpoint_of_format_1_still_gives_the_same_answer(name, move, wdl):
    game = Game("TGGXT/GGXXX/GXGTG/XXXGG/TGXGX t @8 c1")
    decision = load_agent(f"{DATA / name}:sims=0").decide([game])[0]
    assert decision.move.name == move
    assert decision.wdl == pytest.approx(wdl, abs=1e-4)


def test_a_run_folder_of_format_1_resumes_with_its_buffer(tmp_path):
    folder = RunFolder(shutil.copytree(DATA / "run-v1", tmp_path / "run"))
    train(run_dir=folder.path, resume=True, overrides={"iterations": 3}, quiet=True)
    rows = folder.read_metrics()
    assert [row["iteration"] for row in rows] == [1, 2, 3]
    assert rows[-1]["learner/window"] == rows[-1]["samples"]
    assert load_checkpoint(folder.path).info.rules.board.name == "small triangle"


def test_an_experiment_of_format_1_is_read(tmp_path):
    shutil.copy(DATA / "experiment-v1.json", tmp_path / "experiment.json")
    stored = Experiment(Rules(captures_to_win=3), "minimax:depth=4", "9f3c21aa", "[iterations=1 until 100%]")
    assert Experiment.of(RunFolder(tmp_path)) == stored
