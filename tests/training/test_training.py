import errno
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import TINY, curve, quickly, same_weights, train_tiny

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.run_layout import find_checkpoint, list_checkpoints
from baghzero.arena.grading.grades import grade
from baghzero.env import InputError, Rules
from baghzero.training import default_targets, load_config, train
from baghzero.training.config_file import format_config, settings_of
from baghzero.training.planning import plan_new, plan_resumed
from baghzero.training.preflight import require_memory
from baghzero.training.run_folder import RunFolder
from baghzero.training.selfplay.play import play


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("runs") / "a run: é")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def assert_same_run(folder, finished, iterations=6):
    assert same_weights(folder, finished)
    assert_curves_run_once(folder, iterations)


def assert_curves_run_once(folder, iterations):
    steps = list(range(1, iterations + 1))
    assert [row["iteration"] for row in RunFolder(folder).read_metrics()] == steps
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("loss/value")] == steps


def test_a_short_gumbel_run_improves_the_bare_policy_and_logs_its_evaluation(tmp_path):
    changes = {
        "iterations": 24,
        "network.width": 64,
        "selfplay": {"games": 48, "max_plies": 40},
        "search": {"sims": 12, "considered": 8},
        "play.sims": 0,
        "learner": {"batch_size": 256, "buffer": 20_000, "window": 0.4},
        "evaluation": {"checkpoints": 2, "opponent": "minimax:depth=2", "games": 4, "positions": 40},
    }
    folder = train_tiny(tmp_path / "run", changes)
    last = RunFolder(folder).read_metrics()[-1]
    assert last["grade/full_search"] == grade(f"{folder}:sims=0")["optimal"] > 0.70  # random moves: 0.525
    assert {"match/as_tiger", "match/as_goat", "match/rating", "core_seconds", "simulations"} <= set(last)
    assert "grade/final" not in (folder / "metrics.jsonl").read_text()
    rated = [row for row in RunFolder(folder).read_metrics() if "match/rating" in row and row["iteration"]]
    best = max(rated, key=lambda row: (row["match/rating"], row["iteration"]))
    assert int(find_checkpoint(folder / "best").stem) == best["iteration"]
    assert set(EventAccumulator(str(folder)).Reload().Tags()["images"]) == {"opening_policy", "sample_game"}


def test_a_short_pattern_run_improves_the_bare_policy_and_the_search(tmp_path):
    changes = {
        "iterations": 20,
        "selfplay": {"games": 200, "max_plies": 60},
        "learner.batch_size": 1024,
        "evaluation": {"checkpoints": 1, "positions": 1000, "sims": 16},
        "play.sims": 0,
    }
    with quickly():
        run = train_tiny(tmp_path, changes, "default")
    for metric in ("grade/bare_policy", "grade/optimal"):
        untrained, *_, trained = curve(run, metric)
        assert trained > untrained + 0.1, metric


WAITING_RUN = """
import json, sys
from baghzero.training import train

def wait(iteration):
    if iteration.number == 3:
        print("waiting", flush=True)
        sys.stdin.read()

train("gumbel", overrides=json.loads(sys.argv[2]), run_dir=sys.argv[1], quiet=True, callbacks=[wait])
"""


def test_a_killed_run_resumes_to_the_same_weights_and_leaves_no_process(finished, tmp_path):
    folder = tmp_path / "killed"
    command = [sys.executable, "-c", WAITING_RUN, folder, json.dumps(TINY["gumbel"] | {"workers": 1})]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            workers = psutil.Process(process.pid).children(recursive=True)
            with pytest.raises(InputError, match="Another process is training"):
                train(run_dir=folder, resume=True, overrides={"workers": 0})
        finally:
            process.kill()
    assert workers
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert_same_run(train(run_dir=folder, resume=True, overrides={"workers": 0}, quiet=True), finished)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("first_failure", [4, 7, 8, 9, 10])
def test_a_fault_in_every_later_save_leaves_a_run_that_resumes(finished, tmp_path, fault, first_failure):
    writes = 0

    def failing_sync(_):
        nonlocal writes
        if (writes := writes + 1) >= first_failure:
            raise fault

    with pytest.MonkeyPatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr("os.fsync", failing_sync)
        patch.setattr("baghzero.training.session._SAVED_BYTES_A_SECOND", 0)  # so the clock decides no save
        train_tiny(tmp_path / "run")
    assert_same_run(train(run_dir=tmp_path / "run", resume=True, quiet=True), finished)


