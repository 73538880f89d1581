"""The Parquet engine. A folder's listing is its fingerprint."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tablewatch.checks.periods import Span
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.bounds import TimeColumns
from tablewatch.monitor.engines.embedded.engine import Connection, EmbeddedEngine
from tablewatch.monitor.engines.engine import Advance, Costs, Layouts
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.parquet import commit_logs
from tablewatch.monitor.engines.parquet.columns import as_declared
from tablewatch.monitor.engines.parquet.inventory import Inventory
from tablewatch.monitor.engines.parquet.layouts import ParquetLayout, layout_of
from tablewatch.monitor.engines.parquet.settings import ParquetSource
from tablewatch.monitor.engines.parquet.storage import Disk, File, Storage, Tree
from tablewatch.monitor.engines.parquet.tables import Tables
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.model.errors import BadQuery, SourceError, missing_extra

if TYPE_CHECKING:
    from tablewatch.monitor.engines.delta.logs import DeltaLogs


class _Known(NamedTuple):
    basis: object
    """All that the layout depends on."""
    layout: ParquetLayout


class ParquetEngine(EmbeddedEngine[ParquetSource]):
    """An engine that lists files and reads their footers itself, and has DuckDB read their rows."""

    sees_flags = True

    def __init__(self, source: ParquetSource, state: EngineState) -> None:
        super().__init__(source, state)
        self._storage = _storage_for(source)
        self._tables = Tables(source, self._storage)
        self._known: dict[str, _Known] = {}
        self._delta_roots: dict[str, str] = {}

    @cached_property
    def _delta(self) -> "DeltaLogs":
        with missing_extra("delta", SourceError):
            from tablewatch.monitor.engines.delta.logs import DeltaLogs
        return DeltaLogs(self.source, self._storage)

    def connect(self, config: dict[str, Any]) -> Connection:
        import duckdb

        # A folder's value is text, and this lets a user's SQL compare it with a number or a date.
        connection = duckdb.connect(config={**config, "old_implicit_casting": True})
        self._storage.attach(connection)
        return connection

    def allow(self, threads: int, memory: int) -> None:
        super().allow(max(threads, self._storage.least_threads), memory)

    def names(self, glob: str = "*") -> list[str]:
        return self._tables.names()

    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        self._tables.forget()
        with self.kept_open():
            return super().describe(tables, at, costs)

    def layout(self, table: Table, at: datetime) -> Layout:
        """A Delta table is read by its log, and once it is known, its files are not listed."""
        root = self._delta_roots.get(table.name)
        if root and (layout := self._delta.layout(table, root)):
            return layout
        flag = table.partition.ready_flag if table.partition else None
        root, tree = self._tables.locate(table.name, flag, at)
        is_delta = "" in tree and commit_logs.DELTA.folder in tree[""].others
        if is_delta and (layout := self._delta.layout(table, root)):
            self._delta_roots[table.name] = root
            return layout
        log = commit_logs.stream_log(root, tree, self._storage)
        basis = TimeColumns(table).identity, flag, tree, log
        known = self._known.pop(table.name, None)
        if not known or known.basis != basis:
            known = _Known(basis, self._read(table, root, tree, log))
        if all(piece.rows is not None for piece in known.layout.pieces):  # or else try again
            self._known[table.name] = known
        return known.layout

    def _read(self, table: Table, root: str, tree: Tree, log: list[File] | None) -> ParquetLayout:
        files = [file for folder in tree.values() for file in folder.files]
        if log is not None:
            committed = commit_logs.committed(log, self._storage)
            files = [file for file in files if file.name in committed]
        inventory = Inventory(root, self._storage, self)
        contents = inventory.take(files, lambda: self._tables.refuse_logs_above(root))
        return layout_of(table, root, tree, contents, inventory)

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        if isinstance(layout, ParquetLayout):
            return layout.reading.sql(layout.files_in(spans), self._storage.pattern)
        assert self._connection, "called outside connected()"
        return self._delta.relation(layout, spans, self._connection)

    def widened(self, layout: Layout, spans: Sequence[Span]) -> Layout:
        """Keys are typed as they are spelt, to match a table that has them as stored columns."""
        if not isinstance(layout, ParquetLayout):
            return layout
        reading = layout.reading.widened(layout.schemas_in(spans))
        return layout.read_as(replace(reading, keys=as_declared(reading.keys)))

    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        from tablewatch.monitor.engines.parquet import footers, parts  # they import sqlglot

        results: list[ScanResult] = []
        rest: dict[Scan, ScanResult] = {}
        with self.connected():
            for scan in scans:
                if not isinstance(scan.layout, ParquetLayout):
                    results.append(rest.setdefault(scan, ScanResult()))
                    continue
                unfit = scan.layout.retyped | {k.name.lower() for k in scan.layout.reading.keys}
                results.append(result := footers.skim(scan, unfit, self._storage, self.fetch))
                rest |= dict.fromkeys(parts.unmeasured(self, scan, result), result)
            advance(len(scans) - len(rest))
            for part, found in zip(rest, super().measure(list(rest), advance), strict=True):
                rest[part].add(found)
        return results

    def _explain(self, error: Exception) -> SourceError:
        cast = r'file "(.+?)": failed to cast column "(.+?)" from type (.+?) to (.+?):'
        if found := re.search(cast, str(error)):
            path, column, was, now = found.groups()
            return BadQuery(f"{column} is {was} in {path}, and cannot be read as {now}")
        if found := re.search(r"No magic bytes.* file '(.+)'|File '(.+)' too small", str(error)):
            return BadQuery(f"{found[1] or found[2]} is half-written, or is not a Parquet file")
        if found := re.search(r"OSError: (.+)", str(error)):  # a traceback follows
            return SourceError(found[1])
        return super()._explain(error)


def _storage_for(source: ParquetSource) -> Storage:
    if isinstance(source.path, Path):
        return Disk()
    with missing_extra("cloud"):
        from tablewatch.monitor.engines.parquet.bucket import Bucket
    return Bucket(source)
