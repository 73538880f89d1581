"""The leader's one handle on events.

events -> jobs' runs -> the tables to check now, learned lineage, and the results to hold back
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from tablewatch.checks.table import Table
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.events import lineage
from tablewatch.monitor.events.datasets import DatasetIndex
from tablewatch.monitor.events.job_run import JobRun
from tablewatch.monitor.events.jobs import Jobs
from tablewatch.monitor.events.results import naming_the_job, withheld
from tablewatch.monitor.events.settings import EventSettings
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store.database import Store

log = logging.getLogger(__name__)
_MOST_UNMATCHED_LOGGED = 20


class Pipeline:
    """What is known of the jobs that write the watched tables."""

    def __init__(self, store: Store) -> None:
        self._jobs = Jobs(store)
        self._settings, self._index = EventSettings(), DatasetIndex({}, {}, ())
        self._links: lineage.Links = {}
        self._flows: lineage.Flows | None = None
        """What the links were learned from. Most events only repeat it."""
        self._writers: dict[str, list[JobRun]] = {}
        """Each table's, with the one last heard of at the end."""
        self._is_stale = self._has_new_links = False
        self._held_since: dict[str, datetime] = {}
        self._released: set[str] = set()
        """The held tables that have been given the pass which ends their wait."""
        self._unmatched: set[str] = set()
        self._lock = threading.Lock()

    def watch(
        self, settings: EventSettings, sources: Mapping[str, Source], tables: Mapping[str, Table]
    ) -> dict[str, Table]:
        """Returns the tables, with the lineage that has been learned."""
        with self._lock:
            self._settings = settings
            self._index = DatasetIndex(sources, settings.namespaces, tables.values())
            self._held_since = {n: at for n, at in self._held_since.items() if n in tables}
            self._is_stale, self._flows = True, None
            self._refresh()
            self._has_new_links = False
            return lineage.with_links(tables, self._links)

    def has_new_links(self) -> bool:
        """Whether `watch` would now give other lineage."""
        with self._lock:
            self._refresh()
            return self._has_new_links

    def note(self, event: JobRun) -> set[str]:
        """Returns the tables to check now."""
        with self._lock:
            run = self._jobs.note(event)
            self._is_stale = True
            written = self._index.tables(self._jobs.outputs(run))
            if not written:
                self._log_unmatched(run)
            return written if event.has_ended else set()

    def news(self, runs: Sequence[Run], earlier: Mapping[str, Run], now: datetime) -> list[Run]:
        """The runs to publish, as their tables' writers bear on them."""
        with self._lock:
            self._refresh()
            news = [self._news_of(run, earlier.get(run.table.unique_name), now) for run in runs]
        return [run for run in news if run]

    def withholds(self, name: str) -> bool:
        """Whether the table's published results leave a fault out."""
        return name in self._held_since

    def released(self, now: datetime) -> list[str]:
        """The tables whose faults were held back, and can now be told."""
        with self._lock:
            self._refresh()
            over = [
                name
                for name, since in self._held_since.items()
                if name not in self._released
                if now - since >= self._settings.hold or not self._recent_writer(name, now, now)
            ]
            self._released = self._released.union(over) & self._held_since.keys()
            return over

    def prune(self, now: datetime) -> None:
        with self._lock:
            self._jobs.prune(now)
            self._is_stale = True

    def _news_of(self, run: Run, before: Run | None, now: datetime) -> Run | None:
        name = run.table.unique_name
        self._released.discard(name)
        if run.status.well or run.unreachable or name not in self._writers:
            self._held_since.pop(name, None)
            return run
        # Runs that overlap without end hold a fault back no longer than one run would.
        has_waited = now - self._held_since.get(name, now) >= self._settings.hold
        if not has_waited and (writer := self._recent_writer(name, run.at, now)):
            told = withheld(run, before, writer) if before and not before.unreachable else None
            if told != run:
                self._held_since.setdefault(name, now)
            if told is None:  # any result would be a guess, and might close an incident
                return None
            run = told
        else:
            self._held_since.pop(name, None)
        last = self._writers[name][-1]
        return run if last.state == "completed" else naming_the_job(run, last)

    def _recent_writer(self, name: str, since: datetime, now: datetime) -> JobRun | None:
        """A run that has been writing the table at some time from `since`, and may hold it."""
        for run in reversed(self._writers.get(name, ())):
            was_writing = not run.has_ended or run.heard_at > since
            if was_writing and now - run.started_at < self._settings.hold:
                return run
        return None

    def _refresh(self) -> None:
        if not self._is_stale:
            return
        runs = sorted(self._jobs.runs(), key=lambda run: run.heard_at)
        writers = defaultdict(list)
        for run in runs:
            for name in self._index.tables(self._jobs.outputs(run)) if run.state else ():
                writers[name].append(run)
        self._writers, self._is_stale = dict(writers), False
        if (flows := lineage.flows_of(runs)) != self._flows:
            links = lineage.learn(flows, self._index)
            self._has_new_links |= links != self._links
            self._flows, self._links = flows, links

    def _log_unmatched(self, run: JobRun) -> None:
        """Once for each namespace, which is how people learn what to put in `namespaces`."""
        for namespace, name in run.outputs:
            if namespace not in self._unmatched and len(self._unmatched) < _MOST_UNMATCHED_LOGGED:
                self._unmatched.add(namespace)
                log.info(
                    'job %s writes "%s" in "%s", which is not watched', run.job, name, namespace
                )
