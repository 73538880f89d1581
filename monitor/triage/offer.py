"""Accepting a whole incident, for someone who has a button and no command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b

from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.checks.wording import listing
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.triage import accept, effects, incidents
from tablewatch.monitor.triage.responder import Responder


@dataclass(frozen=True)
class Offer:
    """What it would take to accept the faults of an incident's cause."""

    table: Table
    partitions: list[str]
    checks: list[str]
    """Those whose fault is in no partition, and which can take what they see as normal."""
    columns: list[str]
    """Those with a finding of `profile`, in a table that has no partitions."""
    downstream: list[str]
    """The tables to which those faults have spread, and in which they are accepted too."""

    def __str__(self) -> str:
        if self.table.vanished:
            return f"Stop watching {self.table.unique_name}, which is gone."
        parts = []
        if self.partitions:
            gaps = "a known gap" if len(self.partitions) == 1 else "known gaps"
            parts.append(f"{listing(self.partitions, 8)} as {gaps}")
        if seen := [*self.checks, *(f"column {each}" for each in self.columns)]:
            parts.append(f"the present state of {listing(seen, 8)} as normal")
        names = listing([self.table.unique_name, *self.downstream], 8, first=True)
        return f"In {names}, take {', and '.join(parts)}."

    @property
    def digest(self) -> str:
        """A form sends this back, so that nobody accepts more than they were shown."""
        whole = str(self), self.partitions, self.checks, self.columns, self.downstream
        return blake2b(repr(whole).encode(), digest_size=8).hexdigest()


def offer_for(incident: Incident, tables: Mapping[str, Table]) -> Offer | None:
    """None if there is nothing to accept, as when the table could not be checked."""
    table = None if incident.of_source else tables.get(incident.subject)
    if table is None:
        return None
    partitions, checks, columns = set[str](), [], set[str]()
    faults = incident.own_faults
    for check in table.checks:
        fault = faults.get(check.name)
        if fault is None or fault.status is Status.ERROR:
            continue
        if fault.partitions:
            partitions.update(fault.partitions)
        elif check.type == "profile":
            columns.update(each.column for each in fault.symptoms or () if each.column)
        elif check.can_be_accepted(table.calendar):
            checks.append(check.name)
    if not (partitions or checks or columns or (faults and table.vanished)):
        return None
    downstream = set(effects.in_partitions(incident, tables, partitions))
    for column in columns:
        downstream.update(effects.in_column(incident, tables, column))
    return Offer(table, sorted(partitions), checks, sorted(columns), sorted(downstream))


def require_offer(incident: Incident, tables: Mapping[str, Table]) -> Offer:
    if offer := offer_for(incident, tables):
        return offer
    raise UserError(f"incident {incident.id} has nothing to accept: fix it, or silence it")


def accept_incident(
    by: Responder, tables: Mapping[str, Table], id: int, reason: str, digest: str | None = None
) -> None:
    """`digest` is that of the offer which the responder saw."""
    offer = require_offer(incidents.find_open(by.store, id), tables)
    if digest not in (None, offer.digest):
        raise incidents.Stale(f"incident {id} has changed since you looked: look at it again")
    if offer.table.vanished:
        accept.accept_vanished(by, [offer.table], reason)
        return
    if offer.partitions:
        accept.accept_partitions(by, tables, [offer.table], offer.partitions, reason)
    for check in offer.checks:
        accept.accept_check(by, [offer.table], check, reason)
    for column in offer.columns:
        accept.accept_finding(by, tables, offer.table, column, None, reason)
