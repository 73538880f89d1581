"""What a thread has not yet been told about an incident."""

from typing import NamedTuple

from checks.results import Status, worst
from checks.wording import listing
from monitor.alerts import wording
from monitor.alerts.model import Incident, Told
from monitor.engines.layout import digest

_WAITING = "waiting"


class News(NamedTuple):
    sentence: str
    loud: bool = False


def told_of(incident: Incident, before: Told | None = None) -> Told:
    """What a thread knows once it is up to date."""
    same = before if before and before.subject == incident.subject else None
    shown = [(f.check, f.status, f.partitions, f.error) for f in incident.findings.values()]
    return Told(
        incident.subject,
        worst([incident.severity, same.severity]) if same else incident.severity,
        incident.tone,
        wording.summary(incident),
        digest(incident.subject, incident.tone, sorted(incident.faults), shown),
        _points(incident) | (same.points if same else set()),
    )


def news(incident: Incident, told: Told) -> list[News]:
    """About an open incident. A change that is not news only edits the first message."""
    if told.subject != incident.subject:
        return [News(f"Cause found: {incident.subject} is upstream of {told.subject}.", True)]
    found = []
    if told.closed:
        found.append(News("It is back. This time it stays open until it has settled.", True))
    elif told.silenced:
        found.append(News("The silence has ended, and this is still open.", True))
    if incident.severity.rank < told.severity.rank:
        rise = f"Severity rose from {told.severity} to {incident.severity}."
        found.append(News(rise, incident.severity is Status.FAIL))
    new = sorted(_points(incident) - told.points)
    for kind, start in (
        ("partition", "Newly at fault"),
        ("failing", "Also failing"),
        ("error", "Could not check"),
    ):
        if items := [p.removeprefix(f"{kind} ") for p in new if p.startswith(f"{kind} ")]:
            found.append(News(f"{start}: {listing(items)}."))
    if _WAITING in new:
        found.append(News("A table that does not reload in time gets its own incident."))
    return found


def _points(incident: Incident) -> set[str]:
    points = {f"partition {label}" for label in wording.partitions(incident)}
    for fault in incident.findings.values():
        if fault.status is not Status.ERROR:
            points.add(f"failing {fault.check}")
        if fault.error or fault.status is Status.ERROR:
            points.add(f"error {fault.check}")
    if incident.reloading and incident.subject not in incident.faults:
        points.add(_WAITING)
    return points
