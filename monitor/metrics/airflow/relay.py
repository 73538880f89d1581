"""A program that passes a UDP socket's datagrams to the daemon, many at a time.

A thread cannot keep up: each `recvfrom` gives up the GIL, and getting it back from a scrape or
a pass takes 5 ms, so it would read 200 datagrams a second and lose the rest.

Standard input is the UDP socket, and standard output a stream socket to the daemon.
"""

import pickle
import signal
import socket
from contextlib import suppress
from select import select

_BATCH = 500
_MOST_HELD = 16 << 20
"""Bytes kept while the daemon is busy: about 150,000 lines."""


def waiting(udp: socket.socket) -> list[tuple[bytes, str]]:
    """The datagrams that have arrived, each with its sender's host."""
    batch: list[tuple[bytes, str]] = []
    with suppress(BlockingIOError):
        while len(batch) < _BATCH:
            datagram, sender = udp.recvfrom(65_536, socket.MSG_DONTWAIT)
            batch.append((datagram, sender[0]))
    return batch


def relay(udp: socket.socket, daemon: socket.socket) -> None:
    held = bytearray()
    while True:
        sources = [daemon, udp] if len(held) < _MOST_HELD else [daemon]
        readable, writable, _ = select(sources, [daemon] if held else [], [])
        if daemon in readable:  # it never writes, so it has gone
            return
        if udp in readable:
            held += pickle.dumps(waiting(udp))
        if writable:
            del held[: daemon.send(held, socket.MSG_DONTWAIT)]


if __name__ == "__main__":
    # These reach the daemon's whole group. The relay ends when the daemon's end is closed.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(ConnectionError):
        relay(socket.socket(fileno=0), socket.socket(fileno=1))
