"""Carries incidents over a change of name.

A table is `orders` while it is the only one so named, and `shop:orders` while another source has
one too. It is the same table, so its incident goes on, and nobody is told anything anew.
"""

from collections.abc import Mapping
from dataclasses import replace

from tablewatch.monitor.alerts import news, worsening
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.lineage import Lineage


def follow_renames(ledger: Ledger, lineage: Lineage) -> bool:
    """Returns whether any incident has changed."""
    has_changed = False
    for incident in ledger.incidents.values():
        if names := _new_names(incident, lineage):
            has_changed = True
            _rename(incident, names)
            ledger.keep(incident)
            for thread in ledger.threads_of(incident):
                if said := thread.announced.get(incident.id):
                    thread.announced[incident.id] = news.renamed(said, names)
                    ledger.keep(thread)
    return has_changed


def _new_names(incident: Incident, lineage: Lineage) -> dict[str, str]:
    """By the old name."""
    return {
        name: new
        for name, faults in incident.known_faults.items()
        for source in {fault.source for fault in faults.values()}
        if (new := lineage.present_name(name, source)) != name
    }


def _rename(incident: Incident, names: Mapping[str, str]) -> None:
    if not incident.of_source:
        incident.subject = names.get(incident.subject, incident.subject)
    incident.faults = {names.get(old, old): own for old, own in incident.faults.items()}
    incident.reloading = {names.get(old, old): at for old, at in incident.reloading.items()}
    incident.timeline = [
        replace(action, known=worsening.renamed(action.known, names))
        for action in incident.timeline
    ]
