"""The layout of a Hive table. The metastore lists partitions, but knows nothing of their rows."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlglot import exp

from tablewatch.checks.evidence import Facts
from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.schema import ColumnError
from tablewatch.monitor.engines import hive
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.engines.trino.table import TrinoTable, quote
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.table_sql import RELATION, TableSql

_TOTALS = (
    'coalesce(sum("$rows"), 0), checksum(ROW("$path", "$file_modified_time", "$rows")),'
    ' max("$file_modified_time")'
)
_SAMPLE = 500
"""How many partitions show what the keys look like."""


def outline(target: TrinoTable) -> Layout:
    """One piece for each value of the time keys, holding those keys as its `files`."""
    layout = Layout(target.relation(), Facts(target.schema))
    if not target.keys:
        return layout
    if not (keys := time_keys(target)):
        return replace(layout, partition=_setting(target))
    listed = target.fetch(f"SELECT DISTINCT {_texts(keys)} FROM {target.relation('$partitions')}")
    partitions = [dict(zip(keys, row, strict=True)) for row in sorted(listed, key=repr)]
    pieces = [Piece(hive.span_of(each, target.table), files=[each]) for each in partitions]
    return replace(layout, pieces=pieces, partition=hive.setting_for(partitions))


def with_census(target: TrinoTable, layout: Layout, at: datetime, cost: Cost) -> Layout:
    """Counts the rows of the partitions being judged, and fingerprints their files.

    It is one query that reads no column, and it spares the checks that do from reading a
    partition that is unchanged.
    """
    keys, table = time_keys(target), target.table
    span = Span(table.calendar.judged_from(at)) if keys else ALL
    if (target.keys and not keys) or not layout.touching(span):
        return layout
    if keys and any(piece.span == ALL for piece in layout.pieces):
        return layout  # a key that is not a time: the checks' own queries will judge it
    try:
        rows = TableSql.of(table, TrinoSource.dialect, target.schema, None).rows([span], ())
    except ColumnError:
        return layout  # each check reports it
    found = {tuple(row[3:]): row for row in target.fetch(_census(target, rows, keys))}
    cost.queries += 1

    def counted(piece: Piece) -> Piece:
        if not span.contains(piece.span):
            return piece
        row: Row = found.get(tuple(v for each in piece.files for v in each.values()), (0, 0))
        return replace(piece, rows=row[0], fingerprint=digest(target.path, piece.files, row[:2]))

    loaded = None if keys or not found else found[()][2]
    facts = replace(layout.facts, loaded=loaded)
    return replace(layout, facts=facts, pieces=list(map(counted, layout.pieces)))


def time_keys(target: TrinoTable) -> tuple[str, ...]:
    """The partition keys up to the last that tells the time; none if the keys do not tell it."""
    partition = target.table.partition
    columns = {column.lower() for column in partition.time.columns} if partition else set()
    if not columns or not columns <= set(target.keys):
        return ()
    return target.keys[: max(map(target.keys.index, columns)) + 1]


def _census(target: TrinoTable, rows: exp.Select, keys: tuple[str, ...]) -> str:
    source = terms.render(rows.select("1"), TrinoSource.dialect).removeprefix("SELECT 1")
    source = source.replace(RELATION, target.relation())
    files = ", ".join(map(quote, ("$path", "$file_modified_time", *keys)))
    selected = f"{_TOTALS}, {_texts(keys)}" if keys else _TOTALS
    return (
        f'SELECT {selected} FROM (SELECT {files}, count(*) AS "$rows"{source} GROUP BY {files})'
        f" GROUP BY ({', '.join(map(quote, keys))})"
    )


def _setting(target: TrinoTable) -> dict[str, Any]:
    order = ", ".join(f"{number + 1} DESC" for number in range(len(target.keys)))
    listed = target.fetch(
        f"SELECT {_texts(target.keys)} FROM {target.relation('$partitions')}"
        f" ORDER BY {order} LIMIT {_SAMPLE}"
    )
    partitions = [dict(zip(target.keys, row, strict=True)) for row in listed]
    return hive.setting_for(partitions or [dict.fromkeys(target.keys)])


def _texts(keys: tuple[str, ...]) -> str:
    return ", ".join(f"CAST({quote(key)} AS varchar)" for key in keys)
