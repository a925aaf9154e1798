import os
import shutil
import subprocess
import sys

from places import ROOT

CALLEE = "from ..compiled import inline\n@inline\ndef number():\n    return {}\n"
CALLER = "from .compiled import kernel\nfrom .inner import number\n"
CALLER += "@kernel\ndef twice():\n    return 2 * number()\n"


def run_caller(folder, number, cache, **variables):
    """The caller's answer in a new process, its cache hits, and how many compiles it announced."""
    package = folder / "package"
    (package / "inner").mkdir(parents=True, exist_ok=True)
    if not (package / "caller.py").exists():
        (package / "caller.py").write_text(CALLER)
        (package / "inner" / "__init__.py").write_text("from .callee import number\n")
        for name in ("compiled.py", "files.py", "errors.py"):
            shutil.copy(ROOT / "support" / name, package)
    (package / "inner" / "callee.py").write_text(CALLEE.format(number))
    script = "from package.caller import twice; print(twice(), len(twice.stats.cache_hits))"
    environment = os.environ | {"BAGHZERO_CACHE": str(cache)} | variables
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=folder, env=environment, capture_output=True
    )
    return (*map(int, done.stdout.split()), done.stderr.count(b"Compiling"))


def test_the_cache_is_reused_until_a_callee_behind_a_re_export_changes(tmp_path):
    answers = [run_caller(tmp_path, number, tmp_path / "cache") for number in (1, 1, 2)]
    assert answers == [(2, 0, 1), (2, 1, 0), (4, 0, 1)]


def test_kernels_work_with_nowhere_to_cache_them(tmp_path):
    (tmp_path / "a file").touch()
    assert run_caller(tmp_path, 3, tmp_path / "a file") == (6, 0, 1)


def test_each_kind_of_processor_has_its_own_folders(tmp_path):
    run_caller(tmp_path, 1, tmp_path / "cache")
    ours = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    assert run_caller(tmp_path, 1, tmp_path / "cache", NUMBA_CPU_NAME="generic") == (2, 0, 1)
    assert ours and all(path.read_bytes() == content for path, content in ours.items())
