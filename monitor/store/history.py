"""How each check's outcome has changed, and what each table has cost."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select

from tablewatch.checks.results import Status
from tablewatch.checks.table import Table
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.store import schema
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.schema import changes, costs, measurements

KEPT = timedelta(days=90)
MOST_CHANGES = 200
"""For each check."""
_BY_TABLE = (changes, schema.observations, schema.last_passes, schema.last_results, schema.memories)


class Change(NamedTuple):
    """A result that differed from its check's last one."""

    check: str
    at: datetime
    status: Status
    value: float | None
    partitions: list[str]
    message: str


class DailyCost(NamedTuple):
    """What checking a table cost on one day."""

    day: date
    queries: int
    bytes_billed: int


def record(connection: Connection, runs: Sequence[Run]) -> None:
    """Stores each result that differs from its check's last stored one."""
    last = select(func.max(changes.c.id)).group_by(changes.c.table_id, changes.c.check_name)
    last = last.where(changes.c.table_id.in_([run.table.id for run in runs]))
    columns = changes.c.table_id, changes.c.check_name, changes.c.status, changes.c.partitions
    known = {
        (table, check, status, *partitions)
        for table, check, status, partitions in connection.execute(
            select(*columns).where(changes.c.id.in_(last))
        )
    }
    rows: list[dict[str, Any]] = [
        {
            "table_id": run.table.id,
            "check_name": result.check,
            "at": run.at,
            "status": result.status.value,
            "value": result.value,
            "partitions": result.partitions,
            "message": result.message,
        }
        for run in runs
        for result in run.results
        if (run.table.id, result.check, result.status.value, *result.partitions) not in known
    ]
    if rows:
        connection.execute(changes.insert(), rows)


def changes_of(store: Store, table: Table) -> list[Change]:
    """Newest first."""
    query = select(changes).filter_by(table_id=table.id).order_by(changes.c.id.desc())
    with store.read() as connection:
        return [
            Change(
                row.check_name, row.at, Status(row.status), row.value, row.partitions, row.message
            )
            for row in connection.execute(query)
        ]


def costs_of(store: Store, table: Table) -> list[DailyCost]:
    """Oldest first."""
    query = select(costs).filter_by(table_id=table.id).order_by(costs.c.day)
    with store.read() as connection:
        return [DailyCost(*row[1:]) for row in connection.execute(query)]


def prune(store: Store, now: datetime, watched: Iterable[Table]) -> None:
    """Drops what is old. A series drops its own old partitions each time that it is saved."""
    before = now - KEPT
    age = func.row_number().over(
        partition_by=(changes.c.table_id, changes.c.check_name), order_by=changes.c.id.desc()
    )
    ranked = select(changes.c.id, changes.c.at, age.label("age")).subquery()
    spent = (ranked.c.age > MOST_CHANGES) | ((ranked.c.age > 1) & (ranked.c.at < before))
    with store.write() as connection:
        connection.execute(
            delete(changes).where(changes.c.id.in_(select(ranked.c.id).where(spent)))
        )
        connection.execute(delete(costs).where(costs.c.day < before.date()))
        connection.execute(delete(measurements).where(measurements.c.saved_at < before))
        last_seen = select(changes.c.table_id).group_by(changes.c.table_id)
        quiet = connection.scalars(last_seen.having(func.max(changes.c.at) < before)).all()
        for name in set(quiet).difference(table.id for table in watched):
            if connection.scalar(select(func.count()).where(measurements.c.table_id == name)):
                continue  # it left the configuration only lately
            for table in _BY_TABLE:
                connection.execute(delete(table).filter_by(table_id=name))
