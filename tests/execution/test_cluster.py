"""A real scheduler and real workers on loopback. test_workers.py covers what all executors have in common."""

import json
import os
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from executor_units import environment_with_helpers, hold, holders, wait_until

from baghzero.agents.checkpoint import load_checkpoint
from baghzero.env import InputError
from baghzero.execution.workers import open_executor
from baghzero.training import train

cluster = pytest.importorskip("baghzero.execution.cluster")

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def environment(tmp_path):
    return {
        **environment_with_helpers(),
        "ADDRESS_LOG": str(tmp_path / "addresses"),
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
        "OMP_NUM_THREADS": "1",
    }


@pytest.fixture
def dask(tmp_path, environment):
    """`dask scheduler`, and a way to run `dask worker`."""
    processes = []

    def start(command, *arguments, before="pass"):
        code = f"import loopback_only; {before}; from distributed.cli.dask_{command} import main; main()"
        line = [sys.executable, "-c", code, *arguments, *ON_LOOPBACK]
        processes.append(subprocess.Popen(line, env=environment))
        return processes[-1]

    try:
        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield SimpleNamespace(
            address=address,
            scheduler=scheduler,
            add_worker=lambda **how: start("worker", address, "--nthreads", "1", "--no-nanny", **how),
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize(
    ("before", "found"),
    [
        ("import baghzero; baghzero.__version__ = '0.0.1'", "0.0.1"),
        ("import sys; sys.modules['baghzero'] = None", "missing"),
    ],
)
def test_a_worker_with_another_version_runs_nothing_and_is_named(dask, before, found, caplog):
    dask.add_worker(before=before)
    with open_executor(scheduler=dask.address) as executor:
        units = [executor.submit(os.getpid) for _ in range(4)]
        wait_until(lambda: f"its baghzero is {found}. Install" in caplog.text)
        right = dask.add_worker()
        units += [executor.submit(os.getpid) for _ in range(4)]
        assert {unit.result() for unit in units} == {right.pid}
    assert caplog.text.count("Refused the worker tcp://127.0.0.1:") == 1


def test_workers_die_and_join_and_then_the_scheduler_is_lost(dask, tmp_path, caplog):
    first = dask.add_worker()
    with open_executor(scheduler=dask.address) as executor:
        assert executor.workers == 1
        assert {unit.result() for unit in [executor.submit(os.getpid) for _ in range(6)]} == {first.pid}

        (unit,) = executor.submit_all(hold, tmp_path, ["weights"])
        holders(tmp_path)
        caplog.clear()
        first.kill()
        wait_until(lambda: "No workers: waiting" in caplog.text)
        second = dask.add_worker()
        assert set(holders(tmp_path, 2)) == {first.pid, second.pid}
        (tmp_path / "go").touch()
        assert unit.result() == "weights"

        (tmp_path / "go").unlink()
        unit = executor.submit(hold, tmp_path)
        dask.scheduler.kill()
        with pytest.raises(ConnectionError, match="Lost the Dask scheduler"):
            unit.result()
        with pytest.raises(ConnectionError, match="Lost the Dask scheduler"):
            executor.submit(int)


def test_a_cluster_trains_the_same_weights_through_a_killed_worker_and_a_lost_scheduler(
    dask, tmp_path, monkeypatch
):
    from baghzero.training.actors import Actors

    def run(name, **how):
        settings = {
            "iterations": 6,
            "workers": 2,
            "selfplay.games": 8,
            "evaluation.games": 0,
            "evaluation.checkpoints": 1,
        }
        return load_checkpoint(train("smoke", overrides=settings, run_dir=tmp_path / name, quiet=True, **how))

    def collect_with_mishaps(actors, play_shard, targets, context):
        if context.iteration == 1:
            wait_until(lambda: actors.executor.workers == 2)
        elif context.iteration == 3:  # frozen first, so that it dies with a shard in its hands
            psutil.Process(victim.pid).suspend()
            threading.Timer(1, victim.kill).start()
        elif context.iteration == 5 and victim.wait():
            dask.scheduler.kill()
            dask.scheduler.wait()
        return collect(actors, play_shard, targets, context)

    victim, _ = dask.add_worker(), dask.add_worker()
    expected, collect = run("local"), Actors.collect
    with monkeypatch.context() as patch, pytest.raises(ConnectionError, match="Lost the Dask scheduler"):
        patch.setattr(Actors, "collect", collect_with_mishaps)
        patch.setattr("baghzero.training.session._compile_kernels", lambda _: None)
        run("cluster", scheduler=dask.address)
    assert load_checkpoint(tmp_path / "cluster").info.iteration in (4, 5)
    resumed = run("cluster", scheduler="local", resume=True)
    assert resumed.info.iteration == expected.info.iteration == 6
    np.testing.assert_equal(resumed.weights, expected.weights)


def test_a_local_cluster_uses_no_address_but_loopback(tmp_path, environment):
    script = tmp_path / "script.py"
    script.write_text(
        "import loopback_only\n"
        "from baghzero.execution import cluster\n"
        "from baghzero.execution.workers import open_executor\n"
        "def watched(address):\n"
        "    import loopback_only\n"
        "    from baghzero.execution.cluster import _run_dask_worker\n"
        "    _run_dask_worker(address)\n"
        "cluster._run_dask_worker = watched\n"
        "with open_executor(1, 'local') as executor:\n"
        "    print(executor.submit_all(max, 7, [1])[0].result())\n"
    )
    ended = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (ended.stdout, ended.stderr) == ("7\n", "")
    pids, hosts = map(
        set, zip(*map(str.split, (tmp_path / "addresses").read_text().splitlines()), strict=True)
    )
    assert len(pids) == 2 and hosts <= {"127.0.0.1", "::1"}
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)


@pytest.mark.parametrize(
    "address", ["", "8786", "tcp://:8786", "127.0.0.1", "127.0.0.1:99999", "inproc://a:1"]
)
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="is not a scheduler"), open_executor(scheduler=address):
        pass


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_an_absent_scheduler_is_bad_input(protocol, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"{protocol}://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="Cannot connect"), open_executor(scheduler=address):
            pass
