"""What the runner keeps about a table: a cache of measurements, its observations, and its costs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from tablewatch.checks.observations import Observation, Past
from tablewatch.checks.table import TableId
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.store.database import Store, upsert
from tablewatch.monitor.store.schema import (
    acceptances,
    costs,
    last_passes,
    last_results,
    measurements,
    observations,
)

Series = dict[str, list[Any]]
"""One measure's cache. By span: a fingerprint, then the cells."""


class LastResults(NamedTuple):
    """The results of a table's last pass, as `monitor.runner.stored_results` writes them."""

    definition: str
    document: Any


@dataclass(slots=True)
class Record:
    """What is stored about one table, by the keys of `monitor.runner.keys`."""

    cache: dict[str, Series] = field(default_factory=dict)
    """Losing it costs a scan, and changes no result."""
    observations: dict[str, Past] = field(default_factory=dict)
    last_pass: datetime | None = None
    """As of when the table was last looked at."""
    results: LastResults | None = None
    """They are saved with the rest, but loaded alone."""


def load(store: Store, tables: list[TableId]) -> dict[TableId, Record]:
    records: dict[TableId, Record] = defaultdict(Record)
    if tables:
        with store.read() as connection:
            cached = select(measurements).where(measurements.c.table_id.in_(tables))
            for row in connection.execute(cached):
                records[row.table_id].cache[row.measure] = row.series
            _read_observations(connection, records, observations.c.table_id.in_(tables))
            passed = select(last_passes).where(last_passes.c.table_id.in_(tables))
            for row in connection.execute(passed):
                records[row.table_id].last_pass = row.at
    return records


def load_observations(store: Store, keys: Mapping[TableId, str]) -> dict[TableId, Record]:
    """Records that have only what is observed under these keys, which is quick to load."""
    records: dict[TableId, Record] = defaultdict(Record)
    wanted = observations.c.table_id.in_(keys) & observations.c.key.in_(set(keys.values()))
    with store.read() as connection:
        _read_observations(connection, records, wanted)
    return records


def _read_observations(
    connection: Connection, records: Mapping[TableId, Record], wanted: ColumnElement[bool]
) -> None:
    for table, key, series in connection.execute(select(observations).where(wanted)):
        past = dict(zip(series, map(Observation._make, series.values()), strict=True))
        records[table].observations[key] = past


def load_results(store: Store, tables: list[TableId]) -> dict[TableId, LastResults]:
    if not tables:
        return {}
    with store.read() as connection:
        rows = connection.execute(select(last_results).where(last_results.c.table_id.in_(tables)))
        return {row.table_id: LastResults(row.definition, row.document) for row in rows}


def save(
    store: Store,
    changes: Mapping[TableId, Record],
    spent: Mapping[TableId, Cost],
    at: datetime | None,
    now: datetime,
) -> None:
    """Adds what a pass as of `at`, begun at `now`, found. With no `at`, it observed nothing.

    Each record holds only what changed.
    """
    billed = [
        {"table_id": id, "day": now.date(), "queries": c.queries, "bytes_billed": c.bytes_billed}
        for id, c in spent.items()
        if c.queries or c.bytes_billed
    ]
    if not changes and not billed:
        return
    with store.write() as connection:
        upsert(connection, costs, billed, adding=True)
        current = changes.keys() - _overtaken(connection, changes, at, now) if at else set()
        upsert(connection, last_passes, [{"table_id": id, "at": at} for id in current])
        write_cache(connection, changes, now)
        observed = {id: changes[id] for id in current}
        write_observations(connection, observed)
        _write_results(connection, observed)


def write_cache(connection: Connection, records: Mapping[TableId, Record], now: datetime) -> None:
    rows = [
        {"table_id": id, "measure": key, "series": series, "saved_at": now}
        for id, record in records.items()
        for key, series in record.cache.items()
    ]
    upsert(connection, measurements, rows)


def write_observations(connection: Connection, records: Mapping[TableId, Record]) -> None:
    rows = [
        {"table_id": id, "key": key, "series": past}
        for id, record in records.items()
        for key, past in record.observations.items()
    ]
    upsert(connection, observations, rows)


def _write_results(connection: Connection, records: Mapping[TableId, Record]) -> None:
    rows = [{"table_id": id, **own.results._asdict()} for id, own in records.items() if own.results]
    upsert(connection, last_results, rows)


def _overtaken(
    connection: Connection, tables: Collection[TableId], at: datetime, now: datetime
) -> set[TableId]:
    """The tables that were seen as of a later time, or had a check accepted during the pass.

    A time that is later than now came from a clock that was wrong, and holds nothing up.
    """
    seen = select(last_passes.c.table_id).where(
        last_passes.c.table_id.in_(list(tables)), last_passes.c.at > at, last_passes.c.at <= now
    )
    reset = select(acceptances.c.table_id).where(
        acceptances.c.check_name != "", acceptances.c.accepted_at > now
    )
    return {*connection.scalars(seen), *connection.scalars(reset)}
