import errno
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_runs import TINY, in_this_process, train_tiny

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.agents.run_layout import find_checkpoint, list_checkpoints
from baghzero.arena.grading.grades import grade
from baghzero.env import InputError, Rules
from baghzero.execution.executor import Executor
from baghzero.training import load_config, train
from baghzero.training.monitoring.dashboard import Dashboard
from baghzero.training.planning import plan_new
from baghzero.training.preflight import require_memory
from baghzero.training.run_folder import RunFolder


@pytest.fixture(scope="module", autouse=True)
def no_worker_processes():
    with in_this_process():
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory, no_worker_processes):
    return train_tiny(tmp_path_factory.mktemp("runs") / "a run: é")


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def assert_same_run(folder, finished, iterations=6):
    theirs = load_checkpoint(finished).weights
    for name, array in load_checkpoint(folder).weights.items():
        np.testing.assert_array_equal(array, theirs[name])
    assert_curves_run_once(folder, iterations)


def assert_curves_run_once(folder, iterations):
    steps = list(range(1, iterations + 1))
    assert [row["iteration"] for row in RunFolder(folder).read_metrics()] == steps
    assert [event.step for event in EventAccumulator(str(folder)).Reload().Scalars("loss/value")] == steps


def test_a_short_run_improves_the_bare_policy_and_logs_its_evaluation(tmp_path):
    changes = {"iterations": 24, "selfplay.shards": 2, "evaluation.positions": 40, "play.sims": 0}
    folder = train("smoke", overrides=changes, run_dir=tmp_path / "run", quiet=True)
    last = RunFolder(folder).read_metrics()[-1]
    assert last["grade/final"] == grade(f"{folder}:sims=0")["optimal"] > 0.70  # random moves: 0.525
    assert {"match/as_tiger", "match/as_goat", "match/rating", "core_seconds", "simulations"} <= set(last)
    rated = [row for row in RunFolder(folder).read_metrics() if "match/rating" in row]
    best = max(rated, key=lambda row: (row["match/rating"], row["iteration"]))
    assert int(find_checkpoint(folder / "best").stem) == best["iteration"]
    assert set(EventAccumulator(str(folder)).Reload().Tags()["images"]) == {"opening_policy", "sample_game"}


def test_a_killed_run_resumes_to_the_same_weights_and_leaves_no_process(finished, tmp_path):
    folder = tmp_path / "killed"
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    command = [sys.executable, "-m", "baghzero", "train", "smoke", "--run-dir", folder, *settings]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(RunFolder(folder).read_metrics()) < 3:
            assert process.poll() is None
            time.sleep(0.002)
        psutil.Process(process.pid).suspend()
        workers = psutil.Process(process.pid).children(recursive=True)
        with pytest.raises(InputError, match="Another process is training"):
            train(run_dir=folder, resume=True)
        process.kill()
    assert workers
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert_same_run(train(run_dir=folder, resume=True, quiet=True), finished)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("first_failure", [4, 5, 10, 11, 12])
def test_a_fault_in_every_later_save_leaves_a_run_that_resumes(finished, tmp_path, fault, first_failure):
    writes = 0

    def failing_sync(_):
        nonlocal writes
        if (writes := writes + 1) >= first_failure:
            raise fault

    with pytest.MonkeyPatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr("os.fsync", failing_sync)
        train_tiny(tmp_path / "run")
    assert_same_run(train(run_dir=tmp_path / "run", resume=True, quiet=True), finished)


def test_divergence_stops_the_run_at_its_last_good_state(finished, tmp_path):
    commit, log_softmax = RunFolder.commit, torch.Tensor.log_softmax
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="diverged"):

        def poison_after_three(folder, ledger, *rest):
            commit(folder, ledger, *rest)
            if ledger.iteration == 3:
                patch.setattr(torch.Tensor, "log_softmax", lambda self, dim: log_softmax(self, dim) * np.nan)

        patch.setattr(RunFolder, "commit", poison_after_three)
        train_tiny(tmp_path / "run")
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
    assert sum(chunk.size for chunk in RunFolder(copy).replay_chunks()) < 300 + 2 * 16 * 12


@pytest.mark.parametrize("change", [{"network.width": 32}, {"seed": 1}, {"rules": "no-repeat"}])
def test_a_resumed_run_refuses_what_would_corrupt_it(copy, change):
    before = (copy / "config.toml").read_text()
    with pytest.raises(InputError, match=f"cannot change {next(iter(change))}"):
        train(run_dir=copy, resume=True, overrides=change)
    assert (copy / "config.toml").read_text() == before


