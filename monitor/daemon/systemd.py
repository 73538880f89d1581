"""Tells systemd how the daemon is doing, if systemd started it."""

import os
import socket
from contextlib import suppress


def notify(*states: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            path = "\0" + address[1:] if address.startswith("@") else address
            channel.sendto("\n".join(states).encode(), socket.MSG_DONTWAIT, path)


def journal_reads_stderr() -> bool:
    """The variable alone does not say, since a process whose stderr is redirected inherits it."""
    if not (journal := os.environ.get("JOURNAL_STREAM")):
        return False
    stderr = os.fstat(2)
    return journal == f"{stderr.st_dev}:{stderr.st_ino}"
