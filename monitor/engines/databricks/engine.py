"""The Databricks engine. Names and columns come from the REST API, and only versions from SQL."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from tablewatch.checks.table import Table
from tablewatch.monitor.engines.databricks.driver import DatabricksDriver
from tablewatch.monitor.engines.databricks.settings import DatabricksSource
from tablewatch.monitor.engines.databricks.workspace import Missing, workspace_of
from tablewatch.monitor.engines.engine import Costs, Layouts, Row
from tablewatch.monitor.engines.server.catalog import CatalogColumn, TablePath
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.warehouse.dependencies import SchemaEntry
from tablewatch.monitor.engines.warehouse.engine import WarehouseEngine
from tablewatch.monitor.engines.warehouse.state import WarehouseState
from tablewatch.monitor.model.errors import Asleep, BadQuery, Unreachable

_WITH_HISTORY = ("MANAGED", "EXTERNAL", "STREAMING_TABLE")


class DatabricksEngine(WarehouseEngine[DatabricksSource]):
    """The engine for one catalog. Unity Catalog keeps every table's name in lower case."""

    driver_type = DatabricksDriver

    def __init__(self, source: DatabricksSource, state: EngineState) -> None:
        super().__init__(source, state)
        self._workspace = workspace_of(source)

    @property
    def database(self) -> str:
        return self.source.catalog

    @property
    def place(self) -> str:
        return f"catalog {self.database}"

    def read_state(self) -> WarehouseState:
        id = self.source.http_path.rpartition("/")[2]
        try:
            warehouse = self._workspace.get(f"/api/2.0/sql/warehouses/{id}")
        except Missing as error:
            raise Unreachable(f'{error}: check "http_path", and grant CAN USE on it') from None
        idle_timeout = timedelta(minutes=warehouse.get("auto_stop_mins", 0))
        return WarehouseState(warehouse["state"] in ("RUNNING", "STARTING"), idle_timeout)

    def list_schemas(self) -> list[str]:
        try:
            listed = [schema["name"] for schema in self._workspace.pages("schemas")]
        except Missing as error:
            raise Unreachable(f'{error}: check "catalog", and grant USE CATALOG on it') from None
        return [name for name in listed if name != "information_schema"]

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        schemas = [schema.lower()] if schema else self.list_schemas()
        return [(s, table["name"]) for s in schemas for table in self._tables(s, columns=False)]

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        schema = paths[0].schema.lower()
        for table in self._tables(schema):
            path = TablePath(schema, table["name"])
            for column in sorted(table.get("columns", ()), key=lambda column: column["position"]):
                is_key = column.get("partition_index") is not None
                yield CatalogColumn(path, None, column["name"], column["type_text"], is_key)

    def list_entries(self, schema: str) -> dict[str, SchemaEntry]:
        return {table["name"]: _entry(schema, table) for table in self._tables(schema)}

    def read_versions(self, paths: Sequence[TablePath], at: datetime) -> dict[TablePath, object]:
        """An external table that is written anew keeps its id, but its commit has another time."""

        def latest_commit(path: TablePath) -> str:
            with self.billing.awake(at):
                rows = self.fetch(f"DESCRIBE HISTORY {self.quote(*path)} LIMIT 1")
            return " ".join(f"{version} {committed}" for version, committed, *_ in rows)

        commits = zip(paths, self.each(latest_commit, paths), strict=True)
        return {path: each for path, each in commits if each and not isinstance(each, BadQuery)}

    def poll(self, tables: Sequence[Table], at: datetime, costs: Costs) -> Layouts:
        """Even a table's version needs the warehouse, so a turn never starts a stopped one."""
        state = self.billing.state(at)
        if not state.running and not self.billing.began_visit(at):
            raise Asleep(may_be_woken=self.billing.visits.is_time(at, state))
        self.billing.admit(at)
        return super().poll(tables, at, costs)

    def _tables(self, schema: str, columns: bool = True) -> list[dict[str, Any]]:
        query = {"omit_columns": str(not columns).lower(), "omit_properties": "true"}
        try:
            return list(self._workspace.pages("tables", schema_name=schema, **query))
        except Missing:
            self.list_schemas()  # which tells a missing catalog from a missing schema
            return []


def _entry(schema: str, table: dict[str, Any]) -> SchemaEntry:
    kind = table["table_type"]
    is_delta = kind in _WITH_HISTORY and table.get("data_source_format") == "DELTA"
    return SchemaEntry(
        TablePath(schema, table["name"]),
        table["table_id"],
        versioned=is_delta and not table.get("row_filter"),  # a filter may read other tables
        view_sql=table.get("view_definition", "") if kind == "VIEW" else None,
        masked=tuple(column["name"] for column in table.get("columns", ()) if column.get("mask")),
    )
