"""The steps of the loop that a researcher replaces: the examples' three, and a loss."""

import json
import re
import runpy
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from places import ROOT
from tiny_runs import TINY, curve, quickly, same_weights, stop_at, tiny_context, train_tiny, untrained_games

from baghzero.agents.checkpoint import load_checkpoint, read_info
from baghzero.env import Game, InputError
from baghzero.execution.workers import open_executor
from baghzero.training import Replay, Samples, default_starts, default_targets, make_samples, train
from baghzero.training.experiments.compare import compare
from baghzero.training.learning import default_loss

SHORT = {"iterations": 4, "evaluation.checkpoints": 1, "learner.window": 1, "learner.buffer": 5000}


def from_example(script, name):
    return runpy.run_path(str(ROOT / "examples" / script))[name]


def from_cell(source, name):
    """Code as a notebook runs it: in `__main__`, and from no file."""
    exec(compile(source, "<cell 3>", "exec"), names := {"__name__": "__main__"})
    return names[name]


class FadingEntropyBonus:
    def __init__(self):
        self.steps = 0

    def __call__(self, outputs, targets, context):
        self.steps += 1
        log_policy = outputs["policy"].log_softmax(dim=1)
        entropy = -(log_policy.exp() * log_policy).sum(dim=1).mean()
        context.log("steps", self.steps)
        return default_loss(outputs, targets, context) - entropy / self.steps


PARTS = {
    "starts": from_example("surprising_starts.py", "surprising_starts"),
    "targets": from_example("n_step_targets.py", "n_step_targets"),
    "replay": from_example("prioritised_replay.py", "PrioritisedReplay")(),
    "loss": FadingEntropyBonus(),
}


@pytest.fixture(scope="module", autouse=True)
def no_waiting():
    with quickly():
        yield


@pytest.fixture(scope="module")
def run_with(tmp_path_factory, no_waiting):
    """The run of a pattern network with one of PARTS, or with none."""
    home = tmp_path_factory.mktemp("parts")

    def run(name):
        parts = {name: PARTS[name]} if name else {}
        folder = home / str(name)
        return folder if folder.exists() else train_tiny(folder, SHORT, "default", **parts)

    return run


@pytest.fixture(scope="module")
def two_workers():
    with open_executor(2) as executor:
        yield executor


@pytest.fixture
def with_workers(two_workers, monkeypatch):
    monkeypatch.setattr("baghzero.training.run.open_executor", lambda *_: nullcontext(two_workers))


@pytest.mark.parametrize("name", PARTS)
def test_a_part_changes_the_weights_and_resumes_exactly(name, run_with, tmp_path):
    assert not same_weights(run_with(name), run_with(None))
    train_tiny(tmp_path, SHORT, "default", callbacks=[stop_at(2)], **{name: PARTS[name]})
    with pytest.raises(InputError, match=f"trained with {name}=.*Give that part again"):
        train(run_dir=tmp_path, resume=True, quiet=True)
    train(run_dir=tmp_path, resume=True, quiet=True, **{name: PARTS[name]})
    assert same_weights(tmp_path, run_with(name))
    assert len(compare([tmp_path, run_with(name)]).groups) == 1


def test_parts_give_the_same_weights_and_curves_with_workers_as_without(tmp_path, request):
    here = train_tiny(tmp_path / "here", SHORT, "default", **PARTS)
    request.getfixturevalue("with_workers")
    there = train_tiny(tmp_path / "there", SHORT | {"workers": 2}, "default", **PARTS)
    assert same_weights(here, there)
    assert curve(here, "custom/distance_from_search") == curve(there, "custom/distance_from_search") != []


