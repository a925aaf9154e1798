import sys

import psutil
import pytest

from baghzero.support import machine

MB = 1_000_000
# As the kernel's cgroup-v1 and cgroup-v2 documents lay them out. The job's limit binds, not the step's own.
V2 = {
    "self": "0::/job/step\n",
    "job/memory.max": 900 * MB,
    "job/memory.current": 500 * MB,
    "job/memory.stat": f"anon {200 * MB}\ninactive_file {200 * MB}\nactive_file {100 * MB}\n",
    "job/cpu.max": "250000 100000",
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
}
V1 = {
    "self": "5:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/\n0::/\n",
    "memory/job/memory.limit_in_bytes": 900 * MB,
    "memory/job/memory.usage_in_bytes": 500 * MB,
    "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {300 * MB}\n",
    "memory/job/step/memory.limit_in_bytes": 9223372036854771712,
    "cpu/job/cpu.cfs_quota_us": 250000,
    "cpu/job/cpu.cfs_period_us": 100000,
    "cpu/job/step/cpu.cfs_quota_us": -1,
    "cpu/job/step/cpu.cfs_period_us": 100000,
}
# In a container, the mount's root is the container's own group, whatever path the process is told.
DOCKER = {name.replace("job/", ""): text for name, text in V1.items() if "step" not in name}


@pytest.mark.parametrize("files", [V2, V1, DOCKER])
def test_the_tightest_control_group_limits_cores_and_memory(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text))
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "self")
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(64)), raising=False)
    assert (machine.core_count(), machine.memory_limit(), machine.free_memory()) == (3, 900 * MB, 700 * MB)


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
