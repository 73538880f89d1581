"""Finds the tables to watch: those configured, and those that each source turns out to hold."""

import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from tablewatch.checks.table import Table
from tablewatch.checks.wording import count
from tablewatch.monitor.config.daemon import DaemonConfig
from tablewatch.monitor.daemon.dispatcher import Dispatcher
from tablewatch.monitor.daemon.logs import log, log_errors
from tablewatch.monitor.daemon.schedule import Group, Task, Trigger
from tablewatch.monitor.discovery.listing import keep_listing_fresh
from tablewatch.monitor.discovery.tables import Discovery, discoveries, watched
from tablewatch.monitor.runner.adoption import adopt
from tablewatch.monitor.runner.runner import Runner

_SLOWEST_DISCOVERY = timedelta(minutes=10)


class Curator:
    """The searcher of the sources, which reports each change in their tables."""

    def __init__(
        self,
        runner: Runner,
        dispatcher: Dispatcher,
        clock: Callable[[], datetime],
        changed: Callable[[DaemonConfig, dict[str, Table]], None],
    ) -> None:
        """`changed` is called by one thread at a time, and not after `close`."""
        self._runner, self._dispatcher, self._clock = runner, dispatcher, clock
        self._changed = changed
        self._found: dict[str, Discovery] = {}
        self._uninspected: set[str] = set()
        self._busy: set[Discovery] = set()
        self._closed = False
        # The scheduler's lock is taken under this one, so no scheduled task may take this one.
        self._lock = threading.Lock()

    def configure(self, config: DaemonConfig) -> None:
        """Changes nothing if the store cannot be read."""
        found = discoveries(config.tables, self._runner.store)
        tables = watched(found)
        adopt(self._runner.store, tables.values())
        with self._lock:
            self._config, self._found = config, found
            self._uninspected = {source for source in found if found[source].needed}
            self._changed(config, tables)

    def report_again(self) -> None:
        with self._lock:
            if not self._closed:
                self._changed(self._config, watched(self._found))

    def close(self) -> None:
        with self._lock:
            self._closed = True

    def tasks(self, scheduled: Sequence[Group]) -> Iterator[tuple[Trigger, Task]]:
        """A source is searched for new tables as often as its most often checked table runs."""
        for source, found in self._found.items():
            if found.needed:
                intervals = (group.trigger.every for group in scheduled if group.source == source)
                timed = [every for every in intervals if isinstance(every, timedelta)]
                yield (
                    Trigger(min([_SLOWEST_DISCOVERY, *timed])),
                    partial(self._submit, source, found),
                )

    def inspect(self) -> None:
        """Searches the newly configured sources, and holds their tables back meanwhile.

        A table that ran before its partitioning was inferred would be read, and billed, whole.
        """
        while self._uninspected:
            source = self._uninspected.pop()
            self._submit(source, self._found[source], self._clock(), blocking=True)

    def _submit(self, source: str, found: Discovery, _: datetime, blocking: bool = False) -> None:
        if found not in self._busy:
            self._busy.add(found)
            work = partial(self._discover, source, found)
            self._dispatcher.pool(source).submit(0, work, blocking=blocking)

    def _discover(self, source: str, found: Discovery, _: object) -> None:
        with log_errors(f"look for tables in {source}"):
            if self._dispatcher.active() and found is self._found.get(source):
                before = found.tables
                engine, at = self._runner.engines.get(source), self._clock()
                found.refresh(engine, at)
                found.find_starts(engine, at)
                keep_listing_fresh(engine, at)
                with self._lock:
                    if found.tables is not before and not self._closed:
                        self._changed(self._config, watched(self._found))
                        log.info("watching %s in %s", count(len(found.tables), "table"), source)
        self._busy.discard(found)
