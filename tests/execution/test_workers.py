import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import psutil
import pytest
from executor_units import (
    SCHEDULERS,
    append,
    die,
    die_while_replying,
    environment_with_helpers,
    hold,
    holders,
    is_gone,
    raise_stubborn,
    refuse,
    surroundings,
    wait_until,
)

from baghzero.env import InputError
from baghzero.execution.executor import Executor, run_units
from baghzero.execution.workers import open_executor


@pytest.fixture(scope="module", params=SCHEDULERS)
def executor(request):
    with open_executor(1, request.param) as opened:
        yield opened


def test_units_run_in_order_without_being_asked_for(executor, tmp_path):
    log = tmp_path / "log"
    log.touch()
    for letter in "abcdef":
        executor.submit(append, log, letter)
    wait_until(lambda: len(log.read_text()) == 6)
    assert log.read_text() == "abcdef"


def test_a_worker_is_another_process_with_one_thread_and_a_lower_priority(executor):
    pid, niceness, *threads = executor.submit(surroundings).result()
    assert pid != os.getpid() and threads == ["1", "1"] and executor.workers == 1
    assert niceness != psutil.Process().nice() or niceness == 19


def check_sharing(executor):
    units = executor.submit_all(divmod, 17, [3, 5])
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda unit: unit.result(), units * 2)) == [(5, 2), (3, 2)] * 2


def test_units_share_a_value(executor):
    check_sharing(executor)


def test_errors_reach_the_caller_and_the_worker_goes_on(executor):
    pid = executor.submit(os.getpid).result()
    with pytest.raises(InputError) as caught:
        executor.submit(refuse).result()
    assert str(caught.value) == "Bad input. Mend it." and "in refuse" in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match="Stubborn: will not travel"):
        executor.submit(raise_stubborn).result()
    with pytest.raises(RuntimeError, match="SystemExit: 3"):
        executor.submit(sys.exit, 3).result()
    assert executor.submit(os.getpid).result() == pid


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_a_worker_ignores_ctrl_c(executor):
    pid = executor.submit(os.getpid).result()
    os.kill(pid, signal.SIGINT)
    assert executor.submit(os.getpid).result() == pid


def test_a_killed_workers_unit_runs_again_with_its_shared_values(executor, tmp_path):
    (unit,) = executor.submit_all(hold, tmp_path, ["weights"])
    psutil.Process(holders(tmp_path)[0]).kill()
    holders(tmp_path, 2)
    (tmp_path / "go").touch()
    assert unit.result() == "weights"


def test_a_unit_that_kills_every_worker_is_given_up(executor, tmp_path):
    with pytest.raises(ChildProcessError, match="died on the same piece of work"):
        executor.submit(die, tmp_path / "deaths").result()
    assert (tmp_path / "deaths").read_text() == "xxxx"
    assert executor.submit(abs, -1).result() == 1


def test_a_worker_that_dies_halfway_through_its_reply_is_replaced(tmp_path):
    with open_executor(1) as executor:
        assert executor.submit(die_while_replying, tmp_path / "died").result() == "second try"


def test_closures_and_local_classes_travel_both_ways(executor):
    class Scaled:
        def __init__(self, value):
            self.value = value * factor

    factor = 3
    (unit,) = executor.submit_all(lambda shared, part: Scaled(shared + part), 4, [1])
    assert isinstance(unit.result(), Scaled) and unit.result().value == 15


def test_arrays_are_sent_as_they_were_when_submitted_and_come_back_writable(executor):
    weights = np.arange(3_000_000, dtype=np.float32)
    (unit,) = executor.submit_all(
        lambda shared, step: (shared.reshape(3, -1).T, shared[::step]), weights, [2]
    )
    weights[:] = 0
    columns, evens = unit.result()
    assert columns[1].tolist() == [1, 1_000_001, 2_000_001] and evens[-1] == 2_999_998
    assert columns.flags.writeable and evens.flags.writeable


def test_what_cannot_be_pickled_is_refused_at_once(executor):
    with pytest.raises(InputError, match="cannot be sent to a worker.*lock"):
        executor.submit(repr, threading.Lock())


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_units_spread_over_the_workers_and_closing_does_not_wait_for_them(scheduler, tmp_path):
    with open_executor(2, scheduler) as executor:
        units = executor.submit_all(hold, tmp_path, range(3))
        pids = holders(tmp_path, 2)
    assert len(pids) == 2 and all(map(is_gone, pids))
    for unit in units:
        with pytest.raises((RuntimeError, CancelledError, ConnectionError)):
            unit.result()


def test_results_come_in_order_or_as_they_end_and_few_units_run_ahead(tmp_path):
    slow, quick = tmp_path / "slow", tmp_path / "quick"
    slow.mkdir()
    quick.mkdir()
    (quick / "go").touch()
    with open_executor(2) as executor:
        ending = run_units(executor, hold, [slow, quick], in_order=False)
        assert next(ending) == (1, None)
        (slow / "go").touch()
        assert list(ending) == [(0, None)]
        numbers = count()
        assert list(islice(run_units(executor, str, numbers, ahead=2), 5)) == list(enumerate("01234"))
        assert next(numbers) == 7


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_no_process_outlives_a_parent_that_is_killed(scheduler, tmp_path):
    script = (
        "import sys, executor_units; from baghzero.execution.workers import open_executor\n"
        f"with open_executor(1, {scheduler!r}) as executor:\n"
        "    executor.submit(executor_units.hold, sys.argv[1]).result()"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], env=environment_with_helpers()) as parent:
        try:
            [worker] = holders(tmp_path)
            family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        finally:
            parent.kill()
        assert worker in family and wait_until(lambda: all(map(is_gone, family)), seconds=30)


def test_workers_get_the_environment_that_they_were_opened_in(monkeypatch):
    monkeypatch.setenv("BAGHZERO_TABLE", "my tables")
    with open_executor(1) as executor:
        assert executor.submit(os.getenv, "BAGHZERO_TABLE").result() == "my tables"


def test_with_no_workers_units_run_here_and_errors_keep_their_traceback():
    with open_executor(0) as executor:
        assert executor.workers == 1 and executor.submit(os.getpid).result() == os.getpid()
        with pytest.raises(InputError) as caught:
            executor.submit(refuse).result()
    assert caught.traceback[-1].name == "refuse"
    with pytest.raises(InputError, match="Give one"), open_executor(0, "local"):
        pass


@pytest.mark.parametrize(
    "command",
    [
        ("pit", "random", "minimax:depth=1", "--games", 4),
        ("grade", "random", "--sample", 20, "--games", 0),
    ],
)
def test_commands_report_the_same_without_workers(command, cli):
    here, there = (cli(*command, "--workers", workers) for workers in (0, 1))
    assert here.status == 0 and here.out == there.out


def test_the_inline_executor_runs_each_unit_once():
    executor, calls = Executor(), []
    unit = executor.submit(calls.append, 1)
    assert [unit.result(), unit.result()] == [None, None] and calls == [1]
    check_sharing(executor)


@pytest.mark.parametrize("workers", [-1, 10**6])
def test_an_impossible_number_of_workers_is_refused(workers):
    with pytest.raises(InputError, match="1024"), open_executor(workers):
        pass
