"""The Trino engine. Tables in catalogs other than Hive's and Iceberg's are simply scanned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby

from tablewatch.checks.evidence import Facts
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.packing import packed
from tablewatch.monitor.engines.server.catalog import CatalogColumn, FoundTable, TablePath
from tablewatch.monitor.engines.server.engine import ServerEngine
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.trino import hive_tables
from tablewatch.monitor.engines.trino.driver import NoSuchTable, TrinoDriver
from tablewatch.monitor.engines.trino.flags import ReadyFlags
from tablewatch.monitor.engines.trino.iceberg_tables import IcebergTable
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.engines.trino.table import TrinoTable, quote
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost

_MOST_PER_LOOKUP = 100
"""Asked about more tables than this, Trino opens every table of their schema."""


class TrinoEngine(ServerEngine[TrinoSource], ShowsViews):
    """The engine for one catalog. Trino keeps every name in lower case."""

    driver_type = TrinoDriver
    sees_flags = True

    def __init__(self, source: TrinoSource, state: EngineState) -> None:
        super().__init__(source, state)
        self._catalog = source.catalog.lower()
        self._icebergs: dict[str, IcebergTable] = defaultdict(IcebergTable)
        self._flags: dict[str, ReadyFlags] = defaultdict(ReadyFlags)

    @property
    def place(self) -> str:
        return f"catalog {self._catalog}"

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        wanted = f"= {self.literal(schema.lower())}" if schema else "<> 'information_schema'"
        return self.fetch(
            f"SELECT table_schema, table_name FROM {self._information('tables')}"
            f" WHERE table_schema {wanted}"
        )

    def lookups(self, paths: Sequence[TablePath]) -> Iterator[Sequence[TablePath]]:
        for _, in_schema in groupby(paths, key=lambda path: path.schema):
            yield from packed(dict.fromkeys(in_schema, 1), _MOST_PER_LOOKUP)

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        wanted = self._among(paths)
        rows = self.fetch(
            "SELECT table_schema, table_name, table_type, column_name, data_type, extra_info"
            " FROM (SELECT *, extra_info"  # a hidden column
            f" FROM {self._information('columns')} WHERE {wanted})"
            f" LEFT JOIN (SELECT * FROM {self._information('tables')} WHERE {wanted})"
            " USING (table_schema, table_name) ORDER BY ordinal_position"
        )
        for schema, table, table_type, name, type_, extra in rows:
            path, is_key = TablePath(schema, table), extra == "partition key"
            is_table = table_type == "BASE TABLE"
            yield CatalogColumn(path, None if is_table else "view", name, type_, is_key)

    @property
    def database(self) -> str:
        return self._catalog

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        return self.fetch_views(
            "SELECT table_schema, table_name, view_definition"
            f" FROM {self._information('views')} WHERE {self._among(self.paths_of(views))}"
        )

    def layout(self, found: FoundTable, at: datetime, cost: Cost | None) -> Layout:
        """With no `cost`, opens none of the table's files."""
        table, kind = found.table, found.kind
        target = TrinoTable(
            table, (self._catalog, *found.path), found.schema, found.keys, self.fetch
        )
        connector = None if kind else self._connector
        flag = table.partition and table.partition.ready_flag
        if flag and connector != "hive":
            raise SourceError('only Hive tables have flag files: remove "ready_flag"')
        if connector == "iceberg":
            try:
                return self._icebergs[table.name].layout(target)
            except NoSuchTable:  # a materialized view is listed as a table, but has no snapshots
                kind = "view"
        if connector != "hive":
            return Layout(target.relation(), Facts(target.schema), kind=kind)
        layout = hive_tables.outline(target)
        if cost is None:
            return layout
        if flag:  # before counting, so that the count is of a finished partition
            layout = self._flags[table.name].mark(target, layout, flag, at)
        return hive_tables.with_census(target, layout, at, cost)

    @cached_property
    def _connector(self) -> str | None:
        rows = self.fetch(
            "SELECT connector_name FROM system.metadata.catalogs"
            f" WHERE catalog_name = {self.literal(self._catalog)}"
        )
        return rows[0][0] if rows else None

    def _among(self, paths: Iterable[TablePath]) -> str:
        """With bare columns, or Trino would open every table to compare its name."""
        return self.among(map(TablePath.lower, paths), "table_schema", "table_name")

    def _information(self, view: str) -> str:
        return quote(self._catalog, "information_schema", view)
