"""A loopback relay in front of a test server, which records the HTTP requests that pass."""

import re
import socket
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit


class _Relay(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as upstream, suppress(OSError):
            Thread(target=self.answer, args=[upstream], daemon=True).start()
            while data := self.request.recv(65_536):
                self.server.requests += re.findall(r"^([A-Z]+ \S+) HTTP/", data.decode("latin-1"))
                upstream.sendall(data)

    def answer(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(65_536):
                self.server.received += len(data)
                self.request.sendall(data)


@contextmanager
def tap(endpoint):
    """Yields an object with its own `endpoint`, the `requests` so far and the bytes `received`."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Relay) as server:
        url = urlsplit(endpoint)
        server.daemon_threads, server.target = True, (url.hostname, url.port)
        server.endpoint = f"http://127.0.0.1:{server.server_address[1]}"
        server.requests, server.received = [], 0
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
