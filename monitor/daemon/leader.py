"""What a daemon does while it holds the lease: it runs the tables, and alerts."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from checks.table import Table
from checks.wording import duration
from monitor import discovery
from monitor.alerts.service import Alerts
from monitor.board import Board
from monitor.config.model import Config
from monitor.daemon.logs import log, survived
from monitor.daemon.pool import Pool
from monitor.daemon.publisher import Publisher
from monitor.daemon.schedule import Group, Scheduler, Turns, groups
from monitor.errors import SourceError, Unreachable, UserError
from monitor.metrics.service import Metrics
from monitor.runner import Runner
from monitor.runner.outcome import Outcome
from monitor.runs import Cost, Run
from monitor.store import Store, history
from monitor.store.lease import Lease

_SLOWEST_DISCOVERY = timedelta(minutes=10)
_PRUNE_EVERY = timedelta(hours=1)
_FIRST = 0


class Leader:
    def __init__(
        self,
        config: Config,
        store: Store,
        lease: Lease,
        board: Board,
        metrics: Metrics,
        scheduler: Scheduler,
        clock: Callable[[], datetime],
    ) -> None:
        self._store, self._lease, self._board = store, lease, board
        self._scheduler, self._clock = scheduler, clock
        self._runner = Runner(config.sources, store)
        self._config, self._found = config, discovery.discoveries(config.tables, store)
        board.tables = discovery.watched(self._found)
        self._alerts = Alerts(config.alerts, board, self._runner)
        self._publisher = Publisher(board, store, metrics, self._alerts)
        self._pools: dict[str, Pool] = {}
        self._chores = Pool("chores", 2)
        self._busy: set[str | tuple[str]] = set()
        """The tables that are queued or running, and likewise, as 1-tuples, sources' discovery."""
        self._unschedule: list[Callable[[], None]] = []
        self._configuring, self._claiming = threading.RLock(), threading.Lock()
        self._stopped = threading.Event()
        self._alerting = threading.Thread(target=self._alert, name="alerts", daemon=True)

    def start(self) -> None:
        self._apply(self._config, everything=True)
        self._alerting.start()

    def configure(self, config: Config) -> None:
        """Runs only the tables that are new or changed; the others keep their turns."""
        with self._configuring:
            self._found = discovery.discoveries(config.tables, self._store)
            self._apply(config, everything=False)

    def stop(self, seconds: float) -> None:
        """Gives running work half the time to finish, then cancels it."""
        deadline = time.monotonic() + seconds
        with self._configuring:
            self._stopped.set()
            self._reschedule([])
        self.drain(seconds / 2)
        self._chores.submit(_FIRST, lambda _: self._runner.cancel())
        self.drain(deadline - time.monotonic())
        if self._alerting.is_alive():
            self._alerting.join(max(deadline - time.monotonic(), 0))

    def drain(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        pools = [*self._pools.values(), self._chores]
        return all(pool.drain(deadline - time.monotonic()) for pool in pools)

    def submit(self, group: Group, due: datetime) -> None:
        """Queues a turn. A table that is still queued or running sits this one out."""
        with self._claiming:
            free = [name for name in group.tables if name not in self._busy]
            self._busy.update(free)
        pool = self._pools[group.source]
        if free:
            checks = sum(len(table.checks) for table in self._current(free))
            pool.submit(
                group.tier, partial(self._run, replace(group, tables=tuple(free)), due), checks
            )
        # Not every wait can be given a timeout, and old results must not go on looking healthy.
        source, stalled = (
            self._config.sources.get(group.source),
            timedelta(seconds=pool.stalled_for()),
        )
        if source and stalled > source.timeout * 2:
            error = Unreachable(f"the source has not answered for {duration(stalled)}")
            waiting = self._current([name for name in group.tables if name not in free])
            self._chores.submit(_FIRST, lambda _: self._publish(self._failed(waiting, error)))

    def _apply(self, config: Config, everything: bool) -> None:
        before, self._config = self._config, config
        for name, source in config.sources.items():
            self._pools.setdefault(name, Pool(name, source.slots)).slots = source.slots
        moved = {
            name for name, source in config.sources.items() if before.sources.get(name) != source
        }
        self._watch(set(config.sources) if everything else moved, rediscover=True)

    def _watch(self, rerun_sources: set[str], rediscover: bool = False) -> None:
        old = self._board.tables
        tables = {
            name: old[name] if old.get(name) is table or old.get(name) == table else table
            for name, table in discovery.watched(self._found).items()
        }
        self._runner.watch(self._config.sources, tables)
        self._board.tables = tables
        for state in (self._board.runs, self._board.last_success):
            for name in state.keys() - tables.keys():
                del state[name]
        self._alerts.configure(self._config.alerts)
        scheduled, now = groups(tables.values()), self._clock()
        self._reschedule(scheduled)
        for source in self._found if rediscover else ():
            self._submit_discovery(source, now)
        for group in scheduled:
            new = tuple(name for name in group.tables if tables[name] is not old.get(name))
            self.submit(group if group.source in rerun_sources else replace(group, tables=new), now)

    def _reschedule(self, scheduled: list[Group]) -> None:
        tasks = [(group.turns, partial(self.submit, group)) for group in scheduled]
        for source in {group.source for group in scheduled if self._found[group.source].needed}:
            intervals = [group.turns.every for group in scheduled if group.source == source]
            every = min([_SLOWEST_DISCOVERY, *(i for i in intervals if isinstance(i, timedelta))])
            tasks.append((Turns(every), partial(self._submit_discovery, source)))
        if scheduled:
            tasks.append((Turns(_PRUNE_EVERY), partial(self._submit_pruning)))
        old, self._unschedule = self._unschedule, [self._scheduler.add(*task) for task in tasks]
        for remove in old:
            remove()

    def _run(self, group: Group, due: datetime, progress: Callable[[], None]) -> None:
        tables = self._current(group.tables)
        with survived("run a batch of tables"):
            if self._active:
                at, started = self._clock(), time.monotonic()
                try:
                    runs = self._runner.run(tables, at, advance=lambda _: progress())
                except UserError as error:  # the store is out of order
                    runs = self._failed(tables, Unreachable(str(error)))
                share = (time.monotonic() - started) / max(len(runs), 1)
                delay = max((at - due).total_seconds(), 0)
                self._publish([replace(run, duration=share, delay=delay) for run in runs])
                self._note_budget(group.source, at)
        with self._claiming:
            self._busy.difference_update(group.tables)
        now_watched = self._current(group.tables)
        ran = set(map(id, tables))
        for edited in groups(table for table in now_watched if id(table) not in ran):
            self.submit(edited, self._clock())

    def _publish(self, runs: Sequence[Run]) -> None:
        """Leaves out runs that a reload or a stop overtook: a cancelled query is no news."""
        with survived("publish results"):
            current = [run for run in runs if self._board.tables.get(run.table.name) is run.table]
            if current and self._active:
                self._publisher.publish(current, self._clock())

    def _failed(self, tables: list[Table], error: Unreachable) -> list[Run]:
        outcomes = (Outcome.failed(table, error) for table in tables)
        return [Run(o.table, self._clock(), tuple(o.results), Cost(), True) for o in outcomes]

    def _submit_discovery(self, source: str, _: datetime) -> None:
        found = self._found.get(source)
        with self._claiming:
            if not found or not found.needed or (source,) in self._busy:
                return
            self._busy.add((source,))
        self._pools[source].submit(_FIRST, lambda _: self._discover(source))

    def _discover(self, source: str) -> None:
        self._busy.discard((source,))
        with survived(f"look for tables in {source}"):
            if self._active and (found := self._found.get(source)):
                before = found.tables
                found.refresh(self._runner.engine(source), self._clock())
                with self._configuring:
                    if found.tables is not before and self._active:
                        self._watch(set())
                        log.info("watching %d tables in %s", len(found.tables), source)

    def _submit_pruning(self, now: datetime) -> None:
        def prune(_: object) -> None:
            with survived("prune the store"):
                history.prune(self._store, now, self._board.tables)
                self._alerts.prune(now)

        self._chores.submit(_FIRST, prune)

    def _alert(self) -> None:
        while not self._stopped.wait(1):
            self._board.loads = {name: self._pools[name].load() for name in self._runner.sources}
            if self._active:
                with survived("deliver alerts"):
                    self._alerts.tick(self._clock())

    def _note_budget(self, source: str, at: datetime) -> None:
        with suppress(SourceError, UserError):  # the results have said why
            if budget := self._runner.engine(source).budget(at):
                self._board.budgets[source] = budget

    def _current(self, names: Sequence[str]) -> list[Table]:
        tables = self._board.tables
        return [tables[name] for name in names if name in tables]

    @property
    def _active(self) -> bool:
        return self._lease.held and not self._stopped.is_set()
