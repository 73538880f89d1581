"""One term as the leader: the parts that check and alert, from their start to their stop.

curator -> watchlist -> scheduler -> dispatcher -> a source's pool -> publisher -> metrics, alerts
"""

import threading
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.service import Alerts
from tablewatch.monitor.config.daemon import DaemonConfig
from tablewatch.monitor.daemon.curator import Curator
from tablewatch.monitor.daemon.dispatcher import Dispatcher
from tablewatch.monitor.daemon.inbox_reader import InboxReader
from tablewatch.monitor.daemon.logs import log_errors
from tablewatch.monitor.daemon.pool import Pool
from tablewatch.monitor.daemon.publisher import Publisher
from tablewatch.monitor.daemon.readiness import Readiness, as_last_seen
from tablewatch.monitor.daemon.repeater import Repeater
from tablewatch.monitor.daemon.requested import RequestedPasses
from tablewatch.monitor.daemon.schedule import Scheduler, Trigger, groups
from tablewatch.monitor.daemon.watchlist import Watchlist
from tablewatch.monitor.events.job_run import JobRun
from tablewatch.monitor.events.pipeline import Pipeline
from tablewatch.monitor.metrics.service import Metrics
from tablewatch.monitor.model.reliability import Report
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.model.selection import matching, select_one
from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.reliability.recorder import Recorder
from tablewatch.monitor.reliability.report import report
from tablewatch.monitor.runner.binding import compared_with
from tablewatch.monitor.runner.closer_look import query_for
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.runner.sensor import Poll
from tablewatch.monitor.slack.interactions import Interactions
from tablewatch.monitor.slack.sockets import Sockets
from tablewatch.monitor.store import history, inbox
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.fenced import FencedStore
from tablewatch.monitor.store.lease import Lease
from tablewatch.monitor.triage.incidents import ActionRequest

_PRUNING = Trigger(timedelta(hours=1), phase=0.7)  # away from the cron lines on the hour
_REPORTING = Trigger(timedelta(minutes=15), phase=0.3)


