import ast
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["env", "solver", "agents", "arena", "training", "web", "cli"]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == 2:
            yield from [node.module.split(".")[0]] if node.module else [name.name for name in node.names]
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = [getattr(node, "module", None) or "", *(name.name for name in node.names)]
            assert not any(name.split(".")[0] == "baghzero" for name in names), f"{path}: import relatively"


def test_imports_only_run_down_the_layers():
    for height, layer in enumerate(LAYERS):
        for path in (ROOT / layer).glob("*.py"):
            assert not set(imported_layers(path)) & set(LAYERS[height + 1 :]), path


def test_every_folder_of_source_is_packaged():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {f"baghzero.{path.parent.name}" for path in ROOT.glob("*/__init__.py")}
    assert set(packages) == folders | {"baghzero"}


def test_help_imports_no_compiler_and_self_play_no_torch():
    script = """
import sys
from baghzero.cli import build_app
build_app()(["train", "--help"], standalone_mode=False)
assert not {"numba", "torch"} & set(sys.modules)
import baghzero.env, baghzero.agents.neural, baghzero.training.selfplay
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--resume" in result.stdout
