"""The real daemon, as a process."""

import json
import sys
import urllib.request
from contextlib import contextmanager

from tests.integration.servers.process import answers, free_port, running

TABLEWATCH = [sys.executable, "-m", "monitor"]


@contextmanager
def daemon(config, *options, command="run", ready="/readyz", **keywords):
    """Yields the process, with `get(path)` and `results()` added."""
    address = f"127.0.0.1:{free_port()}"
    arguments = [command, "-c" if command == "run" else "--dir", config, "--listen", address]
    log = config.parent / f"{address}.log"
    is_up = answers(f"http://{address}{ready}")
    with running([*TABLEWATCH, *arguments, *options], log=log, ready=is_up, **keywords) as process:

        def get(path):
            with urllib.request.urlopen(f"http://{address}{path}", timeout=30) as response:
                return response.read().decode()

        def results():
            return {(r["table"], r["check"]): r for r in json.loads(get("/api/results"))["results"]}

        process.address, process.get, process.results = address, get, results
        yield process
