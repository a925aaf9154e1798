"""Importing this makes a process log each address that it uses, and stop before using any but loopback."""

import os
import sys


def _check(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    with open(os.environ["ADDRESS_LOG"], "a") as log:
        log.write(f"{os.getpid()} {host}\n")
    if host not in ("127.0.0.1", "::1"):
        raise PermissionError(f"{host} is not loopback")


sys.addaudithook(_check)
