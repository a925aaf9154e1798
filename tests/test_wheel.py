"""The list of packages and data files is written by hand, so the built wheel is tried as users get it."""

import os
import shutil
import subprocess
import sys
import zipfile

from places import ROOT

NOT_SOURCE = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "runs", "tests")


def test_the_wheel_is_whole_and_trains_outside_the_checkout(tmp_path):
    source, site = shutil.copytree(ROOT, tmp_path / "source", ignore=NOT_SOURCE), tmp_path / "site"
    packages = [path.parent for path in source.glob("*/__init__.py")]
    files = {f.relative_to(source).as_posix() for top in packages for f in top.rglob("*") if f.is_file()}
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not files - {name.removeprefix("baghzero/") for name in archive.namelist()}
    subprocess.run([*pip, "install", *offline, "--no-compile", "--target", site, wheel], check=True)

    script = "import baghzero.cli as cli; print(cli.__file__); cli.main(['train', 'smoke', '--run-dir=run'])"
    environment = os.environ | {"PYTHONPATH": str(site), "BAGHZERO_CACHE": str(tmp_path / "cache")}
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.startswith(str(site))
    assert (tmp_path / "run" / "checkpoints" / "00000008.safetensors").is_file()
