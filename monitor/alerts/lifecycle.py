"""Opens incidents and closes them. One that flaps is reopened, and then closes more slowly."""

from collections.abc import Iterable
from datetime import datetime

from tablewatch.checks.results import Status
from tablewatch.monitor.alerts.incident import Faults, Incident, severity_of
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.timeline import Action

_HOLD_FACTOR = 3
"""A flapping incident closes once it has been clear this many times as long as it was before."""


class Lifecycle:
    """The latest incident of each table and source, and the steps from its opening to its close."""

    def __init__(self, ledger: Ledger) -> None:
        self.settings = AlertSettings()
        self._ledger = ledger
        self._settling = {each for each in ledger.open.values() if each.clear_since}
        self.reindex()

    def reindex(self) -> None:
        """Called when the ledger has dropped incidents, or their subjects have been renamed."""
        incidents = (*self._ledger.incidents.values(), *self._ledger.open.values())
        self._latest = {(each.of_source, each.subject): each for each in incidents}

    def latest(self, subject: str, of_source: bool = False) -> Incident | None:
        return self._latest.get((of_source, subject))

    def recent(self, now: datetime) -> Iterable[Incident]:
        """Those that are open, or could still be reopened."""
        return (each for each in self._latest.values() if self._may_go_on(each, now))

    def resume(
        self, subject: str, faults: Faults, now: datetime, of_source: bool = False
    ) -> Incident | None:
        """The subject's incident, if it is open, or lately rid of the same fault."""
        incident = self.latest(subject, of_source)
        if incident and incident.closed_at:
            is_same = _kinds(faults) & _kinds(incident.findings)
            return incident if is_same and self._may_go_on(incident, now) else None
        return incident

    def open(self, subject: str, now: datetime, of_source: bool = False) -> Incident:
        incident = self._ledger.new_incident(subject, now, of_source)
        self._latest[of_source, subject] = incident
        return incident

    def hand_over(self, incident: Incident, cause: str) -> None:
        """Makes a table upstream the subject."""
        del self._latest[False, incident.subject]
        incident.subject, incident.caveats = cause, []
        self._latest[False, cause] = incident

    def set_faults(self, incident: Incident, faults: dict[str, Faults], now: datetime) -> None:
        """With none it closes, or starts to settle. With some it is open, even if it had closed."""
        incident.faults = faults
        if faults:
            if incident.closed_at:
                incident.record(Action("reopened", now))
            if incident.clear_since:
                incident.caveats = []
                hold = max(incident.hold, (now - incident.clear_since) * _HOLD_FACTOR)
                incident.hold = min(hold, self.settings.flap_window)
            incident.severity = severity_of(faults)
            incident.clear_since = incident.closed_at = None
            self._settling.discard(incident)
            self._ledger.open[incident.id] = incident
        else:
            incident.clear_since = now
            self._settling.add(incident)
            if not (incident.hold and incident.may_return):
                self._close(incident, now)
        self._changed(incident, now)

    def close_settled(self, now: datetime) -> None:
        for incident in list(self._settling):
            if incident.clear_since and now >= incident.clear_since + incident.hold:
                self._close(incident, now)

    def _may_go_on(self, incident: Incident, now: datetime) -> bool:
        is_recent = now - (incident.closed_at or now) < self.settings.flap_window
        return is_recent and incident.may_return

    def _close(self, incident: Incident, now: datetime) -> None:
        incident.closed_at = now
        self._settling.remove(incident)
        del self._ledger.open[incident.id]
        self._changed(incident, now)

    def _changed(self, incident: Incident, now: datetime) -> None:
        self._ledger.review(incident, now + self.settings.group_wait)
        self._ledger.keep(incident)


def _kinds(faults: Faults) -> set[tuple[str, bool]]:
    return {(check, fault.status is Status.ERROR) for check, fault in faults.items()}
