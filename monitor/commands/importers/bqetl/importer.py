"""Turns a checkout of Mozilla's bigquery-etl into sources and tables. It runs none of its code."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.table import Table
from tablewatch.monitor.commands.importers.bqetl import checkout as checkouts
from tablewatch.monitor.commands.importers.bqetl import entry, schedule
from tablewatch.monitor.commands.importers.bqetl.checkout import Address, Checkout, Dag, Folder
from tablewatch.monitor.commands.importers.bqetl.entry import Job, Report
from tablewatch.monitor.commands.importers.bqetl.lineage import Lineage
from tablewatch.monitor.engines.bigquery.settings import PROJECT_ID
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.validation import first_fault

_RECENT = timedelta(days=60)
"""An older start date is behind the partitions that daily and weekly tables are judged on."""


@dataclass(frozen=True)
class Imported:
    """The configuration that an import made, with its report."""

    settings: dict[str, Any]
    """`sources` and `defaults`."""
    tables: dict[Address, dict[str, Any]]
    deprecated: int
    report: Report


def translate(root: Path, grace: timedelta, today: date) -> Imported:
    checkout = checkouts.load(root)
    wanted = {address: f for address, f in checkout.folders.items() if _is_wanted(f)}
    lineage = Lineage(checkout, wanted)
    report = Report([*checkout.notes, *lineage.notes])
    jobs = _jobs(checkout, lineage, grace, today, report)
    spellings = Counter(names.join(*address[1:]).casefold() for address in wanted)

    tables: dict[Address, dict[str, Any]] = {}
    for address in lineage.order:
        folder, name = wanted[address], names.join(*address[1:])
        if folder.metadata.deprecated:
            if entry.read_checks(folder, report):
                report.notes.append(folder.note("checks.sql", "left out: the table is deprecated"))
            continue
        elsewhere = address.project != checkout.project
        table = {
            "name": names.join(*address) if elsewhere and spellings[name.casefold()] > 1 else name,
            **({"source": address.project} if elsewhere else {}),
            **_people(folder, checkout.dags.get(folder.metadata.scheduling.dag_name or "", Dag())),
            "upstream": [tables[a]["name"] for a in lineage.upstream[address] if a in tables],
            **entry.settings(folder, jobs.get(address), report),
        }
        table = {key: value for key, value in table.items() if value}
        try:
            Table.model_validate({"source": address.project, **table})
            tables[address] = table
        except ValueError as error:
            report.notes.append(folder.note("metadata.yaml", f"left out: {first_fault(error)}"))
    if not tables:
        causes = "".join(f"\n{file}: {text}" for file, text in report.notes)
        raise UserError(f"found no scheduled table under {root / 'sql'}{causes}")

    projects = sorted({checkout.project, *(address.project for address in tables)})
    settings = {
        "sources": {project: {"type": "bigquery", "project": project} for project in projects},
        "defaults": {"source": checkout.project},
    }
    report.notes.sort(key=lambda note: note.file)
    deprecated = sum(folder.metadata.deprecated for folder in wanted.values())
    return Imported(settings, dict(sorted(tables.items())), deprecated, report)


def _is_wanted(folder: Folder) -> bool:
    return bool(PROJECT_ID.fullmatch(folder.address.project)) and bool(
        folder.metadata.scheduling.dag_name
        or folder.files & {"materialized_view.sql", "checks.sql"}
    )


def _jobs(
    checkout: Checkout, lineage: Lineage, grace: timedelta, today: date, report: Report
) -> dict[Address, Job]:
    """For each table that is written again and again."""
    jobs: dict[Address, Job] = {}
    starts: dict[Address, timedelta] = {}
    for address in lineage.order:
        folder = checkout.folders[address]
        scheduling = folder.metadata.scheduling
        try:
            dag, runs = _recurring(scheduling.dag_name, checkout, today)
        except ValueError as error:
            if not folder.metadata.deprecated and "materialized_view.sql" not in folder.files:
                report.notes.append(folder.note("metadata.yaml", f"is never late: {error}"))
            continue
        held_up = timedelta(0)
        if runs.time is not None:  # a daily job waits for the same date's run of those it reads
            awaited = (starts[each] for each in lineage.upstream[address] if each in starts)
            starts[address] = max([runs.time, *awaited])
            held_up = starts[address] - runs.time
        start = scheduling.start_date or dag.default_args.start_date
        recent = start if start and start > today - _RECENT else None
        jobs[address] = Job(runs, lineage.offsets[address], grace + held_up, recent)
    return jobs


def _recurring(name: str | None, checkout: Checkout, today: date) -> tuple[Dag, schedule.Schedule]:
    if name is None:
        raise ValueError("it has no DAG, so only its checks.sql is imported")
    if (dag := checkout.dags.get(name)) is None:
        raise ValueError(f'dags.yaml has no DAG "{name}"')
    if (end := dag.default_args.end_date) and end < today:
        raise ValueError(f"{name} ended on {end}")
    if (runs := schedule.parse(dag.schedule_interval)) is None:
        raise ValueError(f"{name} runs once")
    return dag, runs


def _people(folder: Folder, dag: Dag) -> dict[str, Any]:
    tiers = [
        int(found[1]) for tag in dag.tags if (found := re.fullmatch(r"impact/tier_([1-9])", tag))
    ]
    return {
        "owners": folder.metadata.owners or list(filter(None, [dag.default_args.owner])),
        "tier": min(tiers, default=None),
        "no_triage": "triage/no_triage" in dag.tags,
        "tags": list(filter(None, [folder.metadata.scheduling.dag_name])),
    }
