"""Where the versions in constraints.txt have wheels. `make` runs this first, with any Python 3."""

import platform
import re
import sys
import sysconfig

SUPPORTED = (
    "CPython 3.11 to 3.14 (not free-threaded), on Linux with glibc 2.28 or later (x86-64 or ARM64), "
    "macOS 14 or later (Apple silicon) or Windows (x86-64)"
)
_MACHINES = {"Linux": ("x86_64", "aarch64"), "Darwin": ("arm64",), "Windows": ("AMD64",)}


def _numbers(version: str) -> list:
    return [int(number) for number in re.findall("[0-9]+", version)[:2]]


def obstacle() -> str:
    """What rules this Python out, or nothing."""
    python = platform.python_version()
    system = platform.system()
    if platform.python_implementation() != "CPython" or not [3, 11] <= _numbers(python) <= [3, 14]:
        return platform.python_implementation() + " " + python
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "a free-threaded Python"
    if platform.machine() not in _MACHINES.get(system, ()) or sys.maxsize < 2**32:
        return system + " on " + platform.machine() + " (" + platform.architecture()[0] + ")"
    library, version = platform.libc_ver()
    if system == "Linux" and (library != "glibc" or _numbers(version) < [2, 28]):
        return "Linux with " + (library + " " + version if library else "another C library")
    if system == "Darwin" and _numbers(platform.mac_ver()[0]) < [14]:
        return "macOS " + platform.mac_ver()[0]
    return ""


if __name__ == "__main__" and obstacle():
    sys.exit(
        "This is " + obstacle() + ", and the pinned libraries need " + SUPPORTED + ".\n"
        "Choose another Python, as in `make PYTHON=python3.12`, or try `pip install .` without the pins."
    )
