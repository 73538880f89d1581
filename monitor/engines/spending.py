"""Holds a source to its caps. The day's total is in the store, shared by every process."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tablewatch.checks.periods import EPOCH
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.tariff import Tariff
from tablewatch.monitor.model.budget import Budget, Unit
from tablewatch.monitor.model.errors import BadQuery

_COUNTERS = {Unit.BYTES: "billed", Unit.SECONDS: "billed seconds"}


def clock() -> datetime:
    """Money is spent in real time, whatever time a pass is as of."""
    return datetime.now(UTC)


class OverCap(BadQuery):
    """A statement would cost too much. Fewer measures may not."""


@dataclass
class Allowance:
    """Leave to run one query. Its holder makes the source enforce `limit`, and sets `billed`."""

    limit: int
    billed: int = 0


class Spending:
    """A source's running total for the UTC day. Threads may share one."""

    def __init__(self, tariff: Tariff, state: EngineState, clock: Callable[[], datetime]) -> None:
        self._tariff, self._state, self._clock = tariff, state, clock
        self._latest = (EPOCH, 0)
        self._reserved: Counter[str] = Counter()
        """By counter, what this process has set aside for queries that are still running."""
        self._settled = threading.Condition()

    def budget(self) -> Budget:
        """Sees what other processes spend within a minute, so that asking often costs little."""
        (seen, spent), now = self._latest, self._clock()
        if self._key(seen) != self._key(now) or now - seen > timedelta(minutes=1):
            spent = self.spent()
        return Budget(spent, self._tariff.per_day.amount, self._tariff.unit)

    def spent(self) -> int:
        """Today's total, without this process's running queries."""
        return self._add(0, self._clock())

    def add(self, amount: int) -> None:
        """Counts what has been billed already, whatever the caps."""
        self._add(amount, self._clock())

    @contextmanager
    def allow(self, estimate: int, open_ended: bool = False) -> Iterator[Allowance]:
        """Surrounds a query, or raises `OverCap`. The estimate counts as spent until it ends.

        An `open_ended` query may cost more than its estimate, so its whole limit counts.
        """
        with self._settled:
            while True:
                started = self._clock()
                try:
                    reserved, limit = self._reserve(estimate, open_ended, started)
                    break
                except OverCap:
                    too_large = estimate > self._tariff.per_query.amount
                    if too_large or not self._reserved[self._key(started)]:
                        raise
                    self._settled.wait()  # a running query may cost less than was set aside
        allowance = Allowance(limit)
        try:
            yield allowance
        finally:
            with self._settled:
                self._reserved[self._key(started)] -= reserved
                self._settled.notify_all()
                self._add(allowance.billed - reserved, started)

    def _reserve(self, estimate: int, open_ended: bool, at: datetime) -> tuple[int, int]:
        """Adding first and looking after keeps two processes from spending the same amount."""
        tariff, key = self._tariff, self._key(at)
        wanted = tariff.per_query.amount if open_ended else estimate
        spent = self._state.add(key, wanted) - wanted
        limit = min(tariff.per_query.amount, tariff.per_day.amount - spent)
        refusal = tariff.refusal(estimate, spent)
        reserved = 0 if refusal else min(wanted, limit)
        if reserved != wanted:
            self._state.add(key, reserved - wanted)
        if refusal:
            raise OverCap(refusal)
        self._reserved[key] += reserved
        return reserved, limit

    def _add(self, amount: int, at: datetime) -> int:
        with self._settled:
            spent = self._state.add(self._key(at), amount) - self._reserved[self._key(at)]
            self._latest = at, spent
            return spent

    def _key(self, at: datetime) -> str:
        return f"{_COUNTERS[self._tariff.unit]} {at.astimezone(UTC):%Y-%m-%d}"
