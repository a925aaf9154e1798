"""Users' code reaches workers that could not import it: from a script, a plugin or the current folder."""

import subprocess
import sys

import pytest
from executor_units import SCHEDULERS, environment_with_helpers
from places import ROOT
from tiny_runs import TINY

PLUGIN = """
from torch import nn
from baghzero.agents.network import register_architecture

class Flat(nn.Linear):
    def __init__(self, layout, width, blocks):
        super().__init__(layout.size, width)

register_architecture("flat", Flat)
"""


def run_python(folder, *arguments, **variables):
    """With -P, the current folder is not searched for modules, as in an installed command."""
    ended = subprocess.run(
        [sys.executable, "-P", *arguments],
        cwd=folder,
        env=environment_with_helpers() | variables,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_a_script_s_architecture_trains_plays_and_is_graded_in_workers_without_a_main_guard(tmp_path):
    example = (ROOT / "examples" / "own_network.py").read_text()
    script = example.replace('if __name__ == "__main__":', "if True:")
    script += """
from baghzero.arena.grading.grades import grade
from baghzero.execution.workers import open_executor

def results(workers):
    with open_executor(workers) as executor:
        match = play_match(f"{run}:sims=4", "random", games=2, executor=executor)
        return match.played, grade(f"{run}:sims=4", sample=20, executor=executor)["optimal"]

print("same:", results(1) == results(0))
"""
    (tmp_path / "script.py").write_text(script)
    settings = TINY["gumbel"] | {"base": "gumbel", "iterations": 2, "search.sims": 4, "workers": 1}
    (tmp_path / "tiny.toml").write_text("\n".join(f"{key} = {value!r}" for key, value in settings.items()))
    assert run_python(tmp_path, "script.py", "tiny.toml").count("same: True") == 1


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_modules_of_the_current_folder_reach_workers_that_lack_them(scheduler, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    (tmp_path / "helper.py").write_text("def double(x): return 2 * x")
    (tmp_path / "ideas.py").write_text("import helper\ndef answer(x): return helper.double(x) + 2")
    script = f"""
import glob, os, sys
from baghzero.execution.workers import open_executor
from baghzero.support.registry import import_object, import_plugins

def has_torch():
    return "torch" in sys.modules

def find_trunk():
    from baghzero.agents.network import ARCHITECTURES
    return ARCHITECTURES["flat"].__name__

import_plugins()
answer = import_object("ideas:answer")
for file in glob.glob("*.py"):
    os.remove(file)
with open_executor(1, {scheduler!r}) as executor:
    for call in (answer, 20), (has_torch,), (find_trunk,):
        print(executor.submit(*call).result())
"""
    assert run_python(tmp_path, "-c", script, BAGHZERO_PLUGINS="plugin").split() == ["42", "False", "Flat"]