def test_a_stop_during_a_save_leaves_no_gap_in_the_curves(finished, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def interrupt_once(*_):
            patch.undo()
            raise KeyboardInterrupt

        patch.setattr(RunFolder, "save", interrupt_once)
        train_tiny(tmp_path)
    assert_same_run(train(run_dir=tmp_path, resume=True, quiet=True), finished)


def test_divergence_stops_the_run_at_its_last_good_state(finished, tmp_path):
    log_softmax = torch.Tensor.log_softmax
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="diverged"):

        def poison_after_three(iteration):
            if iteration.number == 3:
                patch.setattr(torch.Tensor, "log_softmax", lambda self, dim: log_softmax(self, dim) * np.nan)

        train_tiny(tmp_path / "run", callbacks=[poison_after_three])
    assert load_checkpoint(tmp_path / "run").info.iteration == 3
    assert_same_run(train(run_dir=tmp_path / "run", resume=True, quiet=True), finished)


@pytest.mark.parametrize("part", ["checkpoints", "resume/state"])
def test_a_truncated_newest_file_is_made_again(finished, copy, part):
    newest = max((copy / part).iterdir())
    newest.write_bytes(newest.read_bytes()[:-100])
    assert_same_run(train(run_dir=copy, resume=True, quiet=True), finished)


def test_a_finished_run_extends_within_its_disk_limits(copy):
    train(run_dir=copy, resume=True, overrides={"iterations": 12, "evaluation.keep": 2}, quiet=True)
    assert_curves_run_once(copy, 12)
    assert [int(path.stem) for path in list_checkpoints(copy)] == [8, 12]
    assert len(list((copy / "resume/state").iterdir())) == 2
    assert len(RunFolder(copy).last_state().arrays["replay/samples/value"]) == 300


def test_every_checkpoint_that_was_asked_for_is_kept(tmp_path):
    changes = {"iterations": 60, "evaluation.checkpoints": 60, "selfplay": {"games": 1, "max_plies": 1}}
    with quickly():
        assert len(list_checkpoints(train_tiny(tmp_path, changes))) == 60


@pytest.mark.parametrize("change", [{"network.width": 32}, {"seed": 1}, {"rules": "no-repeat"}])
def test_a_resumed_run_refuses_what_would_corrupt_it(copy, change):
    before = (copy / "config.toml").read_text()
    with pytest.raises(InputError, match=f"cannot change {next(iter(change))}"):
        train(run_dir=copy, resume=True, overrides=change)
    assert (copy / "config.toml").read_text() == before


def test_init_from_takes_the_checkpoint_s_network_and_weights(finished, tmp_path):
    changes = {"iterations": 1, "learner.learning_rate": 1e-9, "seed": 5}
    changes |= {key: value for key, value in TINY["gumbel"].items() if not key.startswith(("net", "iter"))}
    folder = train("gumbel", overrides=changes, run_dir=tmp_path / "next", init_from=finished, quiet=True)
    for name, array in load_checkpoint(folder).weights.items():
        np.testing.assert_allclose(array, load_checkpoint(finished).weights[name], atol=1e-6)


