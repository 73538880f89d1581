"""Runs tables on their sources' pools, and never one table twice at once."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from tablewatch.checks.table import Table
from tablewatch.monitor.daemon.builds import BuildWaits
from tablewatch.monitor.daemon.logs import log_errors
from tablewatch.monitor.daemon.losses import DoubtedLosses
from tablewatch.monitor.daemon.naps import Naps, worth_waking
from tablewatch.monitor.daemon.pool import Pool
from tablewatch.monitor.daemon.publisher import Publisher
from tablewatch.monitor.daemon.retries import RetryPolicy
from tablewatch.monitor.daemon.schedule import Group, groups
from tablewatch.monitor.daemon.watchlist import Watchlist
from tablewatch.monitor.model.budget import Budget
from tablewatch.monitor.model.errors import SourceError, Unreachable, UserError
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.model.status import Load
from tablewatch.monitor.runner.cached_results import CachedResults
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.store.database import StoreError

_HUNG_TIMEOUTS = 2


class Dispatcher:
    """The owner of the sources' pools, and of which tables are in them."""

    def __init__(
        self,
        runner: Runner,
        publisher: Publisher,
        watchlist: Callable[[], Watchlist],
        clock: Callable[[], datetime],
        active: Callable[[], bool],
        screen: Callable[[list[Run], Mapping[str, Run]], list[Run]],
    ) -> None:
        """Once `active` is false, no run starts, and none that ends is published.

        `screen` is given new runs and each table's last, and returns the runs to publish.
        """
        self._screen = screen
        self._runner, self._publisher, self._watchlist = runner, publisher, watchlist
        self._clock, self.active = clock, active
        self._retries, self._builds, self._naps = RetryPolicy(), BuildWaits(), Naps()
        self._losses = DoubtedLosses()
        self._pools: dict[str, Pool] = {}
        self._budgets: dict[str, Budget] = {}
        self._busy: set[str] = set()
        """The tables that are queued or running."""
        self._reported: set[str] = set()
        """The busy tables that have been reported as hung since their last turn."""
        self._lock = threading.Lock()

    def pool(self, source: str) -> Pool:
        if source not in self._pools:
            shift = partial(self._runner.engines.kept_open, source)
            self._pools.setdefault(source, Pool(source, 1, shift))
        pool = self._pools[source]
        if settings := self._watchlist().config.sources.get(source):
            pool.slots = settings.slots
        return pool

    def loads(self) -> dict[str, Load]:
        return {source: self.pool(source).load() for source in self._watchlist().config.sources}

    def budgets(self) -> dict[str, Budget]:
        sources = self._watchlist().config.sources
        return {source: self._budgets[source] for source in sources if source in self._budgets}

    def busy(self) -> set[str]:
        with self._lock:
            return set(self._busy)

    def submit(self, group: Group, due: datetime, routine: bool = True) -> None:
        """Queues a turn, and returns at once. A table that is still busy sits this one out."""
        with self._lock:
            free = [name for name in group.tables if name not in self._busy]
            self._busy.update(free)
            self._reported.difference_update(group.tables)
        if free:
            checks = sum(len(table.checks) for table in self._watchlist().select(free))
            work = partial(self._run, group.source, free, due, routine)
            self.pool(group.source).submit(group.tier, work, free, checks)

    def run_now(self, names: Iterable[str]) -> None:
        for group in groups(self._watchlist().select(names)):
            self.submit(group, self._clock(), routine=False)

    def report_hangs(self) -> None:
        """Not every wait can be given a timeout, and old results must not go on looking healthy."""
        watchlist = self._watchlist()
        for name, source in watchlist.config.sources.items():
            stuck = self.pool(name).stuck(source.timeout.total_seconds() * _HUNG_TIMEOUTS)
            with self._lock:
                news = self._busy.intersection(stuck) - self._reported
                self._reported |= news
            if news:
                error = Unreachable('the source has not answered for twice its "timeout"')
                self._publish(self._failed(watchlist.select(news), error), watchlist.generation)

    def retry(self) -> None:
        """Runs what should not wait for its next turn. A turn that was put off stays routine."""
        watchlist, now = self._watchlist(), self._clock()
        tables = watchlist.tables
        with self._lock:  # a run is noted while its table is busy, so none is retried twice
            due = {*self._retries.due(watchlist, now), *self._losses.due(tables, now)} - self._busy
            put_off = {*self._builds.due(tables, now), *self._naps.due(tables, now)} - self._busy
            owed = (tables.keys() & self._retries.owed()) - self._busy
        self.run_now(due)
        for group in groups(watchlist.select(put_off)):
            self.submit(group, now)
        if owed:
            with suppress(StoreError), self._runner.store.read():  # only once the store is back
                self.run_now(owed)

    def drain(self, seconds: float) -> bool:
        """Waits for all work to end, and says whether it did."""
        deadline = time.monotonic() + seconds
        return all(pool.drain(deadline - time.monotonic()) for pool in list(self._pools.values()))

    def _run(
        self,
        source: str,
        names: list[str],
        due: datetime,
        routine: bool,
        progress: Callable[[], None],
    ) -> None:
        watchlist = self._watchlist()
        tables = [table for table in watchlist.select(names) if table.source == source]
        woken: list[str] = []
        if tables and self.active():
            with log_errors(f"check the tables in {source}"):
                woken = self._check(tables, watchlist.generation, due, routine, progress)
        with self._lock:
            self._busy.difference_update(names)
            self._reported.difference_update(names)
        # A reload could not queue the tables that it changed, since they were busy.
        unchanged = partial(self._watchlist().unchanged_since, watchlist.generation)
        done = {table.unique_name for table in tables if unchanged(table.unique_name)}
        self.run_now({*names} - done | {*woken})

    def _check(
        self,
        tables: list[Table],
        generation: int,
        due: datetime,
        routine: bool,
        progress: Callable[[], None],
    ) -> list[str]:
        """Returns the tables that were put off, and should now have their warehouse."""
        at, started, spoiled_by_store = self._clock(), time.monotonic(), False
        try:
            runs = self._runner.run(tables, at, advance=lambda _: progress(), routine=routine)
        except UserError as error:
            runs, spoiled_by_store = self._failed(tables, Unreachable(str(error))), True
        earlier = self._publisher.latest(self._watchlist())
        woken = worth_waking(runs, earlier)
        runs = self._builds.news(self._naps.news(runs), earlier)
        runs = self._losses.news(runs, earlier, routine)
        self._retries.note(runs, self._clock(), spoiled_by_store)
        runs = self._screen(runs, earlier)
        progress()
        share = (time.monotonic() - started) / len(tables)
        delay = max((at - due).total_seconds(), 0)
        self._publish([replace(run, duration=share, delay=delay) for run in runs], generation)
        with suppress(SourceError, UserError):  # the results have said why
            woken += self._sharing_a_visit(tables, at)
            if budget := self._runner.engines.get(tables[0].source).billing.budget():
                self._budgets[tables[0].source] = budget
        return woken

    def _sharing_a_visit(self, tables: list[Table], at: datetime) -> list[str]:
        """The tables that wait for a warehouse which the pass over `tables` has just woken."""
        engines, sources_read = self._runner.engines, self._runner.sources_read
        awake = {
            source for source in sources_read(tables) if engines.get(source).billing.began_visit(at)
        }
        waiting = self._naps.waiting() if awake else []
        return [table.unique_name for table in waiting if sources_read([table]) & awake]

    def _publish(self, runs: Sequence[Run], generation: int) -> None:
        """Leaves out the runs that a reload overtook, or that a stop cancelled."""
        watchlist = self._watchlist()
        runs = [run for run in runs if watchlist.unchanged_since(generation, run.table.unique_name)]
        if runs and self.active():
            earlier = self._publisher.latest(watchlist)
            self._publisher.publish(runs, generation, earlier, self._clock())
            self.run_now(self._retries.prompted_by(runs, earlier, watchlist.tables))

    def _failed(self, tables: list[Table], error: Unreachable) -> list[Run]:
        return [CachedResults.failed(table, error).run(self._clock(), Cost()) for table in tables]
