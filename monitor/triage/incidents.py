"""Incidents as people see them, and the way by which an action reaches their timelines.

Only the leader writes an incident. An action waits for it in the inbox, and readers add what waits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, select

from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.messages import Thread
from tablewatch.monitor.alerts.stored import read, view
from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.alerts.worsening import Troubles, troubles
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.inbox import ACTION
from tablewatch.monitor.store.schema import inbox, incidents, threads
from tablewatch.monitor.triage.responder import Responder

_LARGEST_ID = 2**63 - 1
_LATELY_CLOSED = timedelta(days=7)
_DOUBLE_CLICK = timedelta(seconds=30)


class NoSuchIncident(UserError):
    """An id that no stored incident has."""


class Stale(UserError):
    """An action that comes too late, since the incident has moved on."""


class ActionRequest(BaseModel):
    """An action, and the incidents on whose timelines the leader is to put it."""

    action: Action
    known: Troubles
    """By incident: what was wrong with it at the time."""


def find(store: Store, id: int) -> Incident:
    with store.read() as connection:
        found = _read(connection, incidents.c.id == id) if 0 < id <= _LARGEST_ID else []
    if not found:
        raise NoSuchIncident(f'there is no incident {id}: "tablewatch incidents" lists them')
    return found[0]


def find_open(store: Store, id: int) -> Incident:
    incident = find(store, id)
    if incident.merged_into and incident.closed_at:
        raise Stale(f"incident {id} has joined its cause: act on incident {incident.merged_into}")
    if incident.closed_at:
        raise Stale(f"incident {id} has closed, so there is nothing to do")
    return incident


def listed(store: Store, now: datetime, closed_too: bool = False) -> list[Incident]:
    """The open incidents, oldest first, and on request those that closed in the last week."""
    wanted: Any = incidents.c.closed_at.is_(None)
    if closed_too:
        wanted |= incidents.c.closed_at > now - _LATELY_CLOSED
    with store.read() as connection:
        return _read(connection, wanted)


def cause_glob(incident: Incident) -> str:
    """What names the table that is the cause, or all the tables of a source that is."""
    return f"{incident.subject}:*" if incident.of_source else incident.subject


def ids_in_thread(store: Store, thread: int) -> list[int]:
    with store.read() as connection:
        found = read(connection, Thread, threads.c.id == thread)
    return [id for each in found for id in each.announced]


def record(by: Responder, action: Action, ids: Sequence[int]) -> None:
    """Has an action put on these timelines, except where it would be a repeat."""
    chosen = incidents.c.id.in_(ids)
    with by.store.write() as connection:
        # Of two people who acknowledge at once, the second must see the first.
        locking = select(incidents.c.id).where(chosen).order_by(incidents.c.id).with_for_update()
        connection.execute(locking)
        found = [each for each in _read(connection, chosen) if not _repeats(action, each)]
        if new := {each.id: troubles(each) for each in found if each.record(action)}:
            request = ActionRequest(action=action, known=new).model_dump(mode="json")
            connection.execute(inbox.insert().values(kind=ACTION, document=request))


def record_where(by: Responder, action: Action, concerns: Callable[[Incident], bool]) -> None:
    """For an action on tables, which belongs to each open incident that it bears on."""
    if ids := [each.id for each in listed(by.store, by.now) if concerns(each)]:
        record(by, action, ids)


def _read(connection: Connection, condition: Any) -> list[Incident]:
    # The inbox comes first: the leader saves an incident before it removes the request.
    waiting = select(inbox.c.document).filter_by(kind=ACTION).order_by(inbox.c.id)
    requests = [ActionRequest.model_validate(each) for each in connection.scalars(waiting)]
    found = {each.id: each for each in view(connection, condition)}
    for request in requests:
        for id in found.keys() & request.known.keys():
            found[id].record(request.action)
    return list(found.values())


def _repeats(action: Action, incident: Incident) -> bool:
    """Whether it is the timeline's last entry over again, as after a double click."""
    if not incident.timeline:
        return False
    last = incident.timeline[-1]
    return replace(last, at=action.at) == action and action.at - last.at < _DOUBLE_CLICK