@pytest.mark.parametrize("given_as", ["file", "override"])
def test_a_warm_start_that_names_another_width_is_refused(given_as, finished, tmp_path):
    (path := tmp_path / "mine.toml").write_text('base = "gumbel"\n[network]\nwidth = 32')
    config, overrides = (path, {}) if given_as == "file" else ("gumbel", {"network.width": 32})
    with pytest.raises(InputError, match="network.width = 16, not 32"):
        plan_new(config, overrides, finished)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["smoek"], "Did you mean 'smoke'"),
        (["--minutes", "0"], "minutes = 0"),
        (["--device", "tpu"], "device = tpu"),
        (["--set", "learner.buffer=1000000000"], "more memory"),
        (["--set", "network.architecture=mpl"], "Did you mean 'mlp'"),
        (["--set", "evaluation.opponent=minimux"], "Did you mean 'minimax'"),
        (["--init-from", "absent.safetensors"], "absent.safetensors"),
        (["--init-from", "random"], "not a checkpoint"),
        (["--resume"], "no run to resume"),
        (["--resume", "--init-from", "x"], "only one"),
        (["~nobody-here"], "no preset or file"),
        (["--seed", "many"], "--seed"),
    ],
)
def test_bad_arguments_make_no_folder(cli, tmp_path, arguments, message):
    result = cli("train", "--run-dir", tmp_path / "run", *arguments)
    assert (result.status, (tmp_path / "run").exists()) == (2, False)
    assert message in result.err
    assert len(result.err.splitlines()) <= 2


def test_a_new_run_never_overwrites_an_old_one(cli, finished):
    result = cli("train", "smoke", "--run-dir", finished, "--workers", 0)
    assert result.status == 2
    assert "already holds a run" in result.err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_run_moves_between_the_cpu_and_cuda(copy):
    for iterations, device in [(8, "cuda"), (10, "cpu")]:
        changes = {"iterations": iterations, "device": device}
        train(run_dir=copy, resume=True, overrides=changes, quiet=True)
    assert_curves_run_once(copy, 10)


def test_naming_the_preset_again_keeps_the_run_s_own_settings(copy):
    before = (copy / "config.toml").read_text()
    train("gumbel", run_dir=copy, resume=True, quiet=True)
    assert (copy / "config.toml").read_text() == before


def test_resuming_with_another_preset_is_refused_naming_both(copy):
    with pytest.raises(InputError, match="gumbel, not alphazero"):
        train("alphazero", run_dir=copy, resume=True, overrides={"iterations": 7})


@pytest.mark.parametrize("key", ["selfplay.opponent", "evaluation.opponent"])
@pytest.mark.parametrize("agent", ["ugi:their-engine", "python:theirs:Agent"])
def test_a_command_in_a_stored_config_runs_only_if_it_is_named_again(copy, key, agent, monkeypatch):
    monkeypatch.chdir(copy)
    (copy / "theirs.py").write_text("raise SystemExit('it ran')")
    (copy / "config.toml").write_text(format_config(load_config(copy / "config.toml", {key: agent})))
    for preset in (None, "gumbel"):
        with pytest.raises(InputError, match=f"name it again: --set {key}"):
            train(preset, run_dir=copy, resume=True, overrides={"iterations": 7})
    plan = plan_resumed(RunFolder(copy), None, {key: agent})
    assert settings_of(plan.config)[key] == agent


def test_self_play_in_this_process_is_counted_once(tmp_path, monkeypatch):
    """On a made-up clock, on which only a shard's targets take time."""
    clock = SimpleNamespace(now=0)

    def slow_targets(trajectories, context):
        clock.now += 10
        return default_targets(trajectories, context)

    monkeypatch.setattr("time.process_time", lambda: clock.now)
    run = train_tiny(tmp_path, {"iterations": 2, "selfplay.lag": 0}, targets=slow_targets)
    assert curve(run, "core_seconds") == [20, 40]


