"""Run a command beside a Slurm of one node on loopback, which is started for it and stopped after it.

    sudo apt install slurmctld slurmd slurm-client munge
    sudo -E env "PATH=$PATH" python benchmarks/local_slurm.py python benchmarks/check_slurm.py requeue

All its files are temporary. Its daemons listen on the address of this machine's name, which must be loopback.
"""

import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

CONFIG = """
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES
"""


def run(*command: object, **options) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, **options).strip()


def wait_until(condition: Callable[[], object], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(1)


def main(command: list[str]) -> int:
    host = socket.gethostname().partition(".")[0]
    assert ipaddress.ip_address(socket.gethostbyname(host)).is_loopback, f"{host} is not on loopback"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as daemons:

        def start(name: str, *arguments: str) -> None:
            log = daemons.enter_context(open(Path(folder, f"{name}.out"), "w"))
            daemon = daemons.enter_context(subprocess.Popen([name, *arguments], stdout=log, stderr=log))
            daemons.callback(daemon.terminate)

        os.environ["SLURM_CONF"] = f"{folder}/slurm.conf"
        Path(folder, "slurm.conf").write_text(CONFIG.format(host=host, folder=folder))
        run("mungekey", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until(Path(folder, "munge.socket").exists, 30)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: run("sinfo", "--noheader", "--format=%T") == "idle", 60)
        print(run("sinfo", "--version"), "is up", flush=True)
        try:
            return subprocess.call(command)
        finally:
            run("scancel", "--partition=all")
            wait_until(lambda: not run("squeue", "--noheader"), 120)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
