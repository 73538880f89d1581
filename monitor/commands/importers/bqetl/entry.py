"""One table's entry in the configuration: its partitions and its checks."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from tablewatch.checks.table import DEFAULT_CHECKS
from tablewatch.checks.types.registry import parse_check
from tablewatch.monitor.commands.importers.bqetl import macros, raw, script
from tablewatch.monitor.commands.importers.bqetl.checkout import Folder, Note
from tablewatch.monitor.commands.importers.bqetl.filters import DIALECT, CheckedTable
from tablewatch.monitor.commands.importers.bqetl.schedule import Schedule, written, written_offset
from tablewatch.monitor.commands.importers.bqetl.script import RAW_SQL, Statement
from tablewatch.monitor.discovery.entries import SELDOM
from tablewatch.monitor.model.validation import first_fault
from tablewatch.monitor.sql import user
from tablewatch.monitor.sql.stability import is_stable

_DAY = timedelta(days=1)


@dataclass
class Report:
    """An account of the checks that were found, translated and left out."""

    notes: list[Note] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)
    """Statements in checks.sql files, by kind."""
    translated: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Job:
    """The scheduled job that writes a table."""

    schedule: Schedule
    offset: int
    grace: timedelta
    start: date | None
    """Its first logical date, if that is recent enough to matter."""


def read_checks(folder: Folder, report: Report) -> list[Statement]:
    try:
        found = list(script.statements(folder.read("checks.sql"), folder.address))
    except ValueError as error:
        report.notes.append(folder.note("checks.sql", f"left out: {error}"))
        return []
    report.found.update(statement.kind for statement in found)
    return found


def settings(folder: Folder, job: Job | None, report: Report) -> dict[str, Any]:
    """The keys `kind`, `check_every`, `partition` and `checks`, where they are needed."""
    statements, scheduling = read_checks(folder, report), folder.metadata.scheduling
    stored = folder.metadata.bigquery.time_partitioning
    dates = {"submission_date", scheduling.date_partition_parameter or "submission_date"}
    dates.update(p.partition(":")[0] for p in scheduling.parameters if ":DATE:" in p)
    target = CheckedTable(".".join(folder.address), None, stored.field if stored else None, dates)

    entry: dict[str, Any] = {}
    if "materialized_view.sql" in folder.files:
        entry["kind"] = "materialized_view"
    elif "view.sql" in folder.files and "query.sql" not in folder.files:
        entry |= {"kind": "view", "check_every": SELDOM}
    partition = _partition(folder, job, _dated_by(statements, target))
    if partition and entry.get("kind") != "materialized_view":
        entry["partition"], target = partition, target._replace(column=partition["column"])
        if stored and job:  # a monthly job fills one day of a table that is stored by day
            target = target._replace(period=stored.type.lower())

    translated = _translate(statements, target, folder, report)
    conditions = (user.condition(c["where"], DIALECT) for c in translated if "where" in c)
    queries = (user.query(c["query"], DIALECT) for c in translated if "query" in c)
    if not all(map(is_stable, (*conditions, *queries))):
        entry["check_every"] = SELDOM
    taken = {check.get("name", check["type"]) for check in translated}
    standing = [c for c in _standing_checks(folder, job, entry) if str(c) not in taken]
    if translated or standing != list(DEFAULT_CHECKS):
        entry["checks"] = [*standing, *translated] or ["zero_rows"]
    return entry


def _dated_by(statements: list[Statement], target: CheckedTable) -> list[str]:
    """The columns that the checks compare with a run's date."""
    columns = []
    for statement in statements:
        with suppress(ValueError):  # reported when it is translated
            columns.append(macros.rows_of(statement, target).dated_by)
    return list(filter(None, columns))


def _partition(folder: Folder, job: Job | None, dated_by: list[str]) -> dict[str, Any] | None:
    stored = folder.metadata.bigquery.time_partitioning
    column = stored.field if stored else next(iter(dated_by), None)
    if job is None:
        # Scheduled elsewhere, if at all: partitions only keep its checks from reading everything.
        unscheduled = column in dated_by and not folder.metadata.scheduling.dag_name
        return {"column": column, "due_after": "1d"} if unscheduled else None
    offset = written_offset(folder, job.offset)
    if offset is None and stored and column in dated_by:
        offset = job.offset  # the job rewrites the table, but its checks expect each date in it
    if column is None or offset is None:
        return None
    due = job.schedule.partition(stored.type.lower() if stored else "day", offset, job.grace)
    start = {"start": str(job.start + offset * _DAY)} if job.start else {}
    return due and {"column": column, **due, **start}


def _standing_checks(folder: Folder, job: Job | None, entry: dict[str, Any]) -> list[Any]:
    """What can be expected of a table, whatever its checks.sql says."""
    if entry.get("kind") == "materialized_view":
        definition = folder.read("materialized_view.sql")
        return [] if re.search(r"(?i)enable_refresh\s*=\s*false", definition) else ["freshness"]
    if job is None:
        return []
    if "partition" in entry:
        return list(DEFAULT_CHECKS)
    if entry.get("kind") == "view":
        return ["zero_rows"]
    fresh = {"type": "freshness", "max_age": written(job.schedule.gap + job.grace)}
    if job.start or folder.files & {"query.py", "script.sql"}:
        # Its first run may be to come; and a script may find nothing to write, or write elsewhere.
        return [fresh | {"severity": "warn"}]
    # A range is learned from one count a day, which says little about other rhythms.
    return ["row_count", fresh, "zero_rows"] if job.schedule.gap == _DAY else [fresh, "zero_rows"]


def _translate(
    statements: list[Statement], target: CheckedTable, folder: Folder, report: Report
) -> list[dict[str, Any]]:
    def note(text: str) -> None:
        report.notes.append(folder.note("checks.sql", text))

    checks, names = [], Counter[str]()
    for number, statement in enumerate(statements, 1):
        place = f"check {number} ({statement.kind})"
        try:
            check, caveat = _translation(statement, target)
        except ValueError as error:
            note(f"{place} left out: {first_fault(error)}")
            continue
        if statement.marker is None:
            caveat = "; ".join(filter(None, (caveat, "only warns, as it has no #fail or #warn")))
        if caveat:
            note(f"{place} {caveat}")
        name = check.pop("name", check["type"])
        if isinstance(check.get("column"), str):
            name = f"{name}_{check['column']}"
        names[name] += 1
        name += f"_{names[name]}" if names[name] > 1 else ""
        named = {"type": check["type"]} | ({} if name == check["type"] else {"name": name})
        checks.append(named | check | ({} if statement.marker == "fail" else {"severity": "warn"}))
        report.translated[statement.kind] += 1
    return checks


def _translation(statement: Statement, target: CheckedTable) -> macros.Translation:
    if statement.obstacle:
        raise ValueError(statement.obstacle)
    if statement.kind == RAW_SQL:
        translation = macros.Translation(raw.translate(statement.sql, target))
    else:
        translation = macros.translate(statement, target)
    parse_check(translation.check)
    if query := translation.check.get("query"):
        user.query(query, DIALECT)
    return translation
