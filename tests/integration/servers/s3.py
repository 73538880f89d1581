"""SeaweedFS as an S3 service with one key pair and no buckets."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.integration.servers.process import answers, free_port, program, running


@dataclass(frozen=True)
class S3:
    endpoint: str
    access_key: str = "test"
    secret_key: str = "testsecret"
    region: str = "us-east-1"

    @property
    def environment(self):
        """Points AWS clients at this server, and keeps them from the instance metadata service."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": self.region,
            "AWS_DEFAULT_REGION": self.region,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @classmethod
    @contextmanager
    def start(cls, folder):
        ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        server = cls(f"http://127.0.0.1:{ports['s3']}")
        command = [
            program("weed", "weed"),
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=200",
            "-s3",
            "-s3.port.iceberg=0",
        ]
        for part, port in ports.items():
            command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
        ready = answers(f"{server.endpoint}/healthz")
        with running(
            command, log=folder / "log", ready=ready, env=server.environment, cwd=folder, grace=0
        ):
            yield server
