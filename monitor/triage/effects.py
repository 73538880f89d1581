"""The faults downstream that joined an incident, and that accepting its cause accepts too.

Nothing would ever mend them, so each would otherwise come back as an incident of its own.
"""

from collections.abc import Collection, Iterator, Mapping

from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.incident import Fault, Incident
from tablewatch.monitor.alerts.lineage import Lineage


def in_partitions(
    incident: Incident, watched: Mapping[str, Table], labels: Collection[str]
) -> dict[str, list[str]]:
    """By table downstream, those of `labels` in which both it and the cause are at fault."""
    if not (shared := set(incident.partitions).intersection(labels)):
        return {}
    found: dict[str, set[str]] = {}
    for name, fault in _effects(incident, watched):
        if own := shared.intersection(fault.partitions):
            found.setdefault(name, set()).update(own)
    return {name: sorted(own) for name, own in found.items()}


def in_column(incident: Incident, watched: Mapping[str, Table], column: str) -> dict[str, Fault]:
    """By table downstream, what `profile` found in a column of that name."""
    return {
        name: fault
        for name, fault in _effects(incident, watched)
        if fault.check == profile_check(watched[name])
        and column.casefold() in {(each.column or "").casefold() for each in fault.symptoms or ()}
    }


def profile_check(table: Table) -> str | None:
    return next((check.name for check in table.checks if check.type == "profile"), None)


def _effects(incident: Incident, watched: Mapping[str, Table]) -> Iterator[tuple[str, Fault]]:
    """A table that joined on a guess, with no lineage, is left out."""
    if not incident.affected:
        return
    below = Lineage(watched).below(incident.subject)
    for name in incident.affected:
        if name in below:
            yield from ((name, fault) for fault in incident.faults[name].values())
