"""Answers "is this partition ready?" for any number of askers, at the pace of one `wait`."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.monitor.daemon.logs import log_errors
from tablewatch.monitor.daemon.pool import Pool
from tablewatch.monitor.daemon.watchlist import Watchlist
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.runner.engine_pool import EnginePool
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.runner.sensor import Poll, Sensor, span_of
from tablewatch.monitor.store.database import Store

_MOST_PARTITIONS = 2_000
"""With more sensors than this, each poll starts afresh and reads its partition again."""
_ANSWER_SECONDS = 10
_MOST_WAITING = 3
"""Requests that wait for a look. The server's other threads stay free for its probes."""
_UNCLAIMED_FOR = timedelta(minutes=15)
_LOOKING = Poll(("it is being looked at; ask again",))


class _Question:
    """One partition that is asked about, and the last look at it."""

    def __init__(self, sensor: Sensor, generation: int) -> None:
        self.sensor, self.generation = sensor, generation
        self.poll, self.is_claimed = _LOOKING, False
        self.looked_at: datetime | None = None
        self.rest = timedelta(0)
        self.is_idle = threading.Event()
        self.is_idle.set()

    def needs_a_look(self, now: datetime) -> bool:
        """A look that outlasted its request keeps its answer for the next."""
        lasts = self.rest if self.is_claimed else max(self.rest, _UNCLAIMED_FOR)
        is_current = self.looked_at and self.looked_at <= now < self.looked_at + lasts
        return self.is_idle.is_set() and not is_current


class Readiness:
    """The sensors behind `/api/ready`. They have engines of their own, so they delay no turn."""

    def __init__(
        self, store: Store, watchlist: Callable[[], Watchlist], clock: Callable[[], datetime]
    ) -> None:
        self._store, self._watchlist, self._clock = store, watchlist, clock
        self.engines = EnginePool({}, store)
        self._questions: dict[tuple[str, str], _Question] = {}
        self._pools: dict[str, Pool] = {}
        self._waiting = threading.Semaphore(_MOST_WAITING)
        self._lock = threading.Lock()

    def ask(self, table: Table, label: str | None) -> Poll:
        with self._lock:
            if (question := self._question(table, label)) is None:
                return _LOOKING
            if question.needs_a_look(self._clock()):
                question.is_idle.clear()
                pool = self._pools.setdefault(table.source, Pool(f"{table.source} sensors", 1))
                pool.submit(0, lambda _: self._look(question))
        if self._waiting.acquire(blocking=False):
            question.is_idle.wait(_ANSWER_SECONDS)
            self._waiting.release()
        if not question.is_idle.is_set():
            return _LOOKING
        question.is_claimed = True
        return question.poll

    def _question(self, table: Table, label: str | None) -> _Question | None:
        """None if too many are being looked at."""
        watchlist, key = self._watchlist(), (table.unique_name, span_of(table, label).label)
        question = self._questions.pop(key, None)
        if not question or not watchlist.unchanged_since(question.generation, table.unique_name):
            if len(self._questions) >= _MOST_PARTITIONS:
                idle = [key for key, each in self._questions.items() if each.is_idle.is_set()]
                if not idle:
                    return None
                del self._questions[idle[0]]
            runner = Runner({}, self._store)
            runner.engines, runner.tables = self.engines, watchlist.tables
            question = _Question(Sensor(runner, table, label), watchlist.generation)
        self._questions[key] = question
        return question

    def _look(self, question: _Question) -> None:
        question.poll = Poll(("it could not be looked at; see the daemon's log",))
        with log_errors(f"look at {question.sensor.table.unique_name}"):
            question.poll = question.sensor.poll(at := self._clock())
            question.rest = question.sensor.least_rest(at)
        question.looked_at, question.is_claimed = self._clock(), False
        question.is_idle.set()


def as_last_seen(table: Table, label: str | None, run: Run | None) -> Poll:
    """What the daemon's last pass shows, which costs nothing. It is never ready too soon."""
    label = span_of(table, label).label
    proves_rows = any(check.type == "zero_rows" and not check.where for check in table.checks)
    if not (run and proves_rows and label in (span.label for span in run.due_partitions.spans)):
        return Poll(("the last pass did not judge it; send a token to have it looked at now",))
    severities = {check.name: check.severity for check in table.checks}
    obstacles: list[str] = []
    warnings: list[str] = []
    for result in run.results:
        is_elsewhere = result.partitions and label not in result.partitions
        is_unproven = result.type == "zero_rows" and result.status is Status.SKIPPED
        if is_unproven or not (result.status.well or is_elsewhere):
            is_minor = severities[result.check] == "warn" and result.type != "zero_rows"
            (warnings if is_minor else obstacles).append(f"{result.check}: {result.message}")
    return Poll(tuple(obstacles), tuple(warnings))
