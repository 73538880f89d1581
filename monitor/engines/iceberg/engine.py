"""The Iceberg engine. Manifests answer what they can, and DuckDB computes the rest."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

import duckdb
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.table import Table as IcebergTable

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.periods import Span, from_millis
from tablewatch.checks.schema import Schema
from tablewatch.checks.table import Table
from tablewatch.monitor.engines import snapshots
from tablewatch.monitor.engines.bounds import TimeColumns
from tablewatch.monitor.engines.embedded.engine import Connection, EmbeddedEngine
from tablewatch.monitor.engines.iceberg.catalog import Catalog
from tablewatch.monitor.engines.iceberg.manifests import Manifests
from tablewatch.monitor.engines.iceberg.rows import UNREADABLE, LiveRows
from tablewatch.monitor.engines.iceberg.settings import IcebergSource
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.spelling import SpellingHints
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.sql import schemas, terms


@dataclass(frozen=True, kw_only=True)
class _Layout(Layout):
    table: IcebergTable


class _Known(NamedTuple):
    basis: Hashable
    """All that `manifests` depends on, besides the manifests."""
    manifests: Manifests
    layout: _Layout


class IcebergEngine(EmbeddedEngine[IcebergSource]):
    """The engine for the tables of one Iceberg catalog."""

    def __init__(self, source: IcebergSource, state: EngineState) -> None:
        super().__init__(source, state)
        self._catalog = Catalog(source)
        self._spelling = SpellingHints(self.names)
        self._known: dict[str, _Known] = {}
        self._schemas: dict[str, Schema] = {}
        self._views = count(1)

    def connect(self, config: dict[str, Any]) -> Connection:
        # With these, DuckDB would leave some of a statement's filters for `LiveRows` to apply.
        pushing = "filter_pushdown,join_filter_pushdown,top_n"
        return duckdb.connect(config={**config, "disabled_optimizers": pushing})

    def cancel(self) -> None:
        self._catalog.cancel()
        super().cancel()

    def names(self, glob: str = "*") -> list[str]:
        return self._catalog.names(glob)

    def layout(self, table: Table, at: datetime) -> Layout:
        if (found := self._catalog.load(table.name)) is None:
            hint = self._spelling.hint(table.name, at)
            raise SourceError(f'no table "{table.name}" in catalog {self.source.catalog}{hint}')
        times = TimeColumns(table)
        basis = times.identity, found.metadata.table_uuid, found.schema().model_dump_json()
        known = self._known.pop(table.name, None)
        if not known or known.basis != basis:
            manifests = Manifests(found, times)
            known = _Known(basis, manifests, self._read(table.name, found, manifests))
        elif known.layout.table.metadata_location != found.metadata_location:
            known = known._replace(layout=self._read(table.name, found, known.manifests))
        known.layout.table.io = found.io  # a catalog may hand out credentials that expire
        self._known[table.name] = known
        return known.layout

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        assert isinstance(layout, _Layout)
        assert self._connection, "called outside connected()"
        rows = LiveRows(layout.table, layout.files_in(spans), self._catalog.explain)
        view = re.sub(r"\W", "_", f"{layout.table.name()[-1]}_{next(self._views)}")
        with self._connection.cursor() as cursor:
            cursor.from_arrow(rows).create_view(view)
        return terms.quote(self.source.dialect, view)

    def _explain(self, error: Exception) -> SourceError:
        found = re.search(rf"{UNREADABLE}.*?(?=\. Detail:|$)", str(error), re.MULTILINE)
        return BadQuery(found[0]) if found else super()._explain(error)

    def _read(self, name: str, table: IcebergTable, manifests: Manifests) -> _Layout:
        self._catalog.call(lambda: manifests.refresh(table), f"read the manifests of {name}")
        history = [
            snapshots.Snapshot(
                each.snapshot_id,
                each.parent_snapshot_id,
                from_millis(each.timestamp_ms),
                each.summary.operation.value if each.summary else None,
                each.summary.additional_properties if each.summary else {},
            )
            for each in table.snapshots()
        ]
        line = snapshots.ancestry(history, table.metadata.current_snapshot_id)
        facts = Facts(
            self._schema(name, table),
            snapshots.last_load(line),
            upkeep=snapshots.upkeep(
                manifests.partitions(), len(history), len(manifests), manifests.delete_files()
            ),
        )
        return _Layout(
            terms.quote(self.source.dialect, *names.split(name)),
            facts,
            manifests.pieces(snapshots.loads(line)),
            size=manifests.rows(),
            partition=manifests.setting(table),
            table=table,
        )

    def _schema(self, name: str, table: IcebergTable) -> Schema:
        """As DuckDB will see it."""
        key = table.schema().model_dump_json()
        if key not in self._schemas:
            with self.connected() as connection:
                empty = self._catalog.call(
                    lambda: connection.from_arrow(schema_to_pyarrow(table.schema()).empty_table()),
                    f"read the columns of {name}",
                )
                columns = tuple(zip(empty.columns, map(str, empty.types), strict=True))
            self._schemas[key] = schemas.schema_of(columns, "duckdb")
        return self._schemas[key]
