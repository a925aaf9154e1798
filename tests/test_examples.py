"""The examples, each run as a script with a tiny budget."""

import ast
import importlib
import json
import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from places import DATA, ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import quickly

from baghzero.agents import load_agent
from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.network import ARCHITECTURES
from baghzero.agents.run_layout import find_checkpoint
from baghzero.env import Game, load_rules
from baghzero.training.learning.heads import HEADS
from baghzero.training.learning.optimizers import OPTIMIZERS, SCHEDULES
from baghzero.training.run_folder import RunFolder

EXAMPLES = ROOT / "examples"
TINY = """
iterations = 1
workers = 0
network = { width = 64, blocks = 1 }
selfplay = { games = 8, max_plies = 10 }
search = { sims = 2 }
learner = { batch_size = 16, optimizer = "adamw" }
evaluation = { games = 0, positions = 0, sims = 0, checkpoints = 1 }
"""


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    for registry in (ARCHITECTURES, HEADS, OPTIMIZERS, SCHEDULES):
        monkeypatch.setattr(registry, "added", {})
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
    assert only_checkpoint().weights["trunk.blocks.0.1.weight"].shape == (128, 64)


def test_training_from_python(run_example):
    assert re.search(
        r"It opens with [A-F]\d(.|\n)*captured\.", run_example("train_from_python.py", "tiny.toml")
    )
    assert only_checkpoint().info.rules.name == "aadu-puli"


def test_maskable_ppo_trains_and_meets_a_checkpoint(run_example):
    from baghzero.training import compare, train

    opponent = f"{train('tiny.toml', quiet=True)}:sims=0"
    arguments = ["--side", "tiger", "--steps", 64, "--envs", 2, "--games", 2, "--opponent", opponent]
    lines = run_example("maskable_ppo.py", *arguments, "--log", "ppo").splitlines()
    curve = compare("ppo").to_frame("curves")
    assert list(curve.samples) == [0, 64] and curve["grade/tiger_sliding"].between(0.1, 0.9).all()
    assert [line.rpartition(": ")[0] for line in lines[-4:]] == [
        "untrained against minimax:depth=1",
        "trained against minimax:depth=1",
        f"trained against {opponent}",
        "optimal moves as tiger",
    ]


def longer(iterations):
    Path("longer.toml").write_text(TINY.replace("iterations = 1", f"iterations = {iterations}"))
    return "longer.toml"


def only_curve(metric):
    (run,) = Path("runs").iterdir()
    return [row[metric] for row in RunFolder(run).read_metrics() if metric in row]


def test_own_head_s_loss_falls_in_tensorboard_and_its_checkpoint_plays(run_example):
    config = Path(longer(16))
    scattered = "replay_starts = 0, random_starts = 1, games = 24"  # so that the targets stay equally hard
    faster = "batch_size = 64, learning_rate = 0.01"
    config.write_text(config.read_text().replace("games = 8", scattered).replace("batch_size = 16", faster))
    assert "4 games" in run_example("own_head.py", config)
    curve = [
        event.value
        for event in EventAccumulator(str(*Path("runs").iterdir())).Reload().Scalars("loss/captures")
    ]
    assert len(curve) == 16 and sum(curve[-4:]) < 0.6 * sum(curve[:4])


def test_own_optimizer_and_schedule_are_the_ones_that_run(run_example):
    run = run_example("own_optimizer.py", longer(4)).strip()
    assert only_curve("learner/learning_rate") == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4])
    assert "learner/optimizer/outcome.weight.square_avg" in RunFolder(run).last_state().arrays


def test_callbacks_log_a_metric_and_stop_the_run(run_example):
    config = Path(longer(30))
    config.write_text(config.read_text().replace("checkpoints = 1", "checkpoints = 10"))
    run_example("early_stopping.py", config)
    losses = only_curve("loss/value")
    assert len(losses) == only_checkpoint().info.iteration < 30
    assert min(losses[-2:]) >= 0.95 * losses[-3]
    assert len(only_curve("custom/score_against_random")) == len(losses) // 3 > 0


