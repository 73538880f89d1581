"""Alerts driven by a fake clock and made-up results, as the daemon would drive them."""

from datetime import UTC, datetime, timedelta
from functools import partial

from tablewatch.checks.fields import parse_duration
from tablewatch.checks.results import Result, Status
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.service import Alerts
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.daemon.inbox_reader import InboxReader
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.runner.closer_look import query_for
from tablewatch.monitor.store import inbox
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.triage.incidents import ActionRequest
from tablewatch.monitor.triage.responder import Responder

START = datetime(2026, 7, 1, 12, tzinfo=UTC)
DAY = "2026-06-30"


def table(name, **settings):
    defaults = {"source": "prod", "partition": {"column": "day"}, "checks": ["zero_rows"]}
    return Table.model_validate({"name": name, **defaults, **settings})


def alerts_of(session):
    runner, settings = session.runner, session.config.alerts
    alerts = Alerts(runner.store, partial(query_for, runner))
    alerts.configure(settings, runner.tables)
    return alerts


class Rota:
    def __init__(self, state, slack=None):
        self.state, self.slack, self.now = state, slack, START
        self.store, self.alerts = Store(state), None
        self.tables, self.runs = {}, {}
        self.rechecked = []
        if slack:
            slack.clock = lambda: self.now.timestamp()

    def watch(self, *tables, **settings):
        """Starts, or reloads. A table may be just a name."""
        tables = [table(each) if isinstance(each, str) else each for each in tables]
        self.tables = {each.unique_name: each for each in tables}
        defaults = {"status_url": "http://status.test", "slack": self.slack and self.slack.bot}
        self.settings = AlertSettings.model_validate(defaults | settings)
        if self.alerts:
            self.alerts.configure(self.settings, self.tables)
        else:
            self.restart()
        return self

    def restart(self):
        """As after kill -9: only the store is left."""
        self.store.close()
        self.store, self.runs = Store(self.state), {}
        self.alerts = Alerts(self.store, lambda *_: None)
        self.alerts.configure(self.settings, self.tables)

    def report(
        self, status, *names, partitions=(DAY,), message="no rows", unreachable=False, **details
    ):
        """`status` is that of every check, or a status for each."""
        runs = []
        for name in names:
            watched, results = self.tables[name], []
            for check in watched.checks:
                own = Status(status if isinstance(status, str) else status[check.name])
                labels = tuple(partitions) if own in (Status.FAIL, Status.WARN) else ()
                results.append(
                    Result(
                        watched.source,
                        name,
                        check.name,
                        check.type,
                        own,
                        1,
                        labels,
                        message,
                        details,
                    )
                )
            self.runs[name] = Run(watched, self.now, tuple(results), Cost(), unreachable)
            runs.append(self.runs[name])
        self.alerts.observe(runs, self.now)
        return self

    def wait(self, length="1m", step="1s", patience=60):
        """`patience` is the real seconds that each tick's messages may take."""
        end = self.now + parse_duration(length)
        while self.now < end:
            self.now += min(parse_duration(step), end - self.now)
            self.alerts.tick(self.now)
            self.alerts.drain(patience)
        return self

    def by(self, author):
        return Responder(self.store, author, self.now)

    def follow_actions(self):
        """As the leader does each second."""

        def record(document):
            request = ActionRequest.model_validate(document)
            self.alerts.record(request.action, request.known, self.now)

        InboxReader(self.store, {inbox.ACTION: record, inbox.CHECK: self.rechecked.append}).drain()
        return self

    @property
    def status(self):
        return self.alerts.status()

    def daemon_status(self):
        return DaemonStatus(self.tables, self.runs, alerts=self.status, leader=True)

    def skip(self, **length):
        self.now += timedelta(**length)
        return self
