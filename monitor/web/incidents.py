"""Incidents and their messages, read from the store so that a standby can show them too."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, true

from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import Alert, Message
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.stored import read, view
from tablewatch.monitor.alerts.wording import findings
from tablewatch.monitor.alerts.writer import Writer
from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.store import ranking
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.schema import incidents, outbox, threads
from tablewatch.monitor.store.silences import Silence

_MOST_REPLIES = 50
_IS_CLOSED = incidents.c.closed_at.is_not(None)


@dataclass(frozen=True)
class Card:
    """An incident, with the alert that describes it."""

    incident: Incident
    alert: Alert
    tables: Mapping[str, Table]
    """The watched tables that it concerns."""
    silences: Sequence[Silence]
    """Those in force on any of its tables, while it is open."""
    muted: bool
    """The silences hold back all of its alerts."""

    @property
    def finding(self) -> str:
        """The worst thing that was found."""
        return next(iter(findings(self.incident)), "")


@dataclass(frozen=True)
class Conversation:
    """An alert's thread: its first message, and the replies."""

    first: Message
    shown: Message
    """The first message, or its latest edit."""
    replies: Sequence[Message]


def open_ids(
    store: Store, daemon: DaemonStatus, among: Collection[str] | None = None, search: str = ""
) -> list[int]:
    """The most urgent first. `among` keeps those that concern one of these tables."""
    query = select(incidents.c.id, incidents.c.subject)
    with store.read() as connection:
        rows = connection.execute(query.where(~_IS_CLOSED, _subject_holds(search))).all()
    tables, affected = daemon.tables, dict(ranking.load(store))
    if among is not None:
        names = set(among)
        subjects = names | {tables[name].source for name in names if name in tables}
        affecting = {id for id, own in affected.items() if not names.isdisjoint(own)}
        rows = [row for row in rows if row.subject in subjects or row.id in affecting]
    # One that opened within the last second has no place yet.
    places = {id: place for place, id in enumerate(affected)}
    return sorted((row.id for row in rows), key=lambda id: (places.get(id, len(places)), id))


def count_closed(store: Store, search: str) -> int:
    query = select(func.count()).where(_IS_CLOSED, _subject_holds(search))
    with store.read() as connection:
        return connection.execute(query).scalar_one()


def closed_ids(store: Store, places: Sequence[int], search: str = "") -> list[int]:
    """Those at a run of places in the list of closed incidents, where 0 is the latest."""
    query = select(incidents.c.id).where(_IS_CLOSED, _subject_holds(search))
    query = query.order_by(incidents.c.closed_at.desc(), incidents.c.id.desc())
    with store.read() as connection:
        return list(connection.scalars(query.offset(min(places, default=0)).limit(len(places))))


def cards(store: Store, daemon: DaemonStatus, ids: Sequence[int], now: datetime) -> list[Card]:
    with store.read() as connection:
        found = {each.id: each for each in view(connection, incidents.c.id.in_(ids))}
    settings, lineage = AlertSettings(), Lineage(daemon.tables)
    writer, audience = Writer(settings, lineage), Audience(settings, lineage)
    audience.load_silences(store, now)

    def card(incident: Incident) -> Card:
        tables = lineage.tables_of(incident)
        covered = () if incident.closed_at else tables.values()
        own = sorted({silence for table in covered for silence in audience.silences_on(table)})
        muted = bool(own) and audience.muted(incident)
        return Card(incident, writer.incident(incident), tables, own, muted)

    return [card(_with_newest_figures(found[id], daemon)) for id in ids if id in found]


def thread_ids(store: Store) -> list[int]:
    """Newest first."""
    with store.read() as connection:
        return list(connection.scalars(select(threads.c.id).order_by(threads.c.id.desc())))


def conversations(store: Store, ids: Sequence[int]) -> list[Conversation]:
    with store.read() as connection:
        messages = read(connection, Message, outbox.c.thread.in_(ids))
    found = []
    for id in ids:
        own = [message for message in messages if message.thread == id]
        replies = [message for message in own if message.kind == "reply"]
        if heads := [message for message in own if message.kind != "reply"]:
            found.append(Conversation(heads[0], heads[-1], replies[-_MOST_REPLIES:]))
    return found


def _subject_holds(search: str) -> ColumnElement[bool]:
    return incidents.c.subject.icontains(search, autoescape=True) if search else true()


def _with_newest_figures(incident: Incident, daemon: DaemonStatus) -> Incident:
    """The store is not written to when only a figure moves, such as an age."""
    run = daemon.runs.get(incident.subject) if incident.subject in incident.faults else None
    for result in run.results if run else ():
        if (fault := incident.findings.get(result.check)) and fault.status is result.status:
            incident.findings[result.check] = replace(fault, message=result.message)
    return incident
