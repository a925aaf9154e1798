import errno
import subprocess
import sys
import threading

import pytest

from baghzero.support.errors import InputError
from baghzero.support.locks import locked

HOLD = """
import sys
from baghzero.support.locks import locked
with locked(sys.argv[1], "busy"):
    print(flush=True)
    sys.stdin.read()
"""


def test_another_process_keeps_the_lock_until_it_is_killed(tmp_path):
    path = tmp_path / "a.lock"
    command = [sys.executable, "-c", HOLD, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="^busy$"), locked(path, "busy"):
            pass
        threading.Timer(0.1, holder.kill).start()
        with locked(path, "busy", wait_seconds=60):
            assert holder.wait(60) != 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_marker_locks_until_its_process_is_killed(number, tmp_path, monkeypatch):
    no_flock = f"import fcntl\ndef flock(*_): raise OSError({number}, 'no locks')\n"
    exec(no_flock, names := {})
    monkeypatch.setattr("fcntl.flock", names["flock"])
    (path := tmp_path / "a.lock").touch()  # left from a disk that has locks
    command = [sys.executable, "-c", f"{no_flock}fcntl.flock = flock\n{HOLD}", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match=f"^busy If process {holder.pid} on "), locked(path, "busy"):
            pass
        holder.kill()
    with locked(path, "busy", wait_seconds=60):
        assert (tmp_path / "a.lock.held").exists()
    assert not (tmp_path / "a.lock.held").exists()


def test_an_error_passes_through_and_frees_the_lock(tmp_path):
    for _ in range(2):
        with pytest.raises(ZeroDivisionError), locked(tmp_path / "a.lock", "busy"):
            raise ZeroDivisionError
