"""Files that earlier versions wrote. Never regenerate them: add a fixture for each new format version."""

import json
import lzma
import shutil

import pytest
from places import DATA
from small_games import SQUARE

from baghzero.agents import load_agent
from baghzero.agents.checkpoint import load_checkpoint
from baghzero.env import Game, Rules
from baghzero.training import load_config, train
from baghzero.training.experiment import Experiment
from baghzero.training.experiments.compare import compare
from baghzero.training.planning import plan_new
from baghzero.training.run_folder import RunFolder

POSITION = "TGGXT/GGXXX/GXGTG/XXXGG/TGXGX t @8 c1"


@pytest.mark.parametrize(
    ("name", "position", "move", "value", "wdl"),
    [
        ("mlp-v1", POSITION, "E1D1", 0.45838 - 0.10944, None),  # it learned only discounted chances
        ("mlp-v2", POSITION, "A5C5", 0.01998, (0.35424, 0.31177, 0.33400)),
    ],
)
def test_a_stored_checkpoint_still_gives_the_same_answer(name, position, move, value, wdl):
    path = DATA / f"checkpoint-{name}.safetensors"
    game = Game(position, rules=load_checkpoint(path).info.rules)
    decision = load_agent(f"{path}:sims=0").decide([game])[0]
    assert (decision.move.name, decision.value) == (move, pytest.approx(value, abs=1e-4))
    assert decision.wdl == (wdl and pytest.approx(wdl, abs=1e-4))
    assert load_agent(f"{path}:sims=8").decide([game])[0].move in game.legal_moves()


@pytest.mark.parametrize(
    ("position", "move", "prior", "value"),
    [("XGG/TXX/XXT t @4 c0", "A2B2", 0.30335, -0.25970), ("TGG/XXX/XXT g @4 c0", "B3", 0.27377, -0.03319)],
)
def test_a_pattern_checkpoint_still_reads_the_same_rows_of_its_tables(position, move, prior, value, tmp_path):
    """Its weights are made up, and repeat after a prime number of them so that the file is small."""
    path = tmp_path / "patterns.safetensors"
    path.write_bytes(lzma.decompress((DATA / "checkpoint-patterns-v3.safetensors.xz").read_bytes()))
    decision = load_agent(f"{path}:sims=0").decide([Game(position, rules=SQUARE)])[0]
    assert decision.move.name == move
    assert (decision.policy.max(), decision.value) == pytest.approx((prior, value), abs=1e-4)


def test_a_run_folder_of_format_1_resumes_with_its_buffer(tmp_path):
    folder = RunFolder(shutil.copytree(DATA / "run-v1", tmp_path / "run"))
    train(run_dir=folder.path, resume=True, overrides={"iterations": 3, "workers": 0}, quiet=True)
    rows = folder.read_metrics()
    assert [row["iteration"] for row in rows] == [1, 2, 3]
    assert rows[-1]["learner/window"] == rows[-1]["samples"]
    assert load_checkpoint(folder.path).info.rules.board.name == "small triangle"


def test_an_experiment_of_format_1_is_read(tmp_path):
    shutil.copy(DATA / "experiment-v1.json", tmp_path / "experiment.json")
    stored = Experiment(Rules(captures_to_win=3), "minimax:depth=4", "9f3c21aa", "[iterations=1 until 100%]")
    assert Experiment.of(RunFolder(tmp_path)) == stored


def test_a_run_folder_of_format_2_that_was_stopped_midway_resumes_and_finishes(tmp_path):
    folder = RunFolder(shutil.copytree(DATA / "run-v2", tmp_path / "run"))
    halfway, rows = load_checkpoint(folder.path), folder.read_metrics()
    saved = folder.last_state()
    assert len(saved.arrays["replay/samples/value"]) == rows[-1]["samples"] == 32
    assert saved.history.memory == {"seen": 2}

    train(run_dir=folder.path, resume=True, overrides={"workers": 0}, quiet=True)
    assert folder.read_metrics()[:3] == rows
    assert [row["iteration"] for row in folder.read_metrics()] == [0, 1, 2, 3, 4]
    final = load_checkpoint(folder.path)
    assert (final.info.iteration, final.info.network) == (4, halfway.info.network)
    assert 0 < max(abs(final.weights[name] - array).max() for name, array in halfway.weights.items()) < 0.1
    assert compare([folder.path]).report["groups"][0]["finished"]


def test_a_config_of_format_2_keeps_the_defaults_that_it_had():
    config = load_config(DATA / "config-v2.toml")
    assert (config.iterations, config.minutes, config.network.width, config.search.considered) == (
        8,
        None,
        64,
        8,
    )
    assert (config.network.architecture, config.learner.optimizer) == ("mlp", "soap")
    assert (config.search.algorithm, config.play.algorithm) == ("gumbel", "gumbel")


def test_a_config_of_format_2_names_only_its_own_settings_for_a_warm_start(tmp_path):
    (tmp_path / "mine.toml").write_text("version = 2\niterations = 1")
    plan = plan_new(tmp_path / "mine.toml", {}, DATA / "checkpoint-mlp-v2.safetensors")
    assert (plan.config.network.width, plan.config.search.algorithm) == (8, "gumbel")


def test_a_config_of_format_3_is_read():
    config = load_config(DATA / "config-v3.toml")
    assert (config.network.architecture, config.network.width, config.search.sims) == ("patterns", 128, 3)
    assert (config.selfplay.opponent, config.custom) == ("league", {"steps": 4, "rates": (0.5, 0.25)})


def test_a_stored_run_s_last_grade_compares_under_its_new_name():
    last = json.loads((DATA / "graded-run-v2/metrics.jsonl").read_text().splitlines()[-1])
    comparison = compare([DATA / "graded-run-v2"])
    assert "grade/full_search" in comparison.report["metrics"]
    assert comparison.to_frame("runs").loc[0, "grade/full_search"] == last["grade/final"]
