"""Opens, updates and closes incidents as runs come in."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from tablewatch.checks.results import Status
from tablewatch.checks.wording import cut
from tablewatch.monitor.alerts import faults as judging
from tablewatch.monitor.alerts.faults import LONGEST_MESSAGE, SOURCE, Tries
from tablewatch.monitor.alerts.incident import Fault, Faults, Incident, severity_of
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.timeline import Action
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store import accepted

_MOST_CAVEATS = 8
_HOLD_FACTOR = 3
"""A flapping incident closes once it has been clear this many times as long as it was before."""


class Tracker:
    """The part that knows each table's faults, and which incident holds them."""

    def __init__(self, ledger: Ledger, settings: AlertSettings, lineage: Lineage) -> None:
        self.settings, self.lineage = settings, lineage
        self._ledger = ledger
        self._latest = {(i.of_source, i.subject): i for i in ledger.incidents.values()}
        self._latest |= {(i.of_source, i.subject): i for i in ledger.open.values()}
        self._home = {t: i for i in ledger.open.values() if not i.of_source for t in i.faults}
        self._faults = {table: home.faults[table] for table, home in self._home.items()}
        self._holding = {i for i in ledger.open.values() if i.clear_since}
        self._tries: dict[str, Tries] = {}
        self._down_until: dict[str, datetime] = {}
        """By source: a run that started by then does not show that it is back."""
        # What the next regrouping must act on.
        self._changed: set[str] = set()
        self._overdue: set[str] = set()

    def observe(self, runs: Sequence[Run], now: datetime) -> None:
        for run in runs:
            if run.unreachable:
                self._note_down(run.table.source, run.at)
        for run in runs:
            name = run.table.unique_name
            if not run.unreachable:
                self._end_outage(run, now)
            known = name in self._faults or name in self._tries
            # A table may have been removed while its run was under way.
            if (known or not run.status.well) and self.lineage.table(name):
                self._take(run, now)
        if self._changed:
            self._regroup(now)

    def forget_removed(self, now: datetime) -> None:
        """Ends the faults of tables and checks that are no longer watched."""
        for name, faults in list(self._faults.items()):
            table = self.lineage.table(name)
            gone = faults.keys() - {check.name for check in (table.checks if table else ())}
            if gone:
                self._note(name, map(judging.removed, sorted(gone) if table else [name]))
                self._set(name, {check: f for check, f in faults.items() if check not in gone})
        for outage in [each for each in self._ledger.open.values() if each.of_source]:
            for name in list(outage.faults):
                if not (table := self.lineage.table(name)) or table.source != outage.subject:
                    outage.caveats = [judging.removed(name)]
                    self._fill(outage, {}, now)
        self._tries = {
            name: tries for name, tries in self._tries.items() if self.lineage.table(name)
        }
        self._regroup(now)

    def close_settled(self, now: datetime) -> None:
        for incident in list(self._holding):
            if incident.clear_since and now >= incident.clear_since + incident.hold:
                self._close(incident, now)

    def prune(self) -> None:
        self._latest = {k: i for k, i in self._latest.items() if i.id in self._ledger.incidents}

    def _take(self, run: Run, now: datetime) -> None:
        name = run.table.unique_name
        if tries := judging.count_tries(run, self._tries.pop(name, {})):
            self._tries[name] = tries
        errors = judging.lasting(tries, self.settings.error_tries, run.at)
        if SOURCE in errors:
            self._report_outage(run, errors[SOURCE], now)
        before = self._faults.get(name, {})
        after = judging.faults_of(run, before, errors)
        if after == before:
            before.update(after)  # in place, so that the incident has the newest figures
        else:
            if before:
                acceptances = accepted.of(self._ledger.store, run.table)
                self._note(name, judging.caveats(run, before, after, acceptances))
            self._set(name, after)
        until = self._home[name].reloading.get(name) if name in self._home else None
        if until and run.at >= until and not run.unreachable:
            self._overdue.add(name)
            self._changed.add(name)

    def _report_outage(self, run: Run, since: datetime, now: datetime) -> None:
        source = run.table.source
        if (outage := self._latest.get((True, source))) and outage.active:
            return
        message = next(r.message for r in run.results if r.status is Status.ERROR)
        faults = {SOURCE: Fault(SOURCE, Status.ERROR, since, cut(message, LONGEST_MESSAGE))}
        outage = self._resume(source, faults, now, True) or self._open(source, now, True)
        outage.findings = faults
        self._fill(outage, {run.table.unique_name: faults}, now)
        # A source that answers for only some tables must not end this before it is told.
        self._note_down(source, now + self.settings.group_wait)

    def _note_down(self, source: str, until: datetime) -> None:
        self._down_until[source] = max(until, self._down_until.get(source, until))

    def _end_outage(self, run: Run, now: datetime) -> None:
        source = run.table.source
        outage, until = self._latest.get((True, source)), self._down_until.get(source)
        if not (outage and outage.active):
            return
        # A source may serve metadata and refuse queries, so an idle table's pass proves nothing.
        telling = run.cost.queries or SOURCE in self._tries.get(run.table.unique_name, {})
        if run.table.unique_name in outage.faults or (
            telling and (until is None or run.at > until)
        ):
            self._fill(outage, {}, now)
            for name in [name for name, tries in self._tries.items() if SOURCE in tries]:
                if (table := self.lineage.table(name)) and table.source == source:
                    del self._tries[name]

    def _set(self, table: str, faults: Faults) -> None:
        self._changed.add(table)
        if faults:
            self._faults[table] = faults
        else:
            del self._faults[table]

    def _note(self, table: str, caveats: Iterable[str]) -> None:
        if home := self._home.get(table):
            if home.subject != table:
                caveats = (f"Downstream, in {table}: {each}" for each in caveats)
            home.caveats = list(dict.fromkeys([*home.caveats, *caveats]))[-_MOST_CAVEATS:]

    def _regroup(self, now: datetime) -> None:
        """Puts each failing table in the incident of its cause."""
        homes: dict[str, Incident] = {}
        reloading: dict[str, datetime] = {}
        for cause, tables in self.lineage.causes(self._faults).items():
            if held_up_by := self._late_load_behind(tables, now):
                self._home[cause] = held_up_by
            if until := self._reloading_until(cause, now):
                home, reloading[cause] = self._home[cause], until
            else:
                home = self._incident_of(cause, tables, now)
            homes |= dict.fromkeys(tables, home)
        members: dict[Incident, dict[str, Faults]] = {home: {} for home in self._home.values()}
        for table, home in homes.items():
            members.setdefault(home, {})[table] = self._faults[table]
        for incident, faults in members.items():
            waiting = {table: reloading[table] for table in faults if table in reloading}
            same = faults.keys() == incident.faults.keys() and waiting == incident.reloading
            if same and self._changed.isdisjoint(faults):
                continue
            incident.reloading = waiting
            incident.findings = faults.get(incident.subject, incident.findings)
            incident.left_failing = [] if faults else [t for t in incident.affected if t in homes]
            if not faults and (cause_found := homes.get(incident.subject)):
                incident.merged_into = cause_found.id
                incident.caveats = [f"Its cause is upstream, in {cause_found.subject}."]
            self._fill(incident, faults, now)
        self._home = homes
        self._changed.clear()
        self._overdue.clear()

    def _late_load_behind(self, tables: list[str], now: datetime) -> Incident | None:
        """The incident of a load that came late, if these tables have since fallen late too."""
        if any(table in self._home for table in tables):
            return None
        late = [table for table in tables if _is_late(self._faults[table])]
        for incident in self._latest.values() if late else ():
            is_recent = now - (incident.closed_at or now) < self.settings.flap_window
            has_come = is_recent and incident.subject not in self._faults and incident.may_return
            if has_come and any(
                self.lineage.is_held_up(table, self._faults[table], incident) for table in late
            ):
                return incident
        return None

    def _reloading_until(self, name: str, now: datetime) -> datetime | None:
        """Until when a table whose upstream no longer fails may stay in that one's incident."""
        home = self._home.get(name)
        if home is None or home.subject in self._faults or name in self._overdue:
            return None
        table = self.lineage.table(name)
        producer = table.partition.produced_by if table and table.partition else None
        allowed = max(self.settings.reload_time, producer.grace if producer else timedelta(0))
        if _is_late(self._faults[name]):
            allowed = max(allowed, self.settings.flap_window)
        return home.reloading.get(name, now + allowed)

    def _incident_of(self, cause: str, tables: list[str], now: datetime) -> Incident:
        if incident := self._resume(cause, self._faults[cause], now, False):
            return incident
        # Where a dependant was found first, people already follow its thread: take that over.
        earlier = [h for t in tables if (h := self._home.get(t)) and h.subject == t]
        if not earlier:
            return self._open(cause, now, False)
        incident = min(earlier, key=lambda each: (not each.threads, each.id))
        del self._latest[False, incident.subject]
        incident.subject, incident.caveats = cause, []
        self._latest[False, cause] = incident
        return incident

    def _resume(
        self, subject: str, faults: Faults, now: datetime, of_source: bool
    ) -> Incident | None:
        """The subject's incident, if it is open, or lately rid of the same fault."""
        incident = self._latest.get((of_source, subject))
        if incident and incident.closed_at:
            lately = incident.may_return and now - incident.closed_at < self.settings.flap_window
            return incident if lately and _kinds(faults) & _kinds(incident.findings) else None
        return incident

    def _open(self, subject: str, now: datetime, of_source: bool) -> Incident:
        incident = self._ledger.new_incident(subject, now, of_source)
        self._latest[of_source, subject] = incident
        return incident

    def _fill(self, incident: Incident, faults: dict[str, Faults], now: datetime) -> None:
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
            self._holding.discard(incident)
            self._ledger.open[incident.id] = incident
        else:
            incident.clear_since = now
            self._holding.add(incident)
            if not (incident.hold and incident.may_return):
                self._close(incident, now)
        self._touch(incident, now)

    def _close(self, incident: Incident, now: datetime) -> None:
        incident.closed_at = now
        self._holding.remove(incident)
        del self._ledger.open[incident.id]
        self._touch(incident, now)

    def _touch(self, incident: Incident, now: datetime) -> None:
        self._ledger.review(incident, now + self.settings.group_wait)
        self._ledger.keep(incident)


def _is_late(faults: Faults) -> bool:
    return any(fault.expected for fault in faults.values())


def _kinds(faults: Faults) -> set[tuple[str, bool]]:
    return {(check, fault.status is Status.ERROR) for check, fault in faults.items()}
