"""What the fault tests share: a lake whose tables they break, and a way to report a figure."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.integration.servers.process import ServerError
from tests.project import Project

SOAK = bool(os.environ.get("TABLEWATCH_SOAK"))
DEFAULTS = {"source": "main", "check_every": "1s", "checks": [{"type": "row_count", "min": 1}]}


class Lake(Project):
    """Every table is checked each second, and fails when it has no rows."""

    def __init__(self, folder):
        super().__init__(folder, {"type": "parquet", "path": str(folder / "lake")})
        self.store = folder / "state/state.db"

    def write(self, name, rows=1):
        """Returns the table's one file, which appears whole."""
        file, draft = self.folder / "lake" / name / "part.parquet", self.folder / f"{name}.draft"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": pa.array(range(rows), pa.int64())}), draft)
        return draft.replace(file)

    def watch(self, *tables, slack=None, **settings):
        entries = [{"name": table} if isinstance(table, str) else table for table in tables]
        alerts = {"group_wait": "0s", "group_over": 1_000} | ({"slack": slack.bot} if slack else {})
        common = {"defaults": DEFAULTS, "alerts": alerts, "state": str(self.store)}
        return self.configure(*entries, **common | settings).path


class Clock:
    """Sets the wall clock of a process that is started with `env`, through libfaketime."""

    def __init__(self, folder):
        found = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        if not found:
            raise ServerError("libfaketime is not installed: run .ci/install-servers")
        self._file, self._offset = folder / "clock", 0
        self.env = {
            "LD_PRELOAD": found[0],
            "FAKETIME_TIMESTAMP_FILE": self._file,
            "FAKETIME_CACHE_DURATION": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "NO_FAKE_STAT": 1,
        }
        self.jump(0)

    def jump(self, seconds):
        self._offset += round(seconds)
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{self._offset:+}\n")
        draft.replace(self._file)

    def set(self, moment):
        self.jump(moment.timestamp() - time.time() - self._offset)


def runs(process, table=None):
    """How many runs have ended since the start."""
    labels = f'{{dag_id="{table}"' if table else "{"
    return process.metric(f"tablewatch_ti_finish_total{labels}")


def wait_for_runs(process, number, table=None):
    wanted = runs(process, table) + number
    process.wait_until(lambda: runs(process, table) >= wanted)


def subjects(slack):
    """The table of each first message."""
    return sorted(post.text.split("Table: ")[1].split()[0] for post in slack.threads)


@contextmanager
def within(seconds, what):
    """Holds a promise that the manual makes, and prints the figure for `make soak`."""
    started = time.monotonic()
    yield
    took = time.monotonic() - started
    print(f"\n{what}: {took:.1f} s")
    assert took < seconds
