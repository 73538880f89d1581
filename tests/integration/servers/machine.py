"""A Debian container that boots systemd. It has only loopback, and forgets whatever it writes."""

import os
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.integration.servers.process import SERVERS, Process, ServerError, output_of, program

IMAGE = SERVERS / "debian"

# systemd-nspawn writes to the control group and the /run that it finds, so it gets its own.
# It is the image's copy, because installing one here would upgrade this machine's systemd.
_BOOT = """
echo $$ >"$GROUP/cgroup.procs"
exec unshare --mount-proc --cgroup --net --pid --kill-child sh -ec '
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mount -t tmpfs tmpfs /run
  LD_LIBRARY_PATH=$(echo "$IMAGE"/usr/lib/*/systemd) exec "$IMAGE/usr/bin/systemd-nspawn" "$@"
' nspawn "$@"
"""
_OPTIONS = (
    "--boot",
    "--machine=tablewatch-test",
    "--volatile=overlay",
    "--private-network",
    "--register=no",
    "--keep-unit",
    "--link-journal=no",
    "--console=read-only",
)


@dataclass(frozen=True)
class Machine:
    """A running container, and a root shell in it."""

    nspawn: Process
    init: int

    @classmethod
    @contextmanager
    def boot(cls, log, folders):
        """`folders` maps a path in the container to the folder that it shows there."""
        if os.geteuid() != 0 or not IMAGE.exists():
            raise ServerError("booting systemd takes root, and a run of .ci/install-servers")
        binds = [f"--bind={outside}:{inside}" for inside, outside in folders.items()]
        command = ["sh", "-ec", _BOOT, "boot", f"--directory={IMAGE}", *_OPTIONS, *binds]
        with _control_group() as group:
            nspawn = Process(command, log, {"GROUP": group, "IMAGE": IMAGE})
            try:
                machine = cls(nspawn, int(nspawn.wait_until(lambda: _init_in(group))))
                machine.wait_for("systemctl is-active multi-user.target")
                yield machine
            finally:
                nspawn.kill()
                nspawn.wait()

    def run(self, script, **options):
        """What a shell script prints. It fails with the first command that does."""
        enter = (program("nsenter"), f"--target={self.init}", "--all")
        environment = ("env", "-i", "HOME=/root", "PATH=/usr/local/sbin:/usr/sbin:/usr/bin")
        return output_of(*enter, *environment, "sh", "-ec", script, **options)

    def wait_for(self, condition):
        """Returns once a shell command succeeds."""
        self.nspawn.wait_until(lambda: self.run(f"if ({condition}) >&2; then echo yes; fi"))

    def path(self, inside):
        return Path(f"/proc/{self.init}/root{inside}")


@contextmanager
def _control_group():
    mount = output_of("findmnt", "--types=cgroup2", "--first-only", "-no", "TARGET").strip()
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    group = Path(mount, own, f"tablewatch-test-{uuid.uuid4().hex}")
    group.mkdir()
    try:
        yield group
    finally:
        while "populated 1" in (group / "cgroup.events").read_text():
            time.sleep(0.1)
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()


def _init_in(group):
    """The process id of the container's systemd, once it has moved to its own scope."""
    processes = group / "payload/init.scope/cgroup.procs"
    return processes.exists() and min(processes.read_text().split(), key=int, default=None)
