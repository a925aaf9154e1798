import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter

from places import ROOT

# Among the folders of one parent, imports run down this list only.
FOLDERS = """
    cli
    play  play/web
    training  training/experiments  training/monitoring  training/learning  training/selfplay
    arena  arena/tournaments  arena/grading  arena/match  arena/records  arena/stats
    agents  agents/outside  agents/inference  agents/patterns  agents/search  agents/minimax
    solver
    env  env/render
    execution
    support
""".split()  # noqa: SIM905
SOURCES = [path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).glob("*.py")]


def file_of(module, name):
    """The file that `from module import name` reads."""
    places = (module / name / "__init__.py", module / f"{name}.py", module / "__init__.py")
    return next((file for file in places if (ROOT / file).is_file()), None) or module.with_suffix(".py")


def imported_files(path):
    """Also those imported inside functions, or only for type checking."""
    for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield from (file_of(module, imported.name) for imported in node.names)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = [getattr(node, "module", None) or "", *(name.name for name in node.names)]
            assert not any(name.split(".")[0] == "baghzero" for name in names), f"{path}: import relatively"


def test_imports_only_run_down_the_layers_at_every_level():
    for path in SOURCES:
        for imported in imported_files(path):
            for own, other in zip(path.parents[-2::-1], imported.parents[-2::-1], strict=False):
                if own != other:
                    assert FOLDERS.index(own.as_posix()) < FOLDERS.index(other.as_posix()), (path, imported)
                    break


def test_no_modules_import_each_other():
    TopologicalSorter({path: set(imported_files(path)) for path in SOURCES}).prepare()  # raises CycleError


def test_every_folder_of_source_is_layered_and_packaged():
    tops = [path.parent for path in ROOT.glob("*/__init__.py")]
    found = {path.parent.relative_to(ROOT).as_posix() for top in tops for path in top.rglob("*.py")}
    assert found == {*FOLDERS, "configs"}
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(packages) == {"baghzero", *(f"baghzero.{folder.replace('/', '.')}" for folder in found)}


def test_help_imports_no_compiler_and_self_play_no_torch():
    script = """
import sys
from baghzero.cli import build_app
build_app()(["train", "--help"], standalone_mode=False)
assert not {"numba", "torch"} & set(sys.modules)
import baghzero.env, baghzero.agents.neural, baghzero.training.loop
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--resume" in result.stdout
