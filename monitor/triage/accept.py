"""Accepting a failure. Each action takes all that was named, or raises and takes nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tablewatch.checks.check import AcceptedFinding
from tablewatch.checks.table import Table, TableId
from tablewatch.checks.types.freshness import Freshness
from tablewatch.checks.wording import count, listing, suggestion
from tablewatch.monitor.alerts.incident import Fault
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.runner.keys import forgotten_on_accepting
from tablewatch.monitor.runner.writes import forget_writes
from tablewatch.monitor.store import accepted, inbox
from tablewatch.monitor.store.accepted import Acceptance
from tablewatch.monitor.triage import effects, incidents
from tablewatch.monitor.triage.labels import overreaches, partitions_of
from tablewatch.monitor.triage.responder import Responder, checked_text

_MOST_GAPS = 200_000


class Gaps(NamedTuple):
    """The partitions that some labels cover in some tables."""

    partitions: dict[str, list[str]]
    """By table."""
    left_out: list[str]
    """The tables that have no such partitions."""

    @property
    def labels(self) -> list[str]:
        return sorted({label for own in self.partitions.values() for label in own})

    def __str__(self) -> str:
        names = list(self.partitions)
        where = names[0] if len(names) == 1 else count(len(names), "table")
        return f"{listing(self.labels)} of {where}"


def accept_partitions(
    by: Responder,
    watched: Mapping[str, Table],
    tables: Sequence[Table],
    labels: Sequence[str],
    reason: str,
) -> Gaps:
    """Makes known gaps of the partitions that `labels` cover, and of their effects downstream."""
    gaps, reason = _gaps(tables, labels), checked_text(reason, "reason")
    reasons = dict.fromkeys(gaps.partitions, reason)
    for incident in incidents.listed(by.store, by.now):
        named = gaps.partitions.get(incident.subject, ())
        for name, own in effects.in_partitions(incident, watched, named).items():
            gaps.partitions.setdefault(name, own)
            reasons.setdefault(name, reason + _spread_from(watched[incident.subject]))
    rows = [
        _acceptance(by, watched[name], reasons[name], partition=label)
        for name, own in gaps.partitions.items()
        for label in own
    ]
    accepted.add(by.store, *rows)

    def is_covered(table: str, fault: Fault) -> bool:
        return not set(fault.partitions).isdisjoint(gaps.partitions.get(table, ()))

    _tell_and_recheck(by, f"{gaps}: {reason}", is_covered)
    return gaps


def judge_again(
    by: Responder, watched: Mapping[str, Table], tables: Sequence[Table], labels: Sequence[str]
) -> Gaps:
    """Undoes `accept_partitions`, tells the incidents that it bore on, and has them judged now."""
    gaps, stored = _gaps(tables, labels), accepted.load(by.store)
    undone = {}
    for table in tables:
        known = {each.partition_label for each in stored.get(table.id, ())}
        named = gaps.partitions.get(table.unique_name, [])
        if len(tables) == 1 and (unknown := [label for label in named if label not in known]):
            raise UserError(f"{unknown[0]} of {table.unique_name} is not accepted")
        if own := [label for label in named if label in known]:
            undone[table.unique_name] = own
    if not undone:
        raise UserError(f"{gaps} is not accepted")
    for name, label in list(_accepted_as_effects(watched, stored, undone)):
        if label not in undone.setdefault(name, []):
            undone[name].append(label)
    for name, own in undone.items():
        accepted.remove(by.store, watched[name].id, *own)
    removed = Gaps(undone, [])
    # Accepting them may have closed their incidents.
    if ids := [
        incident.id
        for incident in incidents.listed(by.store, by.now, closed_too=True)
        if not set(incident.partitions).isdisjoint(undone.get(incident.subject, ()))
    ]:
        incidents.record(by, by.action("unaccepted", str(removed)), ids)
    inbox.request_check(by.store, undone)
    return removed


def accept_check(by: Responder, tables: Sequence[Table], name: str, reason: str) -> list[Table]:
    """Has a check expect what it next sees, in those of `tables` that have it, and returns them."""
    reason = checked_text(reason, "reason")
    having = [(table, check) for table in tables for check in table.checks if check.name == name]
    if not having:
        hint = suggestion(name, {check.name for table in tables for check in table.checks})
        where = listing([table.unique_name for table in tables], first=True)
        raise UserError(f'{where} has no check "{name}"{hint}')
    for table, check in having:
        if check.type == "profile":
            raise UserError(f"--check does not apply to {name}: accept a finding, with --column")
        if not check.can_be_accepted(table.calendar):
            raise UserError(f"--check does not apply to {name}: accept a partition instead")
    for table, check in having:
        forgotten = forgotten_on_accepting(table, check)
        accepted.add(by.store, _acceptance(by, table, reason, check=name), forgotten=forgotten)
        if isinstance(check, Freshness) and check.learns_cadence(table.calendar):
            forget_writes(by.store, table)
    names = {table.unique_name for table, _ in having}
    text = f"What {name} sees is the new normal: {reason}"
    _tell_and_recheck(by, text, lambda table, fault: table in names and fault.check == name)
    return [table for table, _ in having]


def accept_finding(
    by: Responder,
    watched: Mapping[str, Table],
    table: Table,
    column: str,
    label: str | None,
    reason: str,
) -> list[str]:
    """Has `profile` take a column's newest finding, up to a partition, as the new normal.

    Returns the names of the tables, with those downstream to which the finding had spread.
    """
    reason = checked_text(reason, "reason")
    if (check := effects.profile_check(table)) is None:
        raise UserError(f"{table.unique_name} has no profile check, so it has no findings")
    checks = {table.unique_name: check}
    labels = {table.unique_name: partitions_of(table, [label])[-1] if label else _newest(by, table)}
    for incident in incidents.listed(by.store, by.now):
        if incident.subject == table.unique_name:
            for name, fault in effects.in_column(incident, watched, column).items():
                checks[name] = fault.check
                labels[name] = max(fault.partitions, default=None) or _newest(by, watched[name])
    rows = []
    for name, own_check in checks.items():
        finding = accepted.finding_name(own_check, AcceptedFinding(column, labels[name]))
        rows.append(_acceptance(by, watched[name], reason, check=finding))
    accepted.add(by.store, *rows)
    text = f"What {check} found in {column} is the new normal: {reason}"
    _tell_and_recheck(by, text, lambda name, fault: fault.check == checks.get(name))
    return list(checks)


def accept_vanished(by: Responder, tables: Sequence[Table], reason: str) -> list[Table]:
    """Stops watching those of `tables` that have vanished from under a glob, and returns them."""
    reason = checked_text(reason, "reason")
    vanished = [table for table in tables if table.vanished]
    if not vanished:
        raise UserError("no such table has vanished: name its partitions, or a --check, to accept")
    accepted.add(by.store, *(_acceptance(by, table, reason) for table in vanished))
    names = {table.unique_name for table in vanished}
    _tell_and_recheck(by, f"The table is gone: {reason}", lambda table, _: table in names)
    return vanished


def _gaps(tables: Sequence[Table], labels: Sequence[str]) -> Gaps:
    """Among several tables, those that the labels do not fit are left out."""
    partitions, errors, total = {}, {}, 0
    for table in tables:
        name = table.unique_name
        try:
            own = partitions_of(table, labels)
            if len(tables) > 1 and overreaches(table, labels):
                raise UserError(f"{name} has longer partitions than those named: name it alone")
        except UserError as error:
            errors[name] = error
            continue
        partitions[name] = own
        if (total := total + len(own)) > _MOST_GAPS:
            raise UserError(f"that is more than {_MOST_GAPS:,} partitions: accept fewer at a time")
    if not partitions:
        likeliest = next((table for table in tables if table.partition), tables[0])
        raise errors[likeliest.unique_name]
    return Gaps(partitions, list(errors))


def _spread_from(cause: Table) -> str:
    """The end of the reason for a gap that was accepted only as the effect of another."""
    return f" (spread from {cause.id})"


def _accepted_as_effects(
    watched: Mapping[str, Table],
    stored: Mapping[TableId, Sequence[Acceptance]],
    causes: Mapping[str, Sequence[str]],
) -> Iterator[tuple[str, str]]:
    """Each table and partition that was accepted along with one of these."""
    endings = {_spread_from(watched[name]): labels for name, labels in causes.items()}
    for name, table in watched.items():
        for each in stored.get(table.id, ()):
            for ending, labels in endings.items():
                if each.reason.endswith(ending) and each.partition_label in labels:
                    yield name, each.partition_label


def _newest(by: Responder, table: Table) -> str:
    """The label under which `profile` has its newest findings."""
    if table.partition is None:
        return by.now.astimezone(table.timezone).date().isoformat()
    if due := table.calendar.due_partitions(by.now).spans:
        return due[-1].label
    raise UserError(f"no partition of {table.unique_name} is due yet")


def _acceptance(
    by: Responder, table: Table, reason: str, partition: str = "", check: str = ""
) -> Acceptance:
    return Acceptance(table.id, partition, check, reason, by.now, by.author)


def _tell_and_recheck(by: Responder, text: str, is_covered: Callable[[str, Fault], bool]) -> None:
    """Tells the incidents that have such a fault, and has the tables at fault judged now."""
    covered = {
        table: incident.id
        for incident in incidents.listed(by.store, by.now)
        for table, faults in incident.faults.items()
        if any(is_covered(table, fault) for fault in faults.values())
    }
    if covered:
        incidents.record(by, by.action("accepted", text), sorted(set(covered.values())))
        inbox.request_check(by.store, covered)
