"""The Snowflake engine. It never reads INFORMATION_SCHEMA, which needs a running warehouse."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from tablewatch.checks.evidence import Refresh
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.catalog import CatalogColumn, FoundTable, TablePath, in_bulk
from tablewatch.monitor.engines.snowflake.driver import SnowflakeDriver
from tablewatch.monitor.engines.snowflake.masks import masked_columns
from tablewatch.monitor.engines.snowflake.settings import SnowflakeSource, stored_name
from tablewatch.monitor.engines.warehouse.dependencies import SchemaEntry
from tablewatch.monitor.engines.warehouse.engine import WarehouseEngine
from tablewatch.monitor.engines.warehouse.state import WarehouseState
from tablewatch.monitor.model.errors import BadQuery, Unreachable

Shown = Mapping[str, Any]
MOST_SHOWN = 10_000
"""Rows in one answer to SHOW."""
_UNVERSIONED = ("is_external", "is_hybrid", "is_iceberg", "is_event")
"""Tables whose rows are not written by Snowflake's own commits, or may not be."""


class SnowflakeEngine(WarehouseEngine[SnowflakeSource]):
    """The engine for one database."""

    driver_type = SnowflakeDriver

    @property
    def database(self) -> str:
        return stored_name(self.source.database)

    @property
    def place(self) -> str:
        return f"database {self.database}"

    def read_state(self) -> WarehouseState:
        name = stored_name(self.source.warehouse)
        for row in self._show(f"WAREHOUSES LIKE {self.literal(name)}"):
            if row["name"] == name:
                idle_timeout = timedelta(seconds=int(row["auto_suspend"] or 0))
                return WarehouseState(row["state"] in ("STARTED", "RESIZING"), idle_timeout)
        raise Unreachable(f'no warehouse "{name}": check "warehouse", and grant USAGE on it')

    def list_schemas(self) -> list[str]:
        try:
            rows = self._show(f"SCHEMAS IN DATABASE {self.quote()}")
        except BadQuery as error:
            raise Unreachable(f'check "database" and "role": {error}') from None
        return [row["name"] for row in rows if row["name"] != "INFORMATION_SCHEMA"]

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        return [
            (own, row["name"])
            for own in self._schemas(schema)
            for row in self._show_all("OBJECTS", own)
        ]

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        wanted = {path.name.lower() for path in paths}
        for schema in self._schemas(paths[0].schema):
            for row in self._columns(schema, wanted):
                path = TablePath(schema, row["table_name"])
                yield CatalogColumn(path, None, row["column_name"], _type(row["data_type"]))

    def list_entries(self, schema: str) -> dict[str, SchemaEntry]:
        tables = self._show_all("TABLES", schema)
        has_dynamic = any(row.get("is_dynamic") == "Y" for row in tables)
        dynamic = self._show_all("DYNAMIC TABLES", schema) if has_dynamic else []
        refreshes = {row["name"]: _refresh(row) for row in dynamic}
        entries = {}
        for row in tables:
            entries[row["name"]] = SchemaEntry(
                TablePath(schema, row["name"]),
                str(row["created_on"]),
                versioned=all(row.get(flag) != "Y" for flag in _UNVERSIONED),
                rows=row["rows"],
                refresh=refreshes.get(row["name"]),
            )
        for row in self._show_all("VIEWS", schema):
            path, created = TablePath(schema, row["name"]), str(row["created_on"])
            entries[row["name"]] = SchemaEntry(path, created, view_sql=row["text"] or "")
        return entries

    def read_versions(self, paths: Sequence[TablePath], at: datetime) -> dict[TablePath, object]:
        def ask(paths: Sequence[TablePath]) -> Iterable[tuple[TablePath, object]]:
            names = (self.literal(self.quote(*path)) for path in paths)
            calls = ", ".join(f"SYSTEM$LAST_CHANGE_COMMIT_TIME({name})" for name in names)
            return zip(paths, self.fetch(f"SELECT {calls}")[0], strict=True)

        tokens = in_bulk(ask, paths)[0] if paths else []
        return {path: token for path, token in tokens if token is not None}

    def with_masks(
        self, found: Sequence[FoundTable], entries: list[SchemaEntry], at: datetime
    ) -> list[SchemaEntry]:
        def ask(table: FoundTable) -> list[str]:
            columns = self.fetch(f"DESCRIBE TABLE {self.quote(*table.path)}")
            return [column["name"] for (column,) in columns if column.get("policy name")]

        masked = masked_columns(found, at, self.state, partial(self.each, ask))
        return [replace(e, masked=tuple(own)) for e, own in zip(entries, masked, strict=True)]

    def _schemas(self, wanted: str | None) -> list[str]:
        """All of them, or those that have this name in any letter case."""
        return [
            name for name in self.list_schemas() if not wanted or name.lower() == wanted.lower()
        ]

    def _columns(self, schema: str, wanted: set[str]) -> list[Shown]:
        """SHOW COLUMNS has no pages, so a schema with too many is asked table by table."""
        with suppress(BadQuery):
            if len(wanted) > 1:
                rows = self._show(f"COLUMNS IN SCHEMA {self.quote(schema)}")
                if len(rows) < MOST_SHOWN:
                    return [row for row in rows if row["table_name"].lower() in wanted]
        return [
            column
            for row in self._show_all("OBJECTS", schema)
            if row["name"].lower() in wanted
            for column in self._show(f"COLUMNS IN {self.quote(schema, row['name'])}")
        ]

    def _show_all(self, objects: str, schema: str) -> list[Shown]:
        command = f"{objects} IN SCHEMA {self.quote(schema)} LIMIT {MOST_SHOWN}"
        page = self._show(command)
        rows = {row["name"]: row for row in page}
        while len(page) == MOST_SHOWN:
            page = self._show(f"{command} FROM {self.literal(page[-1]['name'])}")
            rows |= {row["name"]: row for row in page}
        return list(rows.values())

    def _show(self, what: str) -> list[Shown]:
        return [row for (row,) in self.fetch(f"SHOW {what}")]


def _type(described: str) -> str:
    """From the JSON of SHOW COLUMNS. Every integer is a NUMBER with no digits after the point."""
    type_ = json.loads(described)
    if type_["type"] != "FIXED":
        return str({"REAL": "FLOAT", "TEXT": "VARCHAR"}.get(type_["type"], type_["type"]))
    return f"NUMBER({type_['precision']},{type_['scale']})" if type_["scale"] else "INTEGER"


def _refresh(dynamic: Shown) -> Refresh | None:
    """None for a table with no target of its own, which is refreshed when others need it."""
    lag = re.findall(r"(\d+) (second|minute|hour|day)", (dynamic["target_lag"] or "").lower())
    if not lag:
        return None
    target = timedelta(**{f"{unit}s": int(number) for number, unit in lag})
    watermark = dynamic["data_timestamp"]
    enabled = dynamic["scheduling_state"] != "SUSPENDED"
    return Refresh(enabled, watermark, watermark or dynamic["created_on"], target)
