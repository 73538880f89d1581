"""The UDP socket that an Airflow sends to."""

import ctypes
import socket
import time
from collections.abc import Iterator
from selectors import EVENT_READ, DefaultSelector
from threading import Event, Thread

from checks.fields import HostPort
from monitor.errors import UserError
from monitor.metrics.airflow.translator import Translator

_BUFFER_BYTES = 4 << 20
_BATCH = 500

# `socket.recvfrom` gives up the GIL, and getting it back from a busy thread takes 5 ms: during
# a scrape or a pass it would read 200 datagrams a second and lose the rest. PyDLL keeps the GIL.
_recvfrom = ctypes.PyDLL(None).recvfrom
_recvfrom.restype = ctypes.c_ssize_t


class Listener:
    """Binds when it is made, and reads once it is started."""

    def __init__(self, address: HostPort, translator: Translator) -> None:
        self.translator = translator
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.bind(address)
        except OSError as error:
            self._socket.close()
            raise UserError(
                f"metrics.airflow: cannot listen on UDP {address}: "
                f"{error.strerror}. Set `listen` to a free address of this machine."
            ) from error
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self._socket.setblocking(False)
        self._stopping = Event()
        self._thread = Thread(target=self._listen, name="airflow-statsd", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    def _listen(self) -> None:
        data = ctypes.create_string_buffer(65_536)
        with DefaultSelector() as selector:
            selector.register(self._socket, EVENT_READ)
            while not self._stopping.is_set():
                if selector.select(timeout=0.2):
                    while batch := list(self._waiting(data)):
                        self.translator.read(batch, time.monotonic())
                        if self._stopping.is_set():
                            return

    def _waiting(self, data: "ctypes.Array[ctypes.c_char]") -> Iterator[tuple[bytes, bytes]]:
        """The datagrams that have arrived, each with its sender's host."""
        sender = ctypes.create_string_buffer(28)
        sender_size = ctypes.byref(ctypes.c_uint(len(sender)))
        room, received = ctypes.c_size_t(len(data)), memoryview(data)
        for _ in range(_BATCH):
            size = _recvfrom(self._socket.fileno(), data, room, 0, sender, sender_size)
            if size < 0:
                return
            # A socket address starts with two bytes of family and two of port.
            yield bytes(received[:size]), sender.raw[4:]
