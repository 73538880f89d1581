"""The daemon's one handle on incidents and alerts.

runs -> tracker -> incidents -> announcer -> outbox -> courier -> receivers
"""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from threading import Lock

from tablewatch.checks.check import Check
from tablewatch.checks.symptoms import Symptom
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.announcer import Announcer
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.courier import Courier
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import PREVIEW, LookAt
from tablewatch.monitor.alerts.queries import QueryKeeper
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.stored import read
from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.alerts.tracker import Tracker
from tablewatch.monitor.alerts.worsening import Troubles
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.model.status import AlertStatus
from tablewatch.monitor.store import ranking, schema, silences
from tablewatch.monitor.store.database import Store

log = logging.getLogger(__name__)
_SWEEP_EVERY = timedelta(minutes=1)
QueryWriter = Callable[[Table, Check, tuple[str, ...], datetime, Symptom | None], str | None]
"""Gives the SQL that shows what a check found in some partitions."""


class Alerts:
    """Incidents and their delivery. It exists only while this process is the leader."""

    def __init__(self, store: Store, write_query: QueryWriter) -> None:
        self._write_query, self._queries = write_query, lru_cache(64)(self._query)
        self._lock = Lock()
        self._ledger = ledger = Ledger(store)
        self._tracker = Tracker(ledger)
        self._announcer: Announcer | None = None
        self._courier = Courier(ledger, self._lock, self._queries)
        self._query_keeper = QueryKeeper(ledger, self._lock, self._queries)
        self._configured: tuple[AlertSettings, Lineage] | None = None
        """What the next tick or batch is to adopt."""
        self._now: datetime | None = None
        self._next_sweep: datetime | None = None
        self._ranking, self._is_ranked = ranking.load(store), False
        self._publish()

    def configure(self, settings: AlertSettings, tables: Mapping[str, Table]) -> None:
        """Called after each reload, and each time that the watched tables change."""
        with self._lock:
            self._configured = settings, Lineage(tables)

    def status(self) -> AlertStatus:
        """As of the latest tick or change. It waits for no lock, and so for no store."""
        return self._status

    def observe(self, runs: Sequence[Run], now: datetime) -> None:
        """Called from the sources' worker threads, after each batch."""
        with self._lock:
            self._adopt_settings(now)
            self._tracker.observe(runs, now)
            if self._ledger.unsaved:
                self._is_ranked = False
                self._save()

    def record(self, action: Action, known: Troubles, now: datetime) -> None:
        """Takes in what someone did about some incidents. To repeat the call changes nothing.

        `known` is what was wrong with each when they acted, which may be a while ago.
        """
        with self._lock:
            self._adopt_settings(now)
            assert self._announcer is not None
            incidents = self._load(list(known))
            actions = dict.fromkeys(incidents, action)
            if action.kind == "acknowledged":
                actions = {each: replace(action, known=known[each.id]) for each in incidents}
            self._announcer.record(actions, now)
            self._save()

    def tick(self, now: datetime) -> None:
        """Called every second. It waits for no receiver."""
        ledger = self._ledger
        with self._lock:
            self._now = now
            self._adopt_settings(now)
            if self._announcer is None:
                return
            self._tracker.lifecycle.close_settled(now)
            self._announcer.announce(now)
            if ledger.open and now >= (self._next_sweep or now):
                self._announcer.sweep(now)
                self._next_sweep = now + _SWEEP_EVERY
            self._announcer.digests.send_if_due(now)
            # The workers do not publish, so look until the outbox has been seen empty.
            if ledger.unsaved or ledger.queue or self._status.queued_alerts:
                self._save()
                self._courier.dispatch(now)
            if not self._is_ranked:
                self._rank()

    def write_queries(self) -> None:
        """Called every second, on a thread of its own, since it waits for sources."""
        self._query_keeper.write_some()

    def drain(self, seconds: float) -> None:
        """Waits for the messages that are on their way, for at most that long."""
        self._courier.drain(seconds)

    def prune(self, now: datetime) -> None:
        """Called about once an hour."""
        with self._lock:
            self._ledger.prune(now)
            self._tracker.lifecycle.reindex()
        self._queries.cache_clear()  # tables change
        silences.prune(self._ledger.store, now)

    def _adopt_settings(self, now: datetime) -> None:
        if self._configured is None:
            return
        settings, lineage = self._configured
        self._tracker.configure(settings, lineage, now)
        self._announcer = Announcer(self._ledger, settings, lineage)
        self._announcer.readdress()
        self._courier.configure(settings)
        self._queries.cache_clear()
        for incident in self._ledger.open.values():  # its routes may have changed
            self._ledger.review(incident, incident.due or now)
        self._configured, self._is_ranked = None, False

    def _rank(self) -> None:
        """Has the page list the open incidents in the order in which alerts name them."""
        urgency = Audience(self._tracker.settings, self._tracker.lineage).urgency
        incidents = sorted(self._ledger.open.values(), key=urgency)
        self._query_keeper.follow(incidents)
        ranked = [(each.id, each.affected) for each in incidents]
        if ranked != self._ranking:
            ranking.save(self._ledger.store, ranked)
        self._ranking, self._is_ranked = ranked, True

    def _load(self, ids: Sequence[int]) -> list[Incident]:
        """An incident that closed long ago is only in the store."""
        held = self._ledger.incidents
        if missing := set(ids) - held.keys():
            with self._ledger.store.read() as connection:
                stored = read(connection, Incident, schema.incidents.c.id.in_(missing))
            held |= {each.id: each for each in stored}
        return [held[id] for id in ids if id in held]

    def _save(self) -> None:
        self._publish()
        self._ledger.save()

    def _publish(self) -> None:
        ledger = self._ledger
        waiting = [m.queued_at for m in ledger.queue.values() if m.receiver != PREVIEW]
        self._status = AlertStatus(
            open_incidents=Counter(each.severity.value for each in ledger.open.values()),
            deliveries=self._courier.tally.copy(),
            queued_alerts=len(waiting),
            oldest_queued_alert=min(waiting, default=None),
            refusals=self._courier.refusals(),
        )

    def _query(self, look_at: LookAt) -> str | None:
        name, check_name, partitions, symptom = look_at
        table = self._tracker.lineage.table(name)
        check = table and next((each for each in table.checks if each.name == check_name), None)
        if not (table and check and self._now):
            return None
        try:
            return self._write_query(table, check, partitions, self._now, symptom)
        except Exception as error:  # whatever an engine does, the alert must still go out
            log.warning("could not write a query for %s: %s", name, type(error).__name__)
            return None