def test_surprising_starts_are_drawn_by_the_square_of_the_surprise():
    positions = np.array([Game(moves=[move]).position for move in ("C1", "C2", "C3")])
    samples = Samples.of(positions, *[np.zeros(3)] * 2, *[np.zeros(0)] * 2, surprise=np.array([0, 0.1, 0.3]))
    plain = {"replay_starts": 0, "random_starts": 0, "random_moves": 0}
    starts = PARTS["starts"](
        samples, 10_000, tiny_context({"selfplay": plain, "custom.surprising_share": 0.8})
    )
    shares = [(starts == position).all(axis=1).mean() for position in positions]
    assert shares == pytest.approx([0, 0.08, 0.72], abs=0.015)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_n_step_targets_are_the_values_n_plies_later(steps):
    scattered = {"random_starts": 1, "replay_starts": 0}
    context = tiny_context({"custom.steps": steps, "search.discount": 0.9, "selfplay": scattered})
    games = untrained_games(context, starts=default_starts(Samples.empty(), 30, context))
    assert games.cut_off.any() and games.results.any()
    expected = []
    for number, result in enumerate(games.results):
        values = games.played.value[games.game == number].tolist()
        values += [] if games.cut_off[number] else [-result]  # the final position's
        for ply in range(games.lengths[number]):
            later = min(ply + steps, len(values) - 1)
            expected.append((-0.9) ** (later - ply) * values[later])
    assert PARTS["targets"](games, context).value == pytest.approx(expected, abs=1e-6)


def test_prioritised_replay_draws_by_the_latest_errors_and_weighs_them_back():
    replay, context = type(PARTS["replay"])(alpha=1, beta=1), tiny_context({"learner.batch_size": 20_000})
    replay.add(Samples.of(np.zeros((2, 5)), *[np.zeros(2)] * 2, *[np.zeros(0)] * 2), context)
    replay.update(replay.samples.batch(np.arange(2)), np.array([0.09, 0.39]), context)
    (batch,) = replay.batches(1, context)
    assert batch.rows.mean() == pytest.approx(0.8, abs=0.01)
    assert np.average(batch.rows, weights=batch.weights) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("preset", "policy_weights"), [("default", "trunk.policy_table"), ("gumbel", "goat_policy.weight")]
)
def test_only_what_is_in_a_user_s_loss_is_learned(preset, policy_weights, tmp_path):
    def value_only(outputs, targets, context):
        return -(targets["value"] * outputs["value"].log_softmax(dim=1)).mean()

    changes = SHORT | {"evaluation.checkpoints": 2, "learner.weight_decay": 0}
    run = train_tiny(tmp_path, changes, preset, loss=value_only)
    first, last = (load_checkpoint(path).weights for path in sorted((run / "checkpoints").iterdir()))
    assert (first[policy_weights] == last[policy_weights]).all()
    assert (first["outcome.weight"] != last["outcome.weight"]).any()


CELL = """
import os
from baghzero.training import make_samples

def shrunk(values):
    return values * {}

def targets(trajectories, context):
    context.log("process", os.getpid())
    return make_samples(trajectories, shrunk(trajectories.played.value) * {}, context)
"""


def test_a_part_from_a_notebook_s_cell_trains_with_two_workers(tmp_path, request):
    targets = from_cell(CELL.format(0.5, 1), "targets")
    here = train_tiny(tmp_path / "here", SHORT, targets=targets)
    request.getfixturevalue("with_workers")
    there = train_tiny(tmp_path / "there", SHORT | {"workers": 2}, targets=targets)
    assert same_weights(here, there)
    assert not set(curve(here, "custom/process")) & set(curve(there, "custom/process"))


def seeds_by_group(folder, **options):
    return sorted(group["seeds"] for group in compare(folder, **options).report["groups"])


def test_compare_keeps_different_code_apart_unless_it_is_pooled(cli, tmp_path, monkeypatch):
    for seed, factor in enumerate([1, 1, 0.5, None, None]):
        if seed == 4:
            monkeypatch.setattr("baghzero.training.provenance._package_hash", lambda: "patched")
        targets = factor and from_cell(CELL.format(0.5, factor), "targets")
        train_tiny(tmp_path / str(seed), {"iterations": 1, "seed": seed}, targets=targets)
    assert seeds_by_group(tmp_path) == [[0, 1], [2], [3], [4]]
    pooled = cli("compare", tmp_path, "--pool-code", "--json", "--plot", tmp_path / "plot.png")
    assert [group["seeds"] for group in json.loads(pooled.out)["groups"]] == [[0, 1, 2, 3, 4]]


