import os
import resource
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress

import pytest

from tests.daemon import TABLEWATCH, daemon
from tests.integration.faults.rig import SOAK, subjects, wait_for_runs, within
from tests.integration.servers.process import output_of

# Root ignores a file's mode, unless it gives up the right to.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def make_read_only(store):
    store.chmod(0o444)
    store.parent.chmod(0o555)


def overwrite(store):
    with store.open("r+b") as file:
        file.write(b"not SQLite at all")


def cut_short(store):
    os.truncate(store, store.stat().st_size // 2)


def make_newer(store):
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE tablewatch_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (make_read_only, "writable"),
        (overwrite, "restore it from a backup"),
        (cut_short, "restore it from a backup"),
        (make_newer, "written by a newer tablewatch"),
    ],
)
def test_a_store_that_cannot_be_used_is_refused_and_left_alone(lake, spoil, advice):
    config = lake.watch("t")
    lake.check()
    spoil(lake.store)
    before = lake.store.stat().st_ino, lake.store.read_bytes()
    command = [*AS_A_USER, *TABLEWATCH, "run", "-c", config, "--listen", "127.0.0.1:0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    (error,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert advice in error
    assert str(lake.store) in error
    assert (lake.store.stat().st_ino, lake.store.read_bytes()) == before


@contextmanager
def size_limit(folder):
    @contextmanager
    def full(process):
        size = (folder / "state.db-wal").stat().st_size
        before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, before[1]))
        yield
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)

    yield full


@contextmanager
def small_disk(folder):
    """Needs the right to mount, which CI may lack."""

    @contextmanager
    def full(_):
        with suppress(OSError):
            (folder / "filler").write_bytes(bytes(2**23))
        yield
        (folder / "filler").unlink()

    folder.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder)
    try:
        yield full
    finally:
        output_of("umount", folder)


@pytest.mark.parametrize("disk", [size_limit, small_disk] if SOAK else [size_limit])
def test_a_full_disk_is_an_error_until_there_is_room(lake, slack, disk):
    alerts = {"group_wait": "0s", "error_tries": 99, "slack": slack.bot}
    with disk(lake.store.parent) as full, daemon(lake.watch("t", alerts=alerts)) as process:
        wait_for_runs(process, 2)
        inode = lake.store.stat().st_ino
        with full(process):
            lake.write("t", rows=0)
            process.wait_until(lambda: process.statuses() == {"t": "error"})
            assert "its disk has room" in process.results()["t", "row_count"]["message"]
            wait_for_runs(process, 3)
            assert process.get("/healthz") == "ok\n"
        process.wait_until(lambda: slack.threads)
        assert (process.statuses(), subjects(slack)) == ({"t": "fail"}, ["t"])
        assert 1 <= process.output.count("its disk has room") <= 4
        assert lake.store.stat().st_ino == inode
        with closing(sqlite3.connect(lake.store)) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_sigterm_is_obeyed_while_another_program_holds_the_store(lake):
    with daemon(lake.watch("t")) as process, closing(sqlite3.connect(lake.store)) as other:
        process.wait_until(process.results)
        other.execute("BEGIN IMMEDIATE")
        lake.write("t", rows=0)
        time.sleep(2)  # the next turn, and then the next reading of the gauge
        process.wait_until(lambda: process.metric('tablewatch_pool_running_slots{pool="main"'))
        with within(10, "SIGTERM with a locked store"):
            assert process.stop() == 0
