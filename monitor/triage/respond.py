"""Acknowledging an incident, adding a note to it, and having it checked again."""

from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.store import inbox
from tablewatch.monitor.triage import incidents
from tablewatch.monitor.triage.responder import Responder, checked_text

_MOST_NOTES = 200


def acknowledge(by: Responder, id: int) -> Action:
    """Returns the acknowledgement that stands. Whoever was first keeps the incident."""
    action = by.action("acknowledged")
    incidents.record(by, action, [incidents.find_open(by.store, id).id])
    return incidents.find(by.store, id).acknowledgement or action


def acknowledge_group(by: Responder, thread: int) -> None:
    """Acknowledges the open incidents of a message that tells of many."""
    still_open = {each.id for each in incidents.listed(by.store, by.now)}
    ids = [id for id in incidents.ids_in_thread(by.store, thread) if id in still_open]
    if not ids:
        raise incidents.Stale("these incidents have closed, so there is nothing to do")
    incidents.record(by, by.action("acknowledged"), ids)


def note(by: Responder, id: int, text: str) -> None:
    """A closed incident takes notes too, since the cause is often learned afterwards."""
    timeline = incidents.find(by.store, id).timeline
    if sum(each.kind == "noted" for each in timeline) >= _MOST_NOTES:
        raise UserError(f"incident {id} already has {_MOST_NOTES} notes, which is the limit")
    incidents.record(by, by.action("noted", checked_text(text, "note")), [id])


def check_again(by: Responder, id: int) -> None:
    """Has the leader run the incident's tables now."""
    incident = incidents.find_open(by.store, id)
    inbox.request_check(by.store, list(incident.faults) or [incidents.cause_glob(incident)])
    incidents.record(by, by.action("rechecked"), [id])
