"""Incidents, threads and the outbox: held in memory, and saved together."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select

from tablewatch.monitor.alerts import archive, stored
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.messages import Destination, Kind, Message, Thread
from tablewatch.monitor.alerts.stored import Entry, read
from tablewatch.monitor.store import notes, schema
from tablewatch.monitor.store.database import Store, upsert

HELD = timedelta(days=7)
"""How long a closed incident stays in memory, and its messages in the store."""
_MARKS = "alerts"


@dataclass
class Marks:
    """The last ids given out, which pruning must not free, and the last digests."""

    incident: int = 0
    thread: int = 0
    message: int = 0
    digest: datetime | None = None
    """When the last digest was due."""
    summary: str | None = None
    """The ISO week in which the last weekly summary was sent."""


def _recent_incidents(connection: Connection) -> list[Incident]:
    closed_at = schema.incidents.c.closed_at
    if (latest := connection.scalar(select(func.max(closed_at)))) is None:
        return read(connection, Incident)
    return read(connection, Incident, closed_at.is_(None) | (closed_at >= latest - HELD))


class Ledger:
    """The leader's copy of what is recent. A change that could not be saved goes with the next."""

    def __init__(self, store: Store) -> None:
        self.store = store
        with store.read() as connection:
            self.incidents = {each.id: each for each in _recent_incidents(connection)}
            self.threads = {each.id: each for each in read(connection, Thread)}
            waiting = read(connection, Message, schema.outbox.c.sent_at.is_(None))
            marks = notes.read(connection, _MARKS)
        self.queue = {message.id: message for message in waiting}
        self.marks: Marks = stored.adapter(Marks).validate_python(marks or {})
        self.open = {id: each for id, each in self.incidents.items() if not each.closed_at}
        self.pending = {id: each for id, each in self.incidents.items() if each.due}
        """The incidents that are to be looked at for news."""
        self.next_due = min((each.due for each in self.pending.values() if each.due), default=None)
        self.opened: dict[Destination, list[datetime]] = {}
        """When each channel lately got a first message. Not stored."""
        self.unsaved: dict[tuple[type, int], Entry | None] = {}

    def keep(self, entry: Entry) -> None:
        """Has it written by the next `save`."""
        self.unsaved[type(entry), entry.id] = entry

    def drop(self, kind: type, id: int) -> None:
        self.unsaved[kind, id] = None
        held: dict[type, dict[int, Any]] = {Thread: self.threads, Message: self.queue}
        held[kind].pop(id, None)

    def new_incident(self, subject: str, now: datetime, of_source: bool) -> Incident:
        self.marks.incident += 1
        incident = Incident(self.marks.incident, subject, now, of_source)
        self.incidents[incident.id] = incident
        return incident

    def new_thread(self, to: Destination, now: datetime) -> Thread:
        self.marks.thread += 1
        self.threads[self.marks.thread] = thread = Thread(self.marks.thread, *to, now, now)
        self.keep(thread)
        return thread

    def enqueue(self, to: Destination, kind: Kind, now: datetime, **content: Any) -> Message:
        self.marks.message += 1
        message = Message(self.marks.message, *to, kind, now, **content)
        self.queue[message.id] = message
        self.keep(message)
        return message

    def review(self, incident: Incident, at: datetime) -> None:
        """Has the incident looked at for news, by `at`."""
        incident.due = min(incident.due or at, at)
        self.pending[incident.id] = incident
        self.next_due = min(self.next_due or at, incident.due)

    def threads_of(self, incident: Incident) -> list[Thread]:
        return [self.threads[id] for id in incident.threads if id in self.threads]

    def save(self) -> None:
        if not self.unsaved:
            return
        with self.store.write() as connection:
            for kind, table in stored.TABLES.items():
                entries = {id: entry for (k, id), entry in self.unsaved.items() if k is kind}
                upsert(connection, table, [stored.row(each) for each in entries.values() if each])
                if gone := [{"gone": id} for id, entry in entries.items() if entry is None]:
                    connection.execute(delete(table).where(table.c.id == bindparam("gone")), gone)
            archive.save(connection, [e for e in self.unsaved.values() if isinstance(e, Incident)])
            notes.write(connection, _MARKS, stored.document(self.marks))
        self.unsaved.clear()

    def prune(self, now: datetime) -> None:
        before, outbox = now - HELD, schema.outbox
        for incident in list(self.incidents.values()):
            if incident.closed_at and incident.closed_at < before and not incident.due:
                del self.incidents[incident.id]
        waiting = {message.thread for message in self.queue.values()}
        for thread in list(self.threads.values()):
            spent = thread.spoke_at < before and self.incidents.keys().isdisjoint(thread.announced)
            if spent and thread.id not in waiting:
                self.drop(Thread, thread.id)
        self.save()
        sent = outbox.c.sent_at.is_not(None)
        orphaned = sent & outbox.c.thread.not_in(select(schema.threads.c.id))
        old_reply = (outbox.c.kind == "reply") & (outbox.c.sent_at < before)
        with self.store.write() as connection:
            connection.execute(delete(outbox).where(orphaned | old_reply))
            archive.prune(connection, now)
