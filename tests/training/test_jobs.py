"""Runs as batch jobs, in notebooks and inside other people's processes."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Future
from functools import partial

import pytest
from tiny_runs import TINY, curve, quickly, same_weights, stop_at, train_tiny

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.env import InputError
from baghzero.training import load_config, train
from baghzero.training.config_file import format_config

SHORT = TINY["gumbel"] | {"iterations": 3, "selfplay.shards": 1}
unix_only = pytest.mark.skipif(os.name == "nt", reason="needs terminals, flock or links")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with quickly():
        yield train_tiny(tmp_path_factory.mktemp("unbroken"), SHORT)


@pytest.fixture
def job(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "job", symlinks=True)


def test_one_command_starts_a_run_resumes_it_and_succeeds_once_it_is_finished(cli, unbroken, tmp_path):
    (config := tmp_path / "job.toml").write_text(format_config(load_config("gumbel", SHORT)))
    command = ("train", config, "--resume-or-start", "--run-dir")
    train(config, run_dir=tmp_path / "stopped", resume_or_start=True, callbacks=[stop_at(1)], quiet=True)
    starts = [cli(*command, tmp_path / name) for name in ("new", "stopped", "stopped")]
    assert [start.status for start in starts] == [0, 0, 0]
    assert ["Resuming after iteration 1" in start.err for start in starts] == [False, True, False]
    assert "has reached that limit" in starts[2].err
    assert same_weights(tmp_path / "new", unbroken) and same_weights(tmp_path / "stopped", unbroken)


def test_a_requeued_warm_start_carries_on_even_if_its_checkpoint_is_gone(job, tmp_path):
    config = load_config("gumbel", SHORT | {"network.width": 32})  # which gives way to the checkpoint's
    start = partial(train, config, init_from=job, resume_or_start=True, quiet=True)
    whole = start(run_dir=tmp_path / "whole")
    start(run_dir=tmp_path / "requeued", callbacks=[stop_at(1)])
    shutil.rmtree(job)
    assert same_weights(start(run_dir=tmp_path / "requeued"), whole)


def test_a_warm_start_says_which_network_it_takes_and_a_requeue_cannot_widen_it(cli, job, tmp_path):
    (config := tmp_path / "warm.toml").write_text(format_config(load_config("gumbel", SHORT)))
    command = ("train", config, "--init-from", job, "--resume-or-start", "--run-dir", tmp_path / "warm")
    assert "mlp, with network.width = 16" in cli(*command).err
    config.write_text(config.read_text().replace("width = 16", "width = 32"))
    assert "cannot change network.width from 16 to 32" in cli(*command).err


@pytest.mark.parametrize(("more", "message"), [([], "needs --run-dir"), (["--resume"], "only one")])
def test_resume_or_start_must_know_its_run(cli, more, message):
    result = cli("train", "smoke", "--resume-or-start", *more)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    ("cores", "gpu", "arguments", "holding_back"),
    [
        (2, "cpu", ["--workers=2"], ["selfplay.shards holds self-play to 1 of 2 workers"]),
        (8, "cpu", ["--workers=1"], ["`workers` holds this run to 1 of 8 cores"]),
        (1, "cuda", [], ["`device` holds the learner to the CPU, though cuda is here"]),
        (1, "cpu", [], []),
    ],
)
def test_a_resumed_run_names_what_holds_it_back(cli, job, cores, gpu, arguments, holding_back, monkeypatch):
    monkeypatch.setattr("baghzero.training.session.core_count", lambda: cores)
    monkeypatch.setattr("baghzero.training.session.resolve_device", lambda _: gpu)
    said = cli("train", "--resume", "--run-dir", job, "--iterations", 4, *arguments).err
    assert [line.partition(". ")[0] for line in said.splitlines() if " holds " in line] == holding_back


@pytest.mark.parametrize(("workers", "is_told"), [(2, False), (8, True)])
def test_the_default_preset_points_many_workers_to_the_one_for_them(workers, is_told, tmp_path, capsys):
    changes = TINY["default"] | {"iterations": 1, "workers": workers, "selfplay.shards": 1}
    with quickly():
        train(overrides=changes, run_dir=tmp_path / "run")
    assert ("many-cores" in capsys.readouterr().err) == is_told


# Its callback and its part print, the part in a worker. It goes on once its reader has left.
TALKATIVE_RUN = """
import json, os, signal, sys
from baghzero.training import default_targets, train

