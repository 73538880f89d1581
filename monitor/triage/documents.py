"""Incidents and silences as JSON, for the command line and the API alike."""

from typing import Any

from tablewatch.checks.wording import iso
from tablewatch.monitor.alerts import wording
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.store.silences import Silence


def incident_document(incident: Incident, silenced: bool) -> dict[str, Any]:
    taken = incident.acknowledgement
    return {
        "id": incident.id,
        "table": None if incident.of_source else incident.subject,
        "unreachable_source": incident.subject if incident.of_source else None,
        "state": "closed" if incident.closed_at else "open",
        "severity": incident.severity.value,
        "title": wording.headline(incident),
        "checks": [check for check in incident.findings if check],
        "partitions": incident.partitions,
        "downstream": incident.affected,
        "opened_at": iso(incident.opened_at),
        "closed_at": incident.closed_at and iso(incident.closed_at),
        "acknowledged_by": taken and taken.author,
        "acknowledged_at": taken and iso(taken.at),
        "silenced": silenced,
        "timeline": [
            {
                "at": iso(each.at),
                "kind": each.kind,
                "author": each.author or None,
                "text": each.text,
            }
            for each in incident.timeline
        ],
    }


def silence_document(silence: Silence) -> dict[str, Any]:
    return {
        "id": silence.id,
        "table": silence.glob,
        "check": silence.check,
        "reason": silence.reason,
        "author": silence.author,
        "ends_at": iso(silence.ends_at),
    }