@pytest.mark.parametrize("lag", [0, 1, 3])
def test_games_are_played_with_the_weights_of_lag_iterations_before(lag, tmp_path, monkeypatch):
    played_with = {}

    def noting(weights, opponent, positions, context):
        played_with[context.iteration] = weights["outcome.bias"].tolist()
        return play(weights, opponent, positions, context)

    monkeypatch.setattr("baghzero.training.loop.play", noting)
    with quickly():
        run = train_tiny(tmp_path, {"selfplay.lag": lag, "evaluation.checkpoints": 6})
    learned = [load_checkpoint(path).weights["outcome.bias"].tolist() for path in list_checkpoints(run)]
    assert played_with[1] not in learned
    expected = [played_with[1]] * (lag + 1) + learned
    assert [played_with[number] for number in range(1, 7)] == expected[:6]
    assert curve(run, "learner/lag") == [min(number, lag) for number in range(6)]


@pytest.mark.parametrize("name", ["metrics.jsonl", "best", "versions.json", "config.toml"])
def test_a_new_run_leaves_other_people_s_files_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="already holds"):
        train_tiny(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_custom_rules_outlive_their_file_and_unshared_weights_survive_init_from(tmp_path):
    (rules := tmp_path / "rules.toml").write_text("captures_to_win = 3")
    first = train_tiny(
        tmp_path / "first", {"iterations": 1, "rules": str(rules), "learner.share_weights": False}
    )
    rules.unlink()
    train(run_dir=first, resume=True, overrides={"iterations": 2}, quiet=True)
    second = train_tiny(
        tmp_path / "second", {"iterations": 1, "learner.learning_rate": 1e-9}, init_from=first
    )
    assert load_checkpoint(second).info.rules.captures_to_win == 3
    for name, array in load_checkpoint(second).weights.items():
        np.testing.assert_allclose(array, load_checkpoint(first).weights[name], atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "workers", "shards"),
    [({}, 2, 2), ({}, 64, 4), ({"workers": 8}, 8, 8), ({"workers": 0}, 1, 1), ({"selfplay.shards": 3}, 8, 3)],
)
def test_more_workers_change_only_the_number_of_shards(changes, workers, shards):
    config = plan_new("gumbel", changes, None).for_workers(workers).config
    assert config == load_config("gumbel", changes | {"selfplay.shards": shards})


def test_best_follows_the_new_ratings_when_the_opponent_changes(tmp_path):
    changes = {"iterations": 2, "evaluation": {"games": 8, "opponent": "random", "positions": 0}}
    folder = train_tiny(tmp_path / "run", changes)
    changes = {"iterations": 3, "evaluation.opponent": "minimax:depth=4"}
    train(run_dir=folder, resume=True, overrides=changes, quiet=True)
    assert int(find_checkpoint(folder / "best").stem) == 3


def test_a_run_counts_as_finished_without_its_resume_folder(copy):
    shutil.rmtree(copy / "resume")
    assert RunFolder(copy).is_finished(load_config("smoke", {"iterations": 6}))
    assert not RunFolder(copy).is_finished(load_config("smoke", {"iterations": 7}))


def test_what_would_not_fit_or_could_not_be_evaluated_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("baghzero.training.preflight.memory_limit", lambda: 8e9)
    with pytest.raises(InputError, match="Lower network.width"):
        train_tiny(tmp_path / "run", {"network.width": 2048, "network.blocks": 23})
    with pytest.raises(InputError, match="Lower --workers"):
        require_memory(load_config("gumbel", {"selfplay": {"shards": 128, "games": 1}}), Rules(), 128)
    with pytest.raises(InputError, match="evaluation.games=0"):
        train_tiny(tmp_path / "run", {"rules": "standard:move_limit=10", "evaluation.games": 2})
    assert not (tmp_path / "run").exists()


def test_running_out_of_memory_on_the_cpu_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr("baghzero.training.learning.learner.Learner.step", lambda *_: torch.empty(1 << 50))
    with pytest.raises(InputError, match="Out of memory.*batch_size"):
        train_tiny(tmp_path / "run")


@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_the_device_is_always_named(cli, copy, device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    said = cli("train", "--resume", "--run-dir", copy, "--iterations", 8, "--device", device).err
    assert "on cpu" in said
    assert ("No GPU" in said) == (device == "auto")
    assert "learning rate jumps from 100% to 75%" in said
