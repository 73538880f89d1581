"""A source that is out of reach is one incident, however many tables it holds."""

from datetime import datetime

from tablewatch.checks.results import Status
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts.faults import LONGEST_MESSAGE
from tablewatch.monitor.alerts.incident import Fault
from tablewatch.monitor.alerts.lifecycle import Lifecycle
from tablewatch.monitor.alerts.streaks import SOURCE
from tablewatch.monitor.model.runs import Run


class Outages:
    """The part that opens a source's incident, and decides which run shows that it is over."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._down_until: dict[str, datetime] = {}
        """By source: a run that started by then does not show that it is back."""

    def note_down(self, source: str, until: datetime) -> None:
        self._down_until[source] = max(until, self._down_until.get(source, until))

    def report(self, run: Run, since: datetime, now: datetime) -> None:
        lifecycle, source = self._lifecycle, run.table.source
        if (outage := lifecycle.latest(source, of_source=True)) and outage.active:
            return
        error = next(result for result in run.results if result.status is Status.ERROR)
        message = cut(error.message, LONGEST_MESSAGE)
        faults = {SOURCE: Fault(SOURCE, Status.ERROR, since, message, source=source)}
        outage = lifecycle.resume(source, faults, now, of_source=True)
        outage = outage or lifecycle.open(source, now, of_source=True)
        outage.findings = faults
        lifecycle.set_faults(outage, {run.table.unique_name: faults}, now)
        # A source that answers for only some tables must not end this before it is told.
        self.note_down(source, now + lifecycle.settings.group_wait)

    def end_with(self, run: Run, was_unreachable: bool, now: datetime) -> bool:
        """Whether a run that reached its source has ended an outage of it."""
        source = run.table.source
        outage = self._lifecycle.latest(source, of_source=True)
        if not (outage and outage.active):
            return False
        # A source may serve metadata and refuse queries, so an idle table's pass proves nothing.
        is_proof = bool(run.cost.queries) or was_unreachable
        is_later = source not in self._down_until or run.at > self._down_until[source]
        is_over = run.table.unique_name in outage.faults or (is_proof and is_later)
        if is_over:
            self._lifecycle.set_faults(outage, {}, now)
        return is_over
