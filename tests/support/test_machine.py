import sys
from types import SimpleNamespace

import psutil
import pytest

from baghzero.support import machine


@pytest.mark.parametrize(
    ("text", "limit", "free"),
    [
        ("900\n", 900, 900),
        ("5000\n", 5000, 3000),
        ("max\n", 8000, 3000),
        ("9223372036854771712\n", 8000, 3000),
    ],
)
@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/", "memory.max"),  # a container
        ("0::/slurm/job_7/step_batch/task_0", "slurm/job_7/memory.max"),
        ("5:cpu:/other\n4:memory:/slurm/job_7/step_batch\n0::/", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("4:memory:/docker/not-mounted-here", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_container_or_a_job_limits_the_memory(groups, file, text, limit, free, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    (tmp_path / "own").write_text(f"{groups}\n")
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8000, available=3000))
    assert (machine.memory_limit(), machine.free_memory()) == (limit, free)


@pytest.mark.parametrize(
    ("platform", "command"),
    [
        ("linux", r"play 'my runs/é' 'C:\runs' a=1,b=2 'R&D'"),
        ("win32", r'play "my runs/é" C:\runs "a=1,b=2" "R&D"'),
    ],
)
def test_commands_are_quoted_for_the_user_s_shell(platform, command, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    assert machine.shell_command("play", "my runs/é", r"C:\runs", "a=1,b=2", "R&D") == command


def test_any_command_that_runs_out_of_memory_says_so(cli, monkeypatch):
    monkeypatch.setattr("baghzero.cli.build_app", lambda: bytearray(1 << 60))
    result = cli("perft", 1)
    assert result.status == 2 and "Out of memory" in result.err
