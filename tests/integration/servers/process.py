"""Runs a program for a test: on a free port, until it is ready, and no longer than the test."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]
SERVERS = Path(os.environ.get("TABLEWATCH_SERVERS", CHECKOUT / ".servers")).resolve()

_ports_given = set()


class ServerError(Exception):
    """A program that a test needs is missing, failed or did not become ready."""


def program(name, environment=None):
    """The path of a program on PATH, or in an environment made by .ci/install-servers."""
    wanted = SERVERS / environment / "bin" / name if environment else name
    if not (found := shutil.which(wanted)):
        raise ServerError(f"{wanted} is not installed: run .ci/install-servers")
    return Path(found)


def free_port():
    """A loopback port that nothing listens on, and that no earlier call returned."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def answers(url, containing=""):
    """A readiness test: true once the URL answers 200 with this text in its body."""

    def ready():
        try:
            with urllib.request.urlopen(url, timeout=5) as response:
                return containing in response.read().decode()
        except (OSError, HTTPException):
            return False

    return ready


def output_of(*command, env=None, timeout=300, **options):
    """Runs a command to its end and returns what it printed; a failure shows both streams."""
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    if done.returncode:
        raise ServerError(
            f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


class Process(subprocess.Popen):
    """A Popen that appends both its streams to a log file."""

    def __init__(self, command, log, env=None, **options):
        self.log = Path(log)
        with self.log.open("ab") as stream:
            super().__init__(
                [str(word) for word in command],
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=subprocess.STDOUT,
                **options,
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, timeout=180):
        """Returns the condition's first true value. Fails, with the log, on exit or timeout."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if self.poll() is not None:
                raise self._failure(f"exited with {self.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"was still being waited for after {timeout} s")
            time.sleep(0.1)
        return value

    def stop(self, grace=15):
        """SIGTERM, then SIGKILL after `grace` seconds. Returns the exit status."""
        self.terminate()
        try:
            return self.wait(grace)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def _failure(self, what):
        return ServerError(f"{' '.join(self.args)} {what}. Its log ends:\n{self.output[-6000:]}")


@contextmanager
def running(command, *, log, ready, timeout=180, grace=15, **options):
    """Starts a program, yields its Process once `ready()` is true, and stops it afterwards.

    with running(["prometheus", ...], log=tmp_path / "log", ready=answers(url)) as process:
    """
    process = Process([program(command[0]), *command[1:]], log, **options)
    try:
        process.wait_until(ready, timeout)
        yield process
    finally:
        process.stop(grace)
