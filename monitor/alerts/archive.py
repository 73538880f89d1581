"""What reports read of incidents, kept apart so that they need not open a year of documents."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, delete, select

from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.model.reliability import KEPT
from tablewatch.monitor.store.database import upsert
from tablewatch.monitor.store.schema import incident_checks, incident_times, incidents


def save(connection: Connection, changed: Collection[Incident]) -> None:
    """An incident that was merged into another does not count, but its checks' noise does."""
    upsert(connection, incident_times, [_times(each) for each in changed if not each.merged_into])
    if merged := [each.id for each in changed if each.merged_into]:
        connection.execute(delete(incident_times).where(incident_times.c.incident.in_(merged)))
    upsert(connection, incident_checks, [row for each in changed for row in _checks(each)])


def prune(connection: Connection, now: datetime) -> None:
    expired = incidents.c.closed_at < now - KEPT
    for table in (incident_times, incident_checks):
        ids = select(incidents.c.id).where(expired)
        connection.execute(delete(table).where(table.c.incident.in_(ids)))
    connection.execute(delete(incidents).where(expired))


def _checks(incident: Incident) -> list[dict[str, Any]]:
    row = {"subject": incident.subject, "incident": incident.id, "opened_at": incident.opened_at}
    return [] if incident.of_source else [row | {"check_name": name} for name in incident.findings]


def _times(incident: Incident) -> dict[str, Any]:
    def seconds_until(moment: datetime | None) -> int | None:
        return max(round((moment - incident.opened_at).total_seconds()), 0) if moment else None

    acknowledged = (each.at for each in incident.timeline if each.kind == "acknowledged")
    return {
        "incident": incident.id,
        "subject": incident.name,
        "opened_at": incident.opened_at,
        "seconds_to_acknowledge": seconds_until(next(acknowledged, None)),
        "seconds_to_recover": seconds_until(incident.clear_since if incident.recovered else None),
    }
