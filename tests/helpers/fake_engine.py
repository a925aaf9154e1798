"""An engine that misbehaves on request: `fake_engine.py FAULT FOLDER`. It knows one capture, and no rules.

It logs what it hears in FOLDER, and signs in there with its own process id and those of its children.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

fault, folder = sys.argv[1], Path(sys.argv[2])
if fault == "stillborn":
    sys.exit(3)
sleep = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
helpers = [subprocess.Popen(sleep, start_new_session=apart) for apart in {False, sys.platform == "linux"}]
for pid in (os.getpid(), *(helper.pid for helper in helpers)):
    (folder / f"{pid}.pid").touch()

for line in sys.stdin:
    with open(folder / "heard", "a") as log:
        log.write(line)
    if line == "ugi\n":
        print("Welcome!\r\noption name Book File type string default none\r")
        print("option name Seed type spin\r\nugiok\r")
    elif line == "isready\n":
        print("readyok")
    elif line.startswith("go"):
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGTERM)
        while fault in ("hang", "chatter"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            print("info string still here" * (fault == "chatter"), flush=True)
            time.sleep(0.05 if fault == "chatter" else 600)
        while fault in ("flood", "endless-line"):
            print("info " * 10_000, end="\n" * (fault == "flood"))
        if fault == "slow":
            time.sleep(0.4)
        if fault == "noisy":
            print("\x1b[2Jnoise\n" * 100_000, file=sys.stderr, flush=True)
        answer = {"illegal": "E1E3", "garbage": "\x1b[2J", "empty": ""}.get(fault, "a1c1 ponder C3")
        print(f"info depth 1 score cp 300\nbestmove {answer}")
    sys.stdout.flush()
