"""The layout of an Iceberg table, from Trino's metadata tables."""

import re
from collections.abc import Hashable
from typing import Any

from tablewatch.checks.evidence import Facts
from tablewatch.checks.schema import Field, Schema
from tablewatch.monitor.engines import hive, snapshots
from tablewatch.monitor.engines.bounds import Bounds, TimeColumns
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.snapshots import Snapshot
from tablewatch.monitor.engines.trino.table import TrinoTable, quote
from tablewatch.monitor.sql import schemas

_SUMMARY_KEYS = ", ".join(f"'{key}'" for key in (*snapshots.LOAD_KEYS, "total-delete-files"))
_EVERY = {"hour": "hour", "day": "day", "month": "month", "year": "month"}


class IcebergTable:
    """While its snapshots are unchanged, a table costs one query."""

    def __init__(self) -> None:
        self._known: tuple[Hashable, Layout] | None = None

    def layout(self, target: TrinoTable) -> Layout:
        # Read first, so a commit in between leaves the measurements marked stale.
        rows = target.fetch(
            "SELECT s.snapshot_id, parent_id, committed_at, operation,"
            f" map_filter(summary, (k, v) -> k IN ({_SUMMARY_KEYS})),"
            f" r.name IS NOT NULL FROM {target.relation('$snapshots')} s LEFT JOIN"
            f" {target.relation('$refs')} r ON r.name = 'main' AND r.snapshot_id = s.snapshot_id"
        )
        history = [Snapshot(id_, up, at, op, summary or {}) for id_, up, at, op, summary, _ in rows]
        current = next((row[0] for row in rows if row[-1]), None)
        times = TimeColumns(target.table)
        basis = current, frozenset(each.id for each in history), target.schema, times.identity
        if not self._known or self._known[0] != basis:
            self._known = basis, _read(target, times, history, snapshots.ancestry(history, current))
        return self._known[1]


def _read(
    target: TrinoTable, times: TimeColumns, history: list[Snapshot], line: list[Snapshot]
) -> Layout:
    described = target.fetch(f"DESCRIBE {target.relation('$partitions')}")
    metadata = schemas.schema_of(tuple((row[0], row[1]) for row in described), "trino")
    parts = [field.name for field in _members(metadata, "partition")]
    measured = {field.name for field in _members(metadata, "data")}
    columns = [column.lower() for column in times.columns if column.lower() in measured]
    selected = [
        *(quote("partition", name) for name in parts),
        *(quote("data", c, stat) for c in columns for stat in ("min", "max", "null_count")),
    ]
    rows = target.fetch(
        f"SELECT {', '.join(['record_count', 'file_count', 'total_size', *selected])},"
        f" (SELECT count(*) FROM {target.relation('$manifests')})"
        f" FROM {target.relation('$partitions')}"
    )
    deletes = line[0].summary.get("total-delete-files") if line else "0"
    era = _era(target, history, line)
    identities = [name for name in parts if name in target.schema.leaves]
    pieces, partitions = [], []
    for count, files, size, *values, _ in sorted(rows, key=repr):
        keys, stats = dict(zip(parts, values, strict=False)), values[len(parts) :]
        triples = zip(columns, stats[::3], stats[1::3], stats[2::3], strict=True)
        bounds = {c: Bounds.of(low, high, nulls, count) for c, low, high, nulls in triples}
        # A NULL key says nothing: the files may predate the partition spec.
        bounds |= {k: Bounds(keys[k], keys[k]) for k in identities if keys[k] is not None}
        span, whole, newest = times.place({c: bounds.get(c.lower()) for c in times.columns})
        exact = whole and deletes == "0"
        mark = digest(era, keys, count, files, size)
        pieces.append(Piece(span, mark, count, newest) if exact else Piece(span, mark, whole=whole))
        partitions.append({k: None if keys[k] is None else str(keys[k]) for k in identities})
    manifests = rows[0][-1] if rows else 0
    sizes = [(row[1], row[2]) for row in rows]
    upkeep = snapshots.upkeep(sizes, len(history), manifests, int(deletes or 0))
    return Layout(
        target.relation(),
        Facts(target.schema, snapshots.last_load(line), upkeep=upkeep),
        pieces,
        partition=_hidden(parts, target.schema) or hive.setting_for(partitions),
    )


def _era(target: TrinoTable, history: list[Snapshot], line: list[Snapshot]) -> str:
    """Stays the same while the table is only appended to.

    Until then, a partition whose numbers of files, rows and bytes are unchanged is unchanged.
    """
    start = next((each for each in line if each.operation != "append"), line[-1] if line else None)
    abandoned = {each.id for each in history} - {each.id for each in line}
    return digest(target.path, start and start.id, sorted(abandoned))


def _hidden(parts: list[str], schema: Schema) -> dict[str, Any]:
    """The setting for a transform, which Iceberg names after its column: `ts_day`."""
    for name in reversed(parts):
        found = re.fullmatch(rf"(.+)_({'|'.join(_EVERY)})", name)
        if found and found[1] in schema.leaves and name not in schema.leaves:
            return {"column": found[1], "every": _EVERY[found[2]]}
    return {}


def _members(metadata: Schema, column: str) -> tuple[Field, ...]:
    return next((field.fields for field in metadata.fields if field.name == column), ())
