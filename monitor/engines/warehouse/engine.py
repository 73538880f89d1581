"""The engine of a warehouse. A subclass states how to ask it things without waking it."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import groupby
from typing import TypeVar

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.schema import Kind, Schema
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.backoff import TimeoutBackoff
from tablewatch.monitor.engines.engine import Advance, Costs, Layouts, Row
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.server.catalog import FoundTable, TablePath
from tablewatch.monitor.engines.server.engine import ServerEngine
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.spending import clock
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.engines.warehouse.billing import WarehouseBilling
from tablewatch.monitor.engines.warehouse.dependencies import Dependencies, SchemaEntry
from tablewatch.monitor.engines.warehouse.meter import Meter
from tablewatch.monitor.engines.warehouse.settings import WarehouseSource
from tablewatch.monitor.engines.warehouse.state import WarehouseState
from tablewatch.monitor.engines.warehouse.visits import Visits
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost

W = TypeVar("W", bound=WarehouseSource)


class WarehouseEngine(ServerEngine[W], ShowsViews):
    """A server's engine that uses its warehouse seldom, and within a daily cap."""

    billing: WarehouseBilling

    def __init__(self, source: W, state: EngineState) -> None:
        super().__init__(source, state)
        meter = Meter(source.tariff, state, clock)
        self.billing = WarehouseBilling(self.read_state, meter, Visits(source.wake_every))

    @property
    @abstractmethod
    def database(self) -> str:
        """The first of the three parts of a table's name, as the server spells it."""

    @abstractmethod
    def read_state(self) -> WarehouseState: ...

    @abstractmethod
    def list_schemas(self) -> list[str]: ...

    @abstractmethod
    def list_entries(self, schema: str) -> Mapping[str, SchemaEntry]: ...

    @abstractmethod
    def read_versions(
        self, paths: Sequence[TablePath], at: datetime
    ) -> Mapping[TablePath, object | SourceError]:
        """What moves with each write to a table. One that has no such thing is left out."""

    def with_masks(
        self, found: Sequence[FoundTable], entries: list[SchemaEntry], at: datetime
    ) -> list[SchemaEntry]:
        """Fills in `masked`, where the listing does not tell it."""
        return entries

    def lookups(self, paths: Sequence[TablePath]) -> Iterable[Sequence[TablePath]]:
        return [list(group) for _, group in groupby(paths, key=lambda path: path.schema)]

    def quote(self, *path: str) -> str:
        return super().quote(self.database, *path)

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        if not views:
            return {}
        wanted = {path.schema.lower() for path in self.paths_of(views)}
        with self.kept_open():
            schemas = [name for name in self.list_schemas() if name.lower() in wanted]
            entries = [entry for name in schemas for entry in self.list_entries(name).values()]
        return {names.join(*entry.path): entry.view_sql for entry in entries if entry.view_sql}

    def layouts(self, found: Sequence[FoundTable], at: datetime, costs: Costs | None) -> Layouts:
        listing = cache(self.list_entries)
        dependencies = Dependencies(self.database, self.source.dialect.name, listing)
        # A table that was dropped a moment ago is left to its query to report.
        entries = [
            listing(f.path.schema).get(f.path.name, SchemaEntry(f.path, None)) for f in found
        ]
        parts = [dependencies.of(entry) for entry in entries]
        paths = sorted({part.path for own in parts for part in own or () if part.versioned})
        # Where nothing is measured, it is enough to know which tables have a version.
        versions: Mapping[TablePath, object] = dict.fromkeys(paths)
        if costs is not None:
            versions = self.read_versions(paths, at)
            entries = self.with_masks(found, entries, at)
        return {
            each.table.name: self._layout(each, entry, _fingerprint(own, versions, at))
            for each, entry, own in zip(found, entries, parts, strict=True)
        }

    def poll(self, tables: Sequence[Table], at: datetime, costs: Costs) -> Layouts:
        layouts = self.describe(tables, at, costs).items()
        return {n: replace(e, routine=True) if isinstance(e, Layout) else e for n, e in layouts}

    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        if scans[0].layout.routine:
            self.billing.admit(scans[0].at)
        backoff = TimeoutBackoff(self.state, self.source.timeout, scans, clock)
        results = {}
        for scan in scans:
            try:
                backoff.enforce(scan)
            except SourceError as error:
                results[scan] = ScanResult.failed(scan, error)
        advance(len(results))
        allowed = [scan for scan in scans if scan not in results]
        for scan, result in zip(allowed, super().measure(allowed, advance), strict=True):
            backoff.record(scan, result)
            results[scan] = result
        return [results[scan] for scan in scans]

    def execute(self, sql: str, cost: Cost, at: datetime) -> Sequence[Row]:
        with self.billing.awake(at):
            return self.fetch(sql)

    def _layout(
        self, found: FoundTable, entry: SchemaEntry, fingerprint: str | SourceError | None
    ) -> Layout | SourceError:
        if isinstance(fingerprint, SourceError):
            return fingerprint
        schema = _marked(found.schema, entry.masked) if entry.masked else found.schema
        days = [f.name for f in schema.fields if f.name in found.keys and f.kind is Kind.DATE]
        return Layout(
            self.quote(*found.path),
            Facts(schema, refresh=entry.refresh),
            [Piece(fingerprint=fingerprint)],
            size=entry.rows,
            kind=None if entry.view_sql is None else "view",
            partition={"column": names.join(days[0]), "every": "day"} if days else {},
            always_billed=fingerprint is None,
        )


def _fingerprint(
    parts: Sequence[SchemaEntry] | None, versions: Mapping[TablePath, object], at: datetime
) -> str | SourceError | None:
    """It lapses at midnight UTC, for every table at once, so that one wake-up serves them all."""
    if parts is None:
        return None
    marks = []
    for part in parts:
        if part.versioned and part.path not in versions:
            return None
        if isinstance(version := versions.get(part.path), SourceError):
            return version
        marks.append((part.path, part.identity, part.view_sql, part.rows, version))
    return digest(marks, at.astimezone(UTC).date())


@lru_cache(maxsize=1_024)
def _marked(schema: Schema, masked: tuple[str, ...]) -> Schema:
    return Schema(tuple(replace(f, sensitive=f.name in masked) for f in schema.fields))
