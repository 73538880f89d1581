"""Whether an incident has got worse since someone acknowledged it."""

from collections.abc import Mapping

from tablewatch.checks.results import Status
from tablewatch.checks.wording import cut, listing
from tablewatch.monitor.alerts.incident import Incident, failing_since
from tablewatch.monitor.alerts.news import KNOCK_ON

Troubles = dict[int, tuple[str, ...]]
"""What `troubles` gives, by incident."""


def troubles(incident: Incident) -> tuple[str, ...]:
    """All that is wrong, in words. A severity takes in the lesser ones, so a fall adds nothing."""
    found = [f"severity {each}" for each in Status if each.rank >= incident.severity.rank]
    for fault in incident.own_faults.values():
        if fault.status is not Status.ERROR:
            found.append(f"{fault.check} of {incident.subject}")
            found += (f"partition {label}" for label in fault.partitions)
            found += (f"{each} in {fault.check}" for each in fault.own_symptoms)
    for table in incident.affected:
        if failing_since(incident.faults[table]) - incident.opened_at >= KNOCK_ON:
            found.append(f"{table} downstream")
    return tuple(dict.fromkeys(found))


def worsening(incident: Incident) -> str | None:
    """A sentence on what the acknowledgement did not cover, if there is anything."""
    acknowledgement = incident.acknowledgement
    if not (acknowledgement and incident.active):
        return None
    known = set(acknowledgement.known)
    lesser = {f"severity {each}" for each in Status if each is not incident.severity}
    if new := [each for each in troubles(incident) if each not in known and each not in lesser]:
        return f"It got worse: {cut(listing(new, first=True), 300)}."
    return None


def renamed(known: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    """Some `troubles`, with these new names of tables, which are given by the old."""

    def trouble(old: str) -> str:
        if new := names.get(old.removesuffix(" downstream")):
            return f"{new} downstream"
        check, _, table = old.rpartition(" of ")
        return f"{check} of {names[table]}" if table in names else old

    return tuple(map(trouble, known))
