"""Follows each table's faults as runs come in, and puts them in the incident of their cause."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from tablewatch.monitor.alerts.caveats import caveats, unwatched
from tablewatch.monitor.alerts.faults import faults_of
from tablewatch.monitor.alerts.incident import Faults, Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lifecycle import Lifecycle
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.outages import Outages
from tablewatch.monitor.alerts.renaming import follow_renames
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.alerts.streaks import SOURCE, ErrorStreaks
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store import accepted

_MOST_CAVEATS = 8


class Tracker:
    """The part that knows each table's faults, and which incident holds them."""

    def __init__(self, ledger: Ledger) -> None:
        self.settings, self.lineage = AlertSettings(), Lineage({})
        self.lifecycle = Lifecycle(ledger)
        self._ledger, self._outages, self._errors = ledger, Outages(self.lifecycle), ErrorStreaks()
        self._index_faults()
        self._changed: set[str] = set()
        """The tables whose faults have changed since the last regrouping."""
        self._overdue: set[str] = set()
        """Those of them that still fail after their time to reload."""

    def configure(self, settings: AlertSettings, lineage: Lineage, now: datetime) -> None:
        self.settings = self.lifecycle.settings = settings
        self.lineage = lineage
        if follow_renames(self._ledger, lineage):
            self.lifecycle.reindex()
            self._index_faults()
        self._forget_unwatched(now)
        self._regroup(now)

    def observe(self, runs: Sequence[Run], now: datetime) -> None:
        for run in runs:
            if run.unreachable:
                self._outages.note_down(run.table.source, run.at)
        for run in runs:
            name = run.table.unique_name
            if not run.unreachable:
                self._end_outage(run, now)
            known = name in self._faults or name in self._errors
            # A table may have been removed while its run was under way.
            if (known or not run.status.well) and self.lineage.table(name):
                self._take(run, now)
        if self._changed:
            self._regroup(now)

    def _index_faults(self) -> None:
        incidents = (each for each in self._ledger.open.values() if not each.of_source)
        self._home = {table: incident for incident in incidents for table in incident.faults}
        """The incident that holds each failing table."""
        self._faults = {table: home.faults[table] for table, home in self._home.items()}

    def _forget_unwatched(self, now: datetime) -> None:
        """Ends the faults of tables and checks that are no longer watched."""
        for name, faults in list(self._faults.items()):
            table = self.lineage.table(name)
            gone = faults.keys() - {check.name for check in (table.checks if table else ())}
            if gone:
                self._add_caveats(name, map(unwatched, sorted(gone) if table else [name]))
                self._set(name, {check: f for check, f in faults.items() if check not in gone})
        for outage in [each for each in self._ledger.open.values() if each.of_source]:
            for name in list(outage.faults):
                if self._source_of(name) != outage.subject:
                    outage.caveats = [unwatched(name)]
                    self.lifecycle.set_faults(outage, {}, now)
        self._errors.forget(lambda name: self.lineage.table(name) is None)

    def _end_outage(self, run: Run, now: datetime) -> None:
        errors, source = self._errors, run.table.source
        if self._outages.end_with(run, errors.was_unreachable(run.table.unique_name), now):
            errors.forget(lambda t: errors.was_unreachable(t) and self._source_of(t) == source)

    def _source_of(self, name: str) -> str | None:
        table = self.lineage.table(name)
        return table.source if table else None

    def _take(self, run: Run, now: datetime) -> None:
        name = run.table.unique_name
        errors = self._errors.count(run, self.settings.error_tries)
        if SOURCE in errors:
            self._outages.report(run, errors[SOURCE], now)
        before = self._faults.get(name, {})
        after = faults_of(run, before, errors)
        if after == before:
            before.update(after)  # in place, so that the incident has the newest figures
        else:
            if before:
                acceptances = accepted.of(self._ledger.store, run.table)
                self._add_caveats(name, caveats(run, before, after, acceptances))
            self._set(name, after)
        until = self._home[name].reloading.get(name) if name in self._home else None
        if until and run.at >= until and not run.unreachable:
            self._overdue.add(name)
            self._changed.add(name)

    def _set(self, table: str, faults: Faults) -> None:
        self._changed.add(table)
        if faults:
            self._faults[table] = faults
        else:
            del self._faults[table]

    def _add_caveats(self, table: str, sentences: Iterable[str]) -> None:
        if home := self._home.get(table):
            if home.subject != table:
                sentences = (f"Downstream, in {table}: {each}" for each in sentences)
            home.caveats = list(dict.fromkeys([*home.caveats, *sentences]))[-_MOST_CAVEATS:]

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
        self._move_to(homes, reloading, now)

    def _move_to(
        self, homes: dict[str, Incident], reloading: dict[str, datetime], now: datetime
    ) -> None:
        """Updates each incident that gains a table, loses one, or has one whose faults changed."""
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
            self.lifecycle.set_faults(incident, faults, now)
        self._home = homes
        self._changed.clear()
        self._overdue.clear()

    def _late_load_behind(self, tables: list[str], now: datetime) -> Incident | None:
        """The incident of a load that came late, if these tables have since fallen late too."""
        if any(table in self._home for table in tables):
            return None
        late = [table for table in tables if _is_late(self._faults[table])]
        for incident in self.lifecycle.recent(now) if late else ():
            has_come = incident.subject not in self._faults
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
        if incident := self.lifecycle.resume(cause, self._faults[cause], now):
            return incident
        # Where a dependant was found first, people already follow its thread: take that over.
        earlier = [home for t in tables if (home := self._home.get(t)) and home.subject == t]
        if not earlier:
            return self.lifecycle.open(cause, now)
        incident = min(earlier, key=lambda each: (not each.threads, each.id))
        self.lifecycle.hand_over(incident, cause)
        return incident


def _is_late(faults: Faults) -> bool:
    return any(fault.expected for fault in faults.values())