@pytest.mark.parametrize(
    ("script", "larger", "smaller"),
    [
        ("surprising_starts.py", "custom/surprise_of_starts", "custom/surprise_of_samples"),
        ("prioritised_replay.py", "custom/error_of_drawn", "custom/error_of_all"),
    ],
)
def test_an_example_part_prefers_what_the_network_gets_wrong(run_example, script, larger, smaller):
    run_example(script, longer(4))
    assert sum(only_curve(larger)) > sum(only_curve(smaller)) > 0


def test_optuna_prunes_a_run_and_names_the_best(run_example, monkeypatch):
    monkeypatch.setattr("optuna.Trial.should_prune", lambda trial: trial.number == 1)
    config = Path(longer(3))
    config.write_text(config.read_text() + "play = { sims = 0 }")
    with quickly():
        printed = run_example("tune_with_optuna.py", config, 2)
    finished, pruned = (RunFolder(f"runs/trial-{number}").read_metrics()[-1] for number in (0, 1))
    assert f"runs/trial-0, {finished['grade/bare_policy']:.1%} optimal" in printed
    assert (finished["iteration"], pruned["iteration"]) == (3, 0)


def test_n_step_targets_leave_the_search_s_values(run_example):
    run_example("n_step_targets.py", "tiny.toml")
    assert only_curve("custom/distance_from_search")[0] > 0


@pytest.mark.parametrize("script", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_uses_only_public_names(script):
    """Those in their package's `__all__`, and those that the docs name."""
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    for node in ast.walk(ast.parse((EXAMPLES / script).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("baghzero"):
            public = getattr(importlib.import_module(node.module), "__all__", None)
            for name in (alias.name for alias in node.names):
                assert name in public if public else re.search(rf"\b{name}\b", docs), (node.module, name)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
            assert not re.match("_[^_]", node.attr)


def test_only_the_tigers_learn(run_example):
    printed = run_example("tigers_only.py", longer(2))
    goats, tigers = map(float, re.findall(r"moved by (\d\.\d+)", printed))
    assert goats == 0 < tigers
    assert "a fixed opponent" in printed


def test_a_fine_tuned_checkpoint_plays_what_it_was_taught_and_says_so(run_example):
    source = DATA / "checkpoint-mlp-v1.safetensors"
    assert load_agent(f"{source}:sims=0").decide([Game()])[0].move.name != "C3"
    printed = run_example("fine_tune.py", source, "new.safetensors")
    assert "It opens with C3" in printed and "2 games" in printed
    assert load_checkpoint("new.safetensors").info.taught_by == ("fine-tuning",)


def test_the_tutorial_s_notebook_runs_from_top_to_bottom(run_example, capsys):
    notebook = json.loads((EXAMPLES / "tutorial.ipynb").read_text(encoding="utf-8"))
    setup, *steps = ("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code")
    exec(setup, names := {})
    names.update(PRESET="tiny.toml", SETTINGS={"iterations": 2, "evaluation.positions": 8, "play.sims": 0})
    with quickly():
        for step in steps:
            exec(step, names)
    printed = capsys.readouterr().out
    assert "100 games" in printed
    # The value's target and the two losses, by the formulas in the docs and as the loop has them.
    pairs = re.findall(r"(\S+) by hand, (\S+) in the", printed)
    assert len(pairs) == 3
    assert [float(by_hand) for by_hand, _ in pairs] == pytest.approx(
        [float(own) for _, own in pairs], abs=0.0011
    )
    best = names["searched"].argmax()
    assert names["after"][best] > names["before"][best]
    assert re.search(r"Surprises repeated.*\\pm", Path("runs/tutorial/idea.tex").read_text())
    assert Path("runs/tutorial/idea.pdf").read_bytes().startswith(b"%PDF")


def test_the_example_board_plays(cli):
    path = EXAMPLES / "three-tigers.toml"
    assert len(load_rules(path).board.symmetries) == 8
    assert cli("perft", 1, "--rules", path).out == "13\n"
