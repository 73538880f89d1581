"""Who is to hear of an incident, going by routes and silences, and how urgently."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from typing import NamedTuple

from tablewatch.checks.results import Status, worst
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.incident import Faults, Incident, severity_of
from tablewatch.monitor.alerts.lineage import Lineage
from tablewatch.monitor.alerts.messages import Destination
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.silences import Silence


class Urgency(NamedTuple):
    """What incidents are sorted by. The most urgent comes first."""

    tier: float
    severity: int
    subject: str


class Audience:
    """The routes and the silences in force, applied to incidents."""

    def __init__(self, settings: AlertSettings, lineage: Lineage) -> None:
        self.settings, self.lineage = settings, lineage
        self._silences: list[tuple[str, Silence]] = []
        """Each with its `word`."""

    def load_silences(self, store: Store, now: datetime) -> None:
        """Another process may have added or removed one since the last call."""
        self._silences = [(each.word, each) for each in silences.active(store, now)]

    def silences_on(self, table: Table) -> list[Silence]:
        """A search for a word rules most out, far faster than matching their globs would."""
        text = f"{table.source} {table.traits.default_schema} {table.name}".casefold()
        return [each for word, each in self._silences if word in text and each.covers(table)]

    def destinations(self, incident: Incident) -> set[Destination]:
        """Each table in an incident brings its own route, so its owners hear of the cause."""
        return set(self.tables_by_destination(incident))

    def tables_by_destination(self, incident: Incident) -> dict[Destination, set[str]]:
        tables = defaultdict(set)
        for name, table, severity in self._routed_tables(incident):
            for destination in self.settings.route(table, severity):
                tables[destination].add(name)
            for destination, _ in self.settings.escalations(table, severity):
                if destination in incident.escalated_to:
                    tables[destination].add(name)
        return tables

    def escalations(self, incident: Incident) -> dict[Destination, timedelta]:
        """Who has yet to hear of it, and after how long without an acknowledgement."""
        delays: dict[Destination, timedelta] = {}
        for _, table, severity in self._routed_tables(incident):
            for destination, delay in self.settings.escalations(table, severity):
                delays[destination] = min(delay, delays.get(destination, delay))
        told = self.destinations(incident) if delays else set()
        return {to: delay for to, delay in delays.items() if to not in told}

    def partly_silenced(self, incident: Incident) -> bool:
        tables = self.lineage.tables_of(incident).values() if self._silences else ()
        return any(map(self.silences_on, tables))

    def muted(self, incident: Incident) -> bool:
        """Silencing a cause silences its effects. Nothing keeps an incident from turning green."""
        if not self._silences or incident.closed_at:
            return False
        tables = self.lineage.tables_of(incident) if incident.of_source else [incident.subject]
        return all(self._silenced(incident, name) for name in tables)

    def audible(self, incident: Incident) -> Incident:
        """The incident without the checks that are silenced one by one. It may be a copy."""
        by_check = any(silence.check for _, silence in self._silences)
        if not (by_check and incident.active) or incident.of_source or self.muted(incident):
            return incident
        heard = {name: self._unsilenced(name, each) for name, each in incident.faults.items()}
        faults = {name: each for name, each in heard.items() if each}
        if not faults:
            return incident
        return replace(
            incident,
            faults=faults,
            findings=self._unsilenced(incident.subject, incident.findings),
            severity=severity_of(faults),
        )

    def urgency(self, incident: Incident) -> Urgency:
        ranks = (table.rank for table in self.lineage.tables_of(incident).values())
        return Urgency(min(ranks, default=inf), incident.severity.rank, incident.subject)

    def _routed_tables(self, incident: Incident) -> Iterator[tuple[str, Table, Status]]:
        """The tables that are not silenced, each with the severity that chooses its route."""
        if not incident.active or self.muted(incident):
            return
        audible = self.audible(incident)
        for name, table in self.lineage.tables_of(incident).items():
            if not self._silenced(incident, name):
                faults = audible.faults.get(name, {}).values()
                yield name, table, worst(f.status for f in faults) if faults else audible.severity

    def _silenced(self, incident: Incident, name: str) -> bool:
        """Whether a table is silenced whole, or in every check that is at fault."""
        checks = self._silenced_checks(name)
        faults = incident.findings if name == incident.subject else incident.faults.get(name, {})
        return None in checks or bool(faults and checks.issuperset(faults))

    def _unsilenced(self, name: str, faults: Faults) -> Faults:
        checks = self._silenced_checks(name)
        return {check: fault for check, fault in faults.items() if check not in checks}

    def _silenced_checks(self, name: str) -> set[str | None]:
        """None stands for the whole table."""
        table = self.lineage.table(name) if self._silences else None
        return {silence.check for silence in self.silences_on(table)} if table else set()
