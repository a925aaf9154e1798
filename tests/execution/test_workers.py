import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import psutil
import pytest
from executor_units import (
    append,
    die,
    hold,
    holders,
    is_gone,
    raise_stubborn,
    refuse,
    surroundings,
    wait_until,
)
from places import HELPERS

from baghzero.env import InputError
from baghzero.execution.executor import Executor, run_units
from baghzero.execution.workers import open_executor

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(HELPERS)}


@pytest.fixture(scope="module", params=[None, "local"], ids=["processes", "dask"])
def executor(request):
    if request.param:
        pytest.importorskip("distributed")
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
    assert "BAGHZERO_WORKER_STARTING" not in os.environ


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


def test_a_unit_that_kills_every_worker_is_given_up(executor, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[type(executor).__module__], "ATTEMPTS", 2)
    with pytest.raises(ChildProcessError, match="died on the same piece of work"):
        executor.submit(die, tmp_path / "deaths").result()
    assert (tmp_path / "deaths").read_text() == "xx"


def test_workers_run_at_once_and_closing_does_not_wait_for_them(tmp_path):
    with open_executor(2) as executor:
        units = [executor.submit(hold, tmp_path) for _ in range(3)]
        pids = holders(tmp_path, 2)
    assert len(pids) == 2 and all(map(is_gone, pids))
    for unit in units:
        with pytest.raises(RuntimeError, match="closed"):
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


def test_a_busy_worker_ends_when_its_parent_is_killed(tmp_path):
    script = (
        "import sys, executor_units; from baghzero.execution.workers import LocalExecutor\n"
        "LocalExecutor(1).submit(executor_units.hold, sys.argv[1]).result()"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], env=ENVIRONMENT) as parent:
        try:
            [pid] = holders(tmp_path)
        finally:
            parent.kill()
    assert wait_until(lambda: is_gone(pid), seconds=30)


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "from baghzero.execution.workers import open_executor\n"
        "with open_executor(1) as executor: executor.submit(int).result()\n"
    )
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert 'under `if __name__ == "__main__":`' in ended.stderr.splitlines()[-1]
    assert ended.stderr.count("Traceback") == 1


def test_the_inline_executor_runs_each_unit_once():
    executor, calls = Executor(), []
    unit = executor.submit(calls.append, 1)
    assert [unit.result(), unit.result()] == [None, None] and calls == [1]
    check_sharing(executor)


@pytest.mark.parametrize("workers", [0, -1, 10**6])
def test_an_impossible_number_of_workers_is_refused(workers):
    with pytest.raises(InputError, match="1024"), open_executor(workers):
        pass