def test_init_from_takes_the_checkpoint_s_network_and_weights(finished, tmp_path):
    changes = {"iterations": 1, "learner.learning_rate": 1e-9, "evaluation.games": 0, "seed": 5}
    folder = train("smoke", overrides=changes, run_dir=tmp_path / "next", init_from=finished, quiet=True)
    for name, array in load_checkpoint(folder).weights.items():
        np.testing.assert_allclose(array, load_checkpoint(finished).weights[name], atol=1e-6)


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
    result = cli("train", "smoke", "--run-dir", finished)
    assert result.status == 2
    assert "already holds a run" in result.err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_run_moves_between_the_cpu_and_cuda(copy):
    for iterations, device in [(8, "cuda"), (10, "cpu")]:
        changes = {"iterations": iterations, "device": device, "selfplay.threads": 2}
        train(run_dir=copy, resume=True, overrides=changes, quiet=True)
    assert_curves_run_once(copy, 10)


def test_naming_the_preset_again_keeps_the_run_s_own_settings(copy):
    before = (copy / "config.toml").read_text()
    train("smoke", run_dir=copy, resume=True, quiet=True)
    assert (copy / "config.toml").read_text() == before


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


def test_a_cluster_s_workers_play_on_their_cpus_whatever_the_learner_has(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices = [plan_new("gpu", {}, None).for_this_machine(remote).selfplay.device for remote in (False, True)]
    assert devices == ["cuda", "cpu"]


@pytest.mark.parametrize(
    ("changes", "shards", "threads", "in_this_process"),
    [({}, 1, 8, True), ({"workers": 4}, 4, 4, False), ({"selfplay.device": "cpu"}, 16, 1, False)],
)
def test_one_process_owns_a_gpu_unless_workers_are_asked_for(
    changes, shards, threads, in_this_process, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("baghzero.training.planning.core_count", lambda: 16)
    plan = plan_new("gpu", changes, None).for_workers(16, remote_workers=False)
    selfplay = plan.for_this_machine(remote_workers=False).selfplay
    assert (selfplay.shards, selfplay.threads) == (shards, threads)
    assert plan.plays_in_this_process(remote_workers=False) == in_this_process


@pytest.mark.parametrize(
    ("workers", "changes", "games", "sims"),
    [
        (1, {}, 224, 56),
        (2, {}, 224, 56),
        (8, {}, 56, 224),
        (64, {}, 14, 896),
        (8, {"search.sims": 56}, 224, 56),
        (8, {"selfplay": {"games": 100}}, 100, 56),
        (8, {"search.sims": 10, "selfplay.deepen": True}, 56, 40),
    ],
)
def test_more_workers_search_deeper_unless_the_search_is_named(workers, changes, games, sims):
    plan = plan_new("default", changes, None).for_workers(workers, remote_workers=False)
    config = plan.for_this_machine(remote_workers=False)
    assert (config.selfplay.games, config.search.sims) == (games, sims)


def test_playing_in_the_learner_s_process_orders_no_games_from_the_workers(tmp_path, monkeypatch):
    changes = {"iterations": 2, "selfplay": {"threads": 2, "shards": 1}}
    by_workers = train_tiny(tmp_path / "workers", changes)

    class NoSelfPlay(Executor):
        def submit_all(self, *_):
            pytest.fail("the workers were asked to play")

    monkeypatch.setattr("baghzero.training.run.open_executor", lambda *_: nullcontext(NoSelfPlay()))
    monkeypatch.setattr("baghzero.training.planning.Plan.plays_in_this_process", lambda *_: True)
    here = train_tiny(tmp_path / "here", changes)
    for name, array in load_checkpoint(by_workers).weights.items():
        np.testing.assert_array_equal(load_checkpoint(here).weights[name], array)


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
        require_memory(load_config("smoke", {"selfplay.shards": 128}), Rules(), 128)
    with pytest.raises(InputError, match="evaluation.games=0"):
        train_tiny(tmp_path / "run", {"rules": "standard:move_limit=10", "evaluation.games": 2})
    assert not (tmp_path / "run").exists()


def test_restarts_within_one_second_keep_their_curves_in_order(tmp_path):
    for iteration in (1, 2, 3):
        dashboard = Dashboard(tmp_path, load_config(), iteration)
        dashboard.close()
    assert len({path.name.split(".")[3] for path in tmp_path.glob("events.*")}) == 3


def test_running_out_of_memory_on_the_cpu_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr("baghzero.training.trainer.Trainer.step", lambda *_: torch.empty(1 << 50))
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
