"""Units of work for the executors' tests. Workers import this module, so it is light."""

import os
import socket
import time
from importlib.util import find_spec
from pathlib import Path

import psutil

from baghzero.support.errors import InputError

SCHEDULERS = [None, "local"] if find_spec("distributed") else [None]


def environment_with_helpers():
    paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hold(folder, value=None):
    """Sign in with this process's id, and return `value` once the file `go` is there."""
    Path(folder, f"{os.getpid()}.pid").touch()
    wait_until(Path(folder, "go").exists)
    return value


def holders(folder, count=1):
    """The ids of the processes that have run `hold`, once there are `count` of them."""
    wait_until(lambda: len(list(Path(folder).glob("*.pid"))) >= count)
    return [int(file.stem) for file in Path(folder).glob("*.pid")]


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def refuse():
    raise InputError("Bad input. Mend it.")


class Stubborn(Exception):
    def __init__(self, first, second):  # unpickling calls this with one argument
        super().__init__(first + second)


def raise_stubborn():
    raise Stubborn("will not ", "travel")


def die(path):
    append(path, "x")
    os._exit(9)


def die_while_replying(flag):
    """The first time, end the process after it has sent half of a large result."""
    if flag.exists():
        return "second try"
    flag.touch()
    write = socket.SocketIO.write

    def write_half(stream, data):
        if len(data) < 100_000:
            return write(stream, data)
        write(stream, data[:50_000])
        os._exit(9)

    socket.SocketIO.write = write_half
    return bytes(1_000_000)


def surroundings():
    return os.getpid(), psutil.Process().nice(), os.environ["MKL_NUM_THREADS"], os.environ["OMP_NUM_THREADS"]
