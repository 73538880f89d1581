"""A leader on a real store, with a clock and turns that a test gives it."""

import threading
from collections import defaultdict
from datetime import UTC, datetime
from queue import SimpleQueue
from types import SimpleNamespace

import yaml

from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.daemon.leader import Leader
from tablewatch.monitor.metrics.service import Metrics

NOW = datetime(2026, 7, 1, 12, tzinfo=UTC)
PATIENCE = 30


class Gate:
    """Notes each call of a source, and holds it while the gate is shut."""

    def __init__(self):
        self.calls, self.arrivals, self.open = [], SimpleQueue(), threading.Event()
        self.error, self.rows, self.names = None, 1, ["found"]
        self.open.set()

    def enter(self, name):
        self.calls.append(name)
        if not self.open.is_set():
            self.arrivals.put(name)
            self.open.wait()
        if self.error:
            raise self.error

    def arrival(self):
        return self.arrivals.get(timeout=PATIENCE)


class Rig:
    def __init__(self, folder, store):
        self.path, self.store = folder / "tablewatch.yaml", store
        self.gates, self.lease = defaultdict(Gate), SimpleNamespace(held=True, term=1, pin=bool)
        self.seconds, self.slots, self.leader, self.now = 0, 1, None, NOW

    def replace(self, tasks):
        self.tasks = list(tasks)

    def configure(self, *tables, files=None, **settings):
        paths = {"a": "a", "b": "b", **(files or {})}
        document = {
            "sources": {name: {"type": "duckdb", "path": path} for name, path in paths.items()},
            "defaults": {"source": "a", "checks": [{"type": "row_count", "min": 1}]},
            "tables": [{"name": t} if isinstance(t, str) else t for t in tables],
            **settings,
        }
        self.path.write_text(yaml.safe_dump(document))
        self.config = configuration.load(self.path)
        if not self.leader:
            self.metrics = Metrics(self.config.metrics, lambda: self.leader.status())
            parts = self.store, self.lease, self.metrics
            self.leader = Leader(self.config, *parts, self, lambda: self.now)
        self.step()

    def step(self, seconds=0):
        self.seconds += seconds
        self.leader.step(self.config)

    def turn(self):
        for _, task in self.tasks:
            task(NOW)

    def settle(self, *sources):
        for source in sources or "abab":
            assert self.leader._dispatcher.pool(source).drain(PATIENCE)
        return {name: run.status for name, run in self.leader.status().runs.items()}