class Leader:
    """One term of leadership: the owner of the watchlist, and of the parts that check and alert."""

    def __init__(
        self,
        config: DaemonConfig,
        store: Store,
        lease: Lease,
        metrics: Metrics,
        scheduler: Scheduler,
        clock: Callable[[], datetime],
    ) -> None:
        """Runs every table once, and then at its turns."""
        self._metrics, self._scheduler, self._clock = metrics, scheduler, clock
        self._stopping = self._has_caught_up = False
        self._watchlist = Watchlist(config)
        self._store = FencedStore(store, lease)
        self._runner = runner = Runner(config.sources, self._store)
        self._alerts = Alerts(self._store, partial(query_for, runner))
        self._recorder = Recorder(self._store)
        self._reliability: Report | None = None
        self._publisher = Publisher(self._store, metrics, self._alerts, self._recorder)
        self._pipeline = Pipeline(self._store)
        self._readiness = Readiness(self._store, lambda: self._watchlist, clock)
        self._dispatcher = Dispatcher(
            runner,
            self._publisher,
            lambda: self._watchlist,
            clock,
            lambda: self.active,
            self._screen,
        )
        self._curator = Curator(runner, self._dispatcher, clock, self._watch)
        self._upkeep = Pool("upkeep", 1)
        self._requested = RequestedPasses()
        handlers = {
            inbox.CHECK: self._request_check,
            inbox.EVENT: self._note_event,
            inbox.ACTION: self._record_action,
        }
        self._inbox = InboxReader(self._store, handlers)
        self._sockets = Sockets(Interactions(store, lambda: self._watchlist.tables, clock))
        self._curator.configure(config)
        self._upkeep.submit(0, self._report)
        self._delivery = Repeater("deliver alerts", self._deliver)
        self._querying = Repeater("write an incident's query", self._alerts.write_queries)
        self._reading = Repeater("read the inbox", self.follow_requests)

    @property
    def active(self) -> bool:
        return self._store.in_term and not self._stopping

    def status(self) -> DaemonStatus:
        watchlist = self._watchlist
        return DaemonStatus(
            tables=watchlist.tables,
            runs=self._publisher.latest(watchlist),
            last_success=self._publisher.last_success(),
            loads=self._dispatcher.loads(),
            budgets=self._dispatcher.budgets(),
            alerts=self._alerts.status(),
            reliability=self._reliability,
            leader=True,
        )

    def step(self, config: DaemonConfig) -> None:
        """Called every second, so a reload that met a store that was down is tried again."""
        self._sockets.follow(config.alerts.all_receivers.values())
        self._dispatcher.report_hangs()
        self._dispatcher.retry()
        if config is not self._watchlist.config:
            self._curator.configure(config)

    def follow_requests(self) -> None:
        """Called every second, on a thread of its own, since it waits for the store."""
        if self.active:
            self._inbox.drain()
            if self._pipeline.has_new_links():
                self._curator.report_again()
            self._requested.add(self._pipeline.released(self._clock()), self._clock())
            tables, busy = self._watchlist.tables, self._dispatcher.busy()
            self._dispatcher.run_now(self._requested.take_due(tables, busy, self._clock()))

    def is_ready(self, name: str, label: str | None, may_spend: bool) -> Poll:
        watchlist = self._watchlist
        table = select_one(watchlist.tables, name)
        read = [table, *watchlist.select(compared_with(table))]
        if may_spend or all(each.traits.reads.unbilled for each in read):
            return self._readiness.ask(table, label)
        if self._pipeline.withholds(table.unique_name):
            return Poll(("a job is still writing it",))
        return as_last_seen(table, label, self._publisher.latest(watchlist).get(table.unique_name))

    def stop(self, seconds: float) -> None:
        """Gives running work half the time to finish, then cancels it."""
        deadline = time.monotonic() + seconds
        self._stopping = True
        self._sockets.follow([])
        self._reading.stop(0)
        self._querying.stop(0)
        self._curator.close()
        self._scheduler.replace([])
        self._dispatcher.drain(seconds / 2)
        # Cancelling calls the source, which may be the one that hangs.
        cancelling = threading.Thread(target=self._cancel, name="cancel", daemon=True)
        cancelling.start()
        waits = cancelling.join, self._dispatcher.drain, self._delivery.stop, self._alerts.drain
        for wait in waits:
            wait(max(deadline - time.monotonic(), 0))
        self._store.close()
        self._metrics.end_term()

    def _cancel(self) -> None:
        self._runner.engines.cancel()
        self._readiness.engines.cancel()

    def _watch(self, config: DaemonConfig, tables: dict[str, Table]) -> None:
        """Runs the tables that are new or changed. The others keep their turns."""
        tables = self._pipeline.watch(config.events, config.sources, tables)
        old, new = self._watchlist, self._watchlist.followed_by(config, tables)
        # First, so that no run of the new generation can meet an old engine.
        self._runner.engines.configure(config.sources)
        self._readiness.engines.configure(config.sources)
        self._runner.watch(new.tables)
        self._recorder.watch(new.tables)
        self._watchlist = new
        self._publisher.forget_all_but(new.tables)
        self._alerts.configure(config.alerts, new.tables)
        self._curator.inspect()
        scheduled = groups(new.tables.values())
        self._scheduler.replace(
            [
                *self._curator.tasks(scheduled),
                *((group.trigger, partial(self._dispatcher.submit, group)) for group in scheduled),
                (_PRUNING, lambda _: self._upkeep.submit(0, self._prune)),
                (_REPORTING, lambda _: self._upkeep.submit(0, self._report)),
            ]
        )
        self._dispatcher.run_now(n for n in tables if not new.unchanged_since(old.generation, n))

    def _record_action(self, document: dict[str, Any]) -> None:
        request = ActionRequest.model_validate(document)
        self._alerts.record(request.action, request.known, self._clock())

    def _request_check(self, request: dict[str, Any]) -> None:
        for glob in request["tables"]:
            self._requested.add(matching(self._watchlist.tables, glob), self._clock())

    def _note_event(self, event: dict[str, Any]) -> None:
        self._requested.add(self._pipeline.note(JobRun.model_validate(event)), self._clock())

    def _screen(self, runs: list[Run], earlier: Mapping[str, Run]) -> list[Run]:
        if not all(run.status.well or run.unreachable for run in runs):
            with log_errors("read the inbox"):  # a job may have started within the last second
                self._inbox.drain()
        return self._pipeline.news(runs, earlier, self._clock())

    def _prune(self, _: object) -> None:
        with log_errors("prune the store"):
            history.prune(self._store, self._clock(), self._watchlist.tables.values())
            self._alerts.prune(self._clock())
            self._recorder.prune(self._clock())
            self._pipeline.prune(self._clock())

    def _report(self, _: object) -> None:
        with log_errors("report on reliability"):
            self._reliability = report(self._store, self._clock())

    def _deliver(self) -> None:
        if not self.active:
            return
        if not self._has_caught_up:  # what was acknowledged while nobody led must not escalate
            self._inbox.drain()
            self._has_caught_up = True
        self._alerts.tick(self._clock())
