"""A Kubernetes API server on etcd. It validates and stores objects; no node runs them."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.integration.servers.process import (
    ServerError,
    answers,
    free_port,
    output_of,
    program,
    running,
)

TOKEN = "test-token"


@dataclass(frozen=True)
class Kubernetes:
    kubeconfig: Path

    def kubectl(self, *arguments, input=None):
        """What kubectl printed. Raises ServerError if it fails or the server warns."""
        return output_of(
            program("kubectl", "k8s"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.kubeconfig.with_name('cache')}",
            "--warnings-as-errors",
            *arguments,
            input=input,
        )

    @classmethod
    @contextmanager
    def start(cls, folder):
        port = free_port()
        server = cls(folder / "kubeconfig")
        server.kubeconfig.write_text(json.dumps(_kubeconfig(port)))
        output_of(program("openssl"), "genrsa", "-out", folder / "accounts.key", "2048")
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        etcd = [
            program("etcd", "k8s"),
            "--data-dir=etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        api = [
            program("kube-apiserver", "k8s"),
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            # No controller is there to make each namespace's default service account.
            "--disable-admission-plugins=ServiceAccount",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        ]
        options = {"cwd": folder, "grace": 0}
        with (
            running(etcd, log=folder / "etcd.log", ready=answers(f"{store}/health"), **options),
            running(api, log=folder / "api.log", ready=server._ready, **options),
        ):
            yield server

    def _ready(self):
        try:
            return self.kubectl("get", "--raw=/readyz")
        except ServerError:
            return False


def _kubeconfig(port):
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": "certificates/apiserver.crt",
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
