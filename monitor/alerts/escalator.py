"""Brings in more receivers when nobody acknowledges an incident."""

from datetime import datetime

from tablewatch.monitor.alerts.audience import Audience
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.messages import Destination


class Escalator:
    """The timer of each incident that waits for someone to acknowledge it."""

    def __init__(self, ledger: Ledger, audience: Audience) -> None:
        self._ledger, self._audience = ledger, audience
        self._alarms: dict[Incident, datetime] = {}
        """When each is next to escalate. New settings review every incident, and so refill it."""

    def wake(self, now: datetime) -> None:
        """Asks for a review of the incidents whose time is up."""
        for incident in [each for each, at in self._alarms.items() if at <= now]:
            self._ledger.review(incident, now)

    def escalate(self, incident: Incident, now: datetime) -> list[Destination]:
        """Starts or stops the incident's timer, and returns those who are newly to hear of it."""
        self._alarms.pop(incident, None)
        if incident.settling:
            return []
        answered = incident.closed_at or incident.acknowledgement or self._audience.muted(incident)
        since = None if answered else incident.waiting_since or now
        if since != incident.waiting_since:
            incident.waiting_since = since
            self._ledger.keep(incident)
        if since is None:
            return []
        times = {to: since + delay for to, delay in self._audience.escalations(incident).items()}
        if later := [at for at in times.values() if at > now]:
            self._alarms[incident] = min(later)
        added = sorted(to for to, at in times.items() if at <= now)
        incident.escalated_to += added
        return added
