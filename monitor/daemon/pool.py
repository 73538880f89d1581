"""A source's workers. Each source has its own, so that one which hangs delays no other."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from monitor.board import Load

Work = Callable[[Callable[[], None]], None]
"""Is given a function to call whenever it makes progress."""


@dataclass(order=True)
class _Entry:
    priority: int
    arrival: int
    work: Work = field(compare=False)
    checks: int = field(compare=False)
    progressed: float = field(default=0, compare=False)

    def progress(self) -> None:
        self.progressed = time.monotonic()


class Pool:
    """Unlike an executor, it takes priorities, and a hung worker does not block the exit."""

    def __init__(self, name: str, slots: int) -> None:
        self.name, self.slots = name, slots
        self._queue: list[_Entry] = []
        self._running: dict[int, _Entry] = {}
        self._workers = 0
        self._arrivals = itertools.count()
        self._changed = threading.Condition()

    def submit(self, priority: int, work: Work, checks: int = 0) -> None:
        """Work of a lower `priority` goes first. It must not raise."""
        with self._changed:
            heapq.heappush(self._queue, _Entry(priority, next(self._arrivals), work, checks))
            if self._workers < self.slots:
                self._workers += 1
                threading.Thread(target=self._work, name=self.name, daemon=True).start()

    def load(self) -> Load:
        with self._changed:
            running = sum(entry.checks for entry in self._running.values())
            queued = sum(entry.checks for entry in self._queue)
            return Load(self.slots, len(self._running), running, queued)

    def stalled_for(self) -> float:
        """Seconds since the slowest running work made progress."""
        with self._changed:
            now = time.monotonic()
            return max((now - entry.progressed for entry in self._running.values()), default=0)

    def drain(self, seconds: float) -> bool:
        """Waits for the work to end, and says whether it did."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._workers, seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._running.pop(threading.get_ident(), None)
                if not self._queue:
                    self._workers -= 1
                    self._changed.notify_all()
                    return
                entry = self._running[threading.get_ident()] = heapq.heappop(self._queue)
                entry.progress()
            entry.work(entry.progress)
