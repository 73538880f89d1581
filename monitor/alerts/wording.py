"""The sentences that describe an incident."""

from collections.abc import Iterator, Sequence
from heapq import nlargest

from tablewatch.checks.results import Status
from tablewatch.checks.wording import count, cut, duration, listing
from tablewatch.monitor.alerts.incident import Fault, Faults, Incident

_MOST_FINDINGS = 8
_MOST_AFFECTED = 10
_LABELS = {"fail": "failing", "warn": "warning", "error": "could not check"}


def headline(incident: Incident) -> str:
    name = incident.name
    if incident.closed_at:
        return f"{'Recovered' if incident.recovered else 'Closed'}: {name}"
    if not incident.active:
        return f"Settling: {name}"
    if incident.subject_passes:
        return f"Waiting for {count(len(incident.affected), 'table')} downstream of {name}"
    if incident.severity is Status.ERROR:
        return f"Could not check {name}"
    return f"{name} is failing" if incident.severity is Status.FAIL else f"{name} has a warning"


def summary(incident: Incident) -> str:
    """A few words, to follow the subject in a list."""
    if incident.closed_at:
        return "recovered" if incident.recovered else f"closed: {incident.caveats[-1]}"
    if incident.of_source:
        return "could not check this source"
    if incident.subject_passes and incident.affected:
        return f"waiting for {count(len(incident.affected), 'table')} downstream"
    checks = cut(", ".join(incident.findings), 100)
    more = f", and {len(incident.affected):,} downstream" if incident.affected else ""
    return f"{_LABELS[incident.severity]} {checks}{more}"


def findings(incident: Incident) -> list[str]:
    """A line for each thing that is wrong with the subject. One error often stops every check."""
    checks: dict[str, list[str]] = {}
    for fault in sorted(_worth_telling(incident.findings), key=lambda fault: fault.status.rank):
        text = fault.message
        if fault.status is Status.ERROR and not incident.of_source:
            text = f"could not check: {text}"
        if fault.error:
            text += f" (since then, could not check: {fault.error})"
        checks.setdefault(text, []).append(fault.check)
    lines = [f"{listing(of)}: {text}" if any(of) else text for text, of in checks.items()]
    if (more := len(lines) - _MOST_FINDINGS) > 0:
        lines[_MOST_FINDINGS:] = [f"and {count(more, 'more check')}"]
    return lines


def _worth_telling(faults: Faults) -> list[Fault]:
    """dbt's two limits are two checks. Past the graver, the lesser would only repeat it."""
    lesser = {f"{check}_warn" for check, fault in faults.items() if fault.status is Status.FAIL}
    return [f for f in faults.values() if not (f.check in lesser and f.status is Status.WARN)]


def ending(incident: Incident) -> Sequence[str]:
    """How the subject stopped failing."""
    if incident.caveats:
        return incident.caveats
    if incident.clear_since is None:
        return [f"{incident.subject} passes again. What depends on it has time to reload."]
    if not incident.closed_at:
        return ["It passes for now, and closes once it has stopped flapping."]
    if incident.left_failing:
        return [f"Still at fault, and now reported apart: {listing(incident.left_failing)}."]
    return [f"All is well again after {duration(incident.clear_since - incident.since)}."]


def affected(incident: Incident, downstream: set[str]) -> Iterator[str]:
    """A table that is not `downstream` of the cause is there on a guess, and the line says so."""
    tables = incident.affected
    if linked := [name for name in tables if name in downstream]:
        yield f"It affects {count(len(linked), 'table')} downstream: {_named(incident, linked)}"
    if others := [name for name in tables if name not in downstream]:
        number = count(len(others), "other table")
        yield f"Probably the same problem, in {number}: {_named(incident, others)}"


def _named(incident: Incident, tables: Sequence[str]) -> str:
    """The latest to fail, each with its checks."""
    faults = incident.faults
    latest = nlargest(_MOST_AFFECTED, tables, lambda t: max(f.since for f in faults[t].values()))
    shown = ", ".join(f"{name} ({cut(', '.join(faults[name]), 60)})" for name in latest)
    more = len(tables) - len(latest)
    return f"{shown} and {more:,} more" if more else shown
