"""Keeps the receivers that do their own routing up to date on every incident."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from tablewatch.checks.wording import iso
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import Destination
from tablewatch.monitor.alerts.receivers.alertmanager import firing
from tablewatch.monitor.alerts.writer import Writer

_BATCH = 1_000


class Mirror:
    """The part that sends incidents to Alertmanager, where new labels make another alert."""

    def __init__(self, ledger: Ledger, writer: Writer, to: list[Destination]) -> None:
        self._ledger, self._writer, self._destinations = ledger, writer, to

    def update(self, incidents: Iterable[Incident], now: datetime) -> None:
        if not self._destinations:
            return
        alerts = []
        for incident in incidents:
            if incident.settling:
                continue
            old, new = incident.firing, self._firing(incident)
            if old and (incident.closed_at or old["labels"] != new["labels"]):
                alerts.append(old | {"annotations": new["annotations"], "endsAt": iso(now)})
            elif old:
                new["startsAt"] = old["startsAt"]
            incident.firing = None if incident.closed_at else new
            if incident.firing != old:
                self._ledger.keep(incident)
                if incident.firing:
                    alerts.append(new)
        self._enqueue(self._destinations, alerts, now)

    def resend(self, now: datetime) -> None:
        """Alertmanager forgets its alerts when it restarts."""
        behind = {message.destination for message in self._ledger.queue.values()}
        alerts = [incident.firing for incident in self._ledger.open.values() if incident.firing]
        self._enqueue([each for each in self._destinations if each not in behind], alerts, now)

    def _firing(self, incident: Incident) -> dict[str, Any]:
        name = "TablewatchSourceUnreachable" if incident.of_source else "TablewatchIncident"
        alert = self._writer.incident(incident)
        return firing(alert, name, incident.since, ",".join(incident.findings))

    def _enqueue(self, to: list[Destination], alerts: list[dict[str, Any]], now: datetime) -> None:
        for destination in to:
            for start in range(0, len(alerts), _BATCH):
                self._ledger.enqueue(
                    destination, "alerts", now, alerts=alerts[start : start + _BATCH]
                )