def test_resuming_says_what_changed_and_the_run_is_no_longer_a_plain_seed(tmp_path, capsys, monkeypatch):
    old, new = (from_cell(CELL.format(0.5, factor), "targets") for factor in (1, 0.5))
    train_tiny(tmp_path / "0", SHORT, targets=old, callbacks=[stop_at(2)])
    monkeypatch.setattr("baghzero.training.provenance._package_hash", lambda: "patched")
    train(run_dir=tmp_path / "0", resume=True, targets=new, overrides={"custom.mine": 2})
    said = capsys.readouterr().err
    assert re.search(r"targets: targets@\w{8} is now targets@\w{8}\.", said)
    assert re.search(r"code: \S+ is now patched\.", said) and "custom.mine: None is now 2." in said
    train_tiny(tmp_path / "1", SHORT | {"seed": 1, "custom.mine": 2}, targets=new)
    assert seeds_by_group(tmp_path) == [[0], [1]]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Arguments for a tiny run, in a current folder that has the module `ideas`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("ideas.py").write_text((ROOT / "examples/n_step_targets.py").read_text())
    yield [f"--set={key}={value}" for key, value in (TINY["gumbel"] | {"iterations": 1}).items()]
    sys.modules.pop("ideas", None)


def test_a_custom_setting_is_swept_and_compared(cli, settings):
    grid = ["--part", "targets=ideas:n_step_targets", "--grid", "custom.steps=0,4"]
    assert cli("sweep", "gumbel", *settings, *grid, "--seeds", 2, "--out", "runs").status == 0
    metric = "custom/distance_from_search"
    none, four = json.loads(cli("compare", "runs", "--json", "--metric", metric).out)["groups"]
    assert (none["name"], four["name"], four["seeds"]) == ("custom.steps=0", "custom.steps=4", [0, 1])
    assert none["metrics"][metric]["mean"] == 0 < four["metrics"][metric]["mean"]

    assert cli("sweep", "gumbel", *settings, *grid, "--seeds", 2, "--out", "runs").status == 0
    without_the_part = cli("sweep", "gumbel", *settings, *grid[2:], "--seeds", 2, "--out", "runs")
    assert without_the_part.status == 2 and "`targets` has changed" in without_the_part.err


def test_a_part_named_on_the_command_line_reaches_workers(cli, settings, with_workers):
    result = cli("train", "gumbel", *settings, "--part", "targets=ideas:n_step_targets", "--run-dir", "cli")
    assert result.status == 0, result.err
    assert same_weights("cli", train_tiny("python", {"iterations": 1}, targets=PARTS["targets"]))


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("target=ideas:n_step_targets", "Did you mean 'targets'"),
        ("targets=ideas:n_step_target", "Did you mean 'n_step_targets'"),
        ("targets=absent:targets", "Cannot import absent"),
        ("replay=ideas:n_step_targets", "subclass of baghzero.training.Replay"),
    ],
)
def test_a_part_that_is_misnamed_makes_no_folder(cli, settings, part, message):
    result = cli("train", "gumbel", *settings, "--part", part, "--run-dir", "run")
    assert result.status == 2 and message in result.err and not Path("run").exists()


class WithGenerator(Replay):
    def __init__(self):
        self.rng = np.random.default_rng()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"starts": lambda *_: None}, "`starts` must return"),
        ({"targets": lambda *_: None}, "`targets` must return Samples, not None"),
        (
            {"targets": lambda games, context: make_samples(games, games.played.value + 5, context)},
            "`targets` gave a value",
        ),
        ({"loss": lambda outputs, *_: outputs["delay"]}, "`loss` must return"),
        ({"replay": WithGenerator}, "`replay` keeps a Generator as 'rng'"),
    ],
)
def test_a_part_that_answers_wrongly_is_named(parts, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_tiny(tmp_path, SHORT, **parts)


def test_a_run_plays_from_the_start_positions_beside_its_config_and_says_so(tmp_path):
    start, seen = Game(moves=["C3"]), set()

    def noting(trajectories, context):
        seen.update(positions[0] for positions in trajectories.games())
        return default_targets(trajectories, context)

    (tmp_path / "starts.txt").write_text(f"{start}\n")
    (tmp_path / "mine.toml").write_text('base = "gumbel"\nselfplay.start_positions = "starts.txt"')
    run = train(tmp_path / "mine.toml", overrides=TINY["gumbel"], run_dir=tmp_path / "run", targets=noting)
    assert seen == {start.position}
    assert read_info(run).taught_by == ("given start positions",)
