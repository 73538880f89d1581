"""The local-bigquery emulator, with one project named "local"."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.integration.servers.process import answers, free_port, program, running


@dataclass(frozen=True)
class BigQuery:
    endpoint: str

    @classmethod
    @contextmanager
    def start(cls, folder):
        port = free_port()
        endpoint = f"http://127.0.0.1:{port}"
        command = [
            program("python", "bigquery"),
            "-P",  # This folder's modules must not shadow the emulator's imports.
            Path(__file__).with_name("bigquery_launcher.py"),
            "--host=127.0.0.1",
            f"--port={port}",
            f"--grpc-port={free_port()}",
            "--project=local",
            f"--data-dir={folder / 'data'}",
        ]
        ready = answers(f"{endpoint}/bigquery/v2/projects/local/datasets")
        with running(command, log=folder / "log", ready=ready, cwd=folder, grace=0):
            yield cls(endpoint)