def targets(trajectories, context):
    print("playing", flush=True)
    return default_targets(trajectories, context)

def talk(iteration):
    if iteration.number == 1:
        print("ready")
        sys.stdin.read()
        os.killpg(0, signal.SIGHUP)
    print("learning")

train("gumbel", overrides=json.loads(sys.argv[2]), run_dir=sys.argv[1], targets=targets, callbacks=[talk])
"""


@unix_only
@pytest.mark.parametrize("opened", ["pipe", "openpty"])
def test_a_closed_pipe_or_terminal_does_not_stop_training(opened, unbroken, tmp_path):
    reading, writing = getattr(os, opened)()
    command = [sys.executable, "-c", TALKATIVE_RUN, tmp_path, json.dumps(SHORT | {"workers": 1})]
    streams = {"stdin": subprocess.PIPE, "stdout": writing, "stderr": writing}
    with subprocess.Popen(command, start_new_session=True, **streams) as process:
        os.close(writing)
        with open(reading, "rb") as output:
            assert any(b"ready" in line for line in output)
    assert process.returncode == 0 and same_weights(tmp_path, unbroken)


@unix_only
def test_the_command_succeeds_with_nobody_to_read_it(job):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "baghzero", "train", "--resume", "--run-dir", job, "--iterations=4"]
    status = subprocess.call(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert (status, curve(job, "iteration")) == (0, [1, 2, 3, 4])


@unix_only
def test_training_leaves_the_caller_s_streams_and_signals_as_they_were(job):
    before = sys.stdout, sys.stderr, signal.getsignal(signal.SIGHUP)
    train(run_dir=job, resume=True, quiet=True)
    assert (sys.stdout, sys.stderr, signal.getsignal(signal.SIGHUP)) == before


@unix_only
def test_checkpoints_are_also_in_a_folder_that_jupyter_can_open(job):
    names = sorted(os.listdir(job / "saved-checkpoints"))
    assert names == sorted(os.listdir(job / "checkpoints")) and len(names) == 3
    assert (job / "saved-checkpoints").resolve().parent == job.resolve()
    assert load_checkpoint(job / "saved-checkpoints" / names[-1]).info.iteration == 3


def test_a_disk_without_links_still_holds_a_run(unbroken, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "symlink", refuse)
    assert same_weights(train_tiny(tmp_path, SHORT), unbroken)


def trial(folder):
    return partial(train, "gumbel", overrides=SHORT | {"workers": 1}, run_dir=folder, quiet=True)


def test_a_daemon_of_a_process_pool_trains_with_workers_of_its_own(unbroken, tmp_path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert same_weights(pool.apply(trial(tmp_path)), unbroken)


def test_a_dask_task_trains_with_workers_of_its_own(unbroken, tmp_path):
    """The task runs in a daemon process, and not in its main thread."""
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=1, scheduler_kwargs={"dashboard": False}, **loopback) as client:
        assert client.submit(lambda: multiprocessing.current_process().daemon).result()
        assert same_weights(client.submit(trial(tmp_path)).result(), unbroken)


def test_no_result_is_awaited_without_a_timeout(unbroken, tmp_path, monkeypatch):
    """On Windows, Ctrl-C could not interrupt that."""
    result, was_done = Future.result, []
    monkeypatch.setattr(Future, "result", lambda unit: was_done.append(unit.done()) or result(unit))
    trial(tmp_path)()
    assert len(was_done) >= 3 and all(was_done)


@unix_only
def test_without_flock_a_dead_job_s_lock_on_another_node_is_explained(job, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    resume = partial(train, run_dir=job, resume=True, quiet=True)
    marker, left = job / ".lock.held", []
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("socket.gethostname", lambda: "node-7")
        resume(overrides={"iterations": 4}, callbacks=[lambda _: left.append(marker.read_bytes())])
    marker.write_bytes(left[0])  # as if it had been killed
    with pytest.raises(InputError) as refusal:
        resume(overrides={"iterations": 5})
    assert f"If process {os.getpid()} on node-7 has ended, delete {marker}." in str(refusal.value)
    marker.unlink()
    assert curve(resume(overrides={"iterations": 5}), "iteration") == [1, 2, 3, 4, 5]
