import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import click

from tablewatch.checks.table import Table
from tablewatch.checks.wording import duration, moment, printable
from tablewatch.monitor.alerts import wording
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.cli.options import config_option, format_option, now
from tablewatch.monitor.commands.session import open_store
from tablewatch.monitor.config import loader as configuration
from tablewatch.monitor.discovery.tables import discoveries, watched
from tablewatch.monitor.store import silences
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.triage import incidents
from tablewatch.monitor.triage.documents import incident_document
from tablewatch.monitor.triage.silence import muted_ids


@click.command()
@click.argument("id", type=int, required=False)
@click.option("--all", "closed_too", is_flag=True, help="Add those that closed in the last week.")
@format_option
@config_option
def command(id: int | None, closed_too: bool, output_format: str, config_path: Path) -> None:
    """List the open incidents, or show one with its timeline."""
    at = now()
    with open_store(config_path) as store:
        found = (
            incidents.listed(store, at, closed_too) if id is None else [incidents.find(store, id)]
        )
        tables = _last_watched(config_path, store) if silences.active(store, at) else {}
        muted = muted_ids(store, tables, found, at)
    if output_format == "json":
        documents = [incident_document(each, each.id in muted) for each in found]
        click.echo(json.dumps({"incidents": documents}, indent=2))
        return
    lines = [_summary(each, each.id in muted, at) for each in found] or ["No incident is open."]
    if id is not None:
        lines += _details(found[0])
    click.echo("\n".join(map(printable, lines)))


def _last_watched(config_path: Path, store: Store) -> Mapping[str, Table]:
    """No source is asked, but a large dbt project takes seconds to read."""
    return watched(discoveries(configuration.load_for_checks(config_path).tables, store))


def _summary(incident: Incident, silenced: bool, at: datetime) -> str:
    if incident.closed_at:
        age = f"{duration(at - incident.closed_at)} ago"
    else:
        age = f"for {duration(at - incident.since)}"
    line = f"{incident.id}  {incident.subject}  {wording.summary(incident)}  {age}"
    if silenced:
        line += "  silenced"
    taken = incident.acknowledgement
    return f"{line}  acknowledged by {taken.author}" if taken else line


def _details(incident: Incident) -> list[str]:
    lines = [*wording.findings(incident), f"{moment(incident.opened_at)}  Opened"]
    for action in incident.timeline:
        entry = f"{moment(action.at)}  {action.headline}"
        lines.append(f"{entry}: {action.text}" if action.text else entry)
    return [f"  {line}" for line in lines]
