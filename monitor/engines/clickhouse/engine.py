"""The ClickHouse engine. Its signal is each partition's parts, which never change once written."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.table import TableKind
from tablewatch.monitor.engines.bounds import TimeColumns
from tablewatch.monitor.engines.clickhouse.catalog import Definition, LastRefresh, Partition
from tablewatch.monitor.engines.clickhouse.driver import ClickHouseDriver
from tablewatch.monitor.engines.clickhouse.settings import ClickHouseSource
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.server.catalog import CatalogColumn, FoundTable, TablePath
from tablewatch.monitor.engines.server.surveyed import SurveyedEngine, Surveys
from tablewatch.monitor.engines.server.trust import Signal, Survey
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.sql import user
from tablewatch.monitor.sql.stability import is_stable

_NOT_TABLES = "^(Kafka|RabbitMQ|NATS|FileLog|S3Queue|AzureQueue|Null|Set)$"
"""Engines that cannot be read, or that would lose to a reader the messages that it read."""
_DEFINITIONS = "toString(uuid), engine, create_table_query, partition_key, sorting_key"
_PARTITIONS = """replaceRegexpOne(partition_id, '^patch-[0-9a-f]+-', '') AS id,
    hex(sipHash128(arraySort(groupArray((name, hash_of_all_files))))), sum(rows),
    minIf(min_date, id = partition_id), max(max_date),
    toUInt32(minIf(min_time, id = partition_id)), toUInt32(max(max_time))"""
_REFRESHES = "status, toUInt32(last_success_time), toUInt32(last_refresh_time), exception"


class ClickHouseEngine(SurveyedEngine[ClickHouseSource], ShowsViews):
    """The engine for one server, each of whose databases is a schema."""

    driver_type = ClickHouseDriver
    screens_keys = True

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        """With no schema, those of the URL's database if it names one."""
        wanted = "NOT IN ('system', 'information_schema')"
        if schema := schema or self.source.database:
            wanted = f"= {self.literal(schema.lower())}"
        return self.fetch(
            f"SELECT database, name FROM system.tables WHERE lower(database) {wanted}"
            f" AND NOT startsWith(name, '.') AND NOT match(engine, '{_NOT_TABLES}')"
        )

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        definitions = self._definitions(paths)
        rest = "AND default_kind != 'EPHEMERAL' ORDER BY position"
        columns = self._rows("name, type, is_in_partition_key", "columns", definitions, rest)
        for path, definition in definitions.items():
            kind: TableKind | None = "view" if definition.engine == "View" else None
            kind = "materialized_view" if definition.refresh_interval else kind
            for name, type_, is_key in columns[path]:
                yield CatalogColumn(path, kind, name, _plain(type_), bool(is_key))

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        paths = self.paths_of(views)
        rows = self._rows("as_select", "tables", paths)
        return {paths[path]: sql for path, [[sql]] in rows.items()}

    def survey(self, found: Sequence[FoundTable], at: datetime) -> Surveys:
        own = self._definitions([each.path for each in found])
        stores = {path: definition.storage(path) or path for path, definition in own.items()}
        stored = own | self._definitions(set(stores.values()) - own.keys())
        parts = self._rows(_PARTITIONS, "parts", stored, "AND active GROUP BY database, table, id")
        pending = self._rows("mutation_id", "mutations", stored, "AND NOT is_done ORDER BY 3")
        aliases = self._rows("default_expression", "columns", stored, "AND default_kind = 'ALIAS'")
        views = {path: d.refresh_interval for path, d in own.items() if d.refresh_interval}
        refreshes = self._rows(_REFRESHES, "view_refreshes", views)
        surveys = {}
        for each in found:
            path, store = each.path, stores.get(each.path, each.path)
            definition = stored.get(store, Definition("", "", "", "", ""))
            facts = Facts(each.schema)
            for row in refreshes[path]:
                facts = replace(facts, refresh=LastRefresh(*row).state(views[path], at))
            survey = Survey(self.outline(each, None), {"": Signal(None)})
            has_parts = definition.engine.endswith("MergeTree") and path in own
            is_stored = has_parts and all(_is_stable(sql) for [sql] in aliases[store])
            if is_stored and own[path].engine != "Distributed":
                version = own[path][:3], definition[:3], pending[store]
                partitions = list(map(Partition._make, parts[store]))
                survey = self._survey(each, definition, version, partitions)
            relation = self._relation(each, definition.needs_final)
            layout = replace(survey.layout, relation=relation, facts=facts)
            surveys[each.table.name] = replace(survey, layout=layout)
        return surveys

    def _survey(
        self, found: FoundTable, stored: Definition, version: object, partitions: list[Partition]
    ) -> Survey:
        """`version` is all that can change what is read while the parts stay as they are."""
        column, order = found.time_column, stored.sorting_key.split(", ")
        is_dated = (
            column
            and found.time_keys == [column]
            and "Nullable" not in found.schema.find(names.join(column))[-1].type
        )
        # FINAL lets a row replace one in another partition, unless their keys must differ.
        is_placed = is_dated and (not stored.needs_final or column in order)
        if is_placed:
            asked = TimeColumns(found.table)
            signals = {p.id: _signal(version, [p], _span_of(p, asked)) for p in partitions}
        else:
            signals = {"": _signal(version, partitions, ALL)}
        return Survey(
            self.outline(found, sum(partition.rows for partition in partitions)),
            signals,
            # The parts and the rows may be read from different replicas.
            lagging=stored.engine.startswith(("Replicated", "Shared")),
            prunes=column in re.findall(r"\w+", f"{stored.partition_key} {order[0]}"),
        )

    def _relation(self, found: FoundTable, final: bool) -> str:
        table = self.quote(*found.path)
        columns = ", ".join(self.quote(field.name) for field in found.schema.fields)
        return f"(SELECT {columns} FROM {table} FINAL)" if final else table

    def _definitions(self, paths: Collection[TablePath]) -> dict[TablePath, Definition]:
        rows = self._rows(_DEFINITIONS, "tables", paths, f"AND NOT match(engine, '{_NOT_TABLES}')")
        return {path: Definition(*row) for path, [row] in rows.items()}

    def _rows(
        self, columns: str, system_table: str, paths: Collection[TablePath], rest: str = ""
    ) -> dict[TablePath, list[Row]]:
        """What a system table has for each of some tables."""
        name = {"tables": "name", "view_refreshes": "view"}.get(system_table, "table")
        if not paths:
            return defaultdict(list)
        return self.fetch_by_table(
            f"SELECT database, {name}, {columns} FROM system.{system_table}"
            f" WHERE {self.among(paths, 'database', name)} {rest}"
        )


def _signal(version: object, partitions: list[Partition], span: Span) -> Signal:
    return Signal((version, sorted((each.id, each.parts) for each in partitions)), span)


def _span_of(partition: Partition, times: TimeColumns) -> Span:
    assert times.partition
    bounds = dict.fromkeys(times.columns) | {times.partition.columns[0]: partition.bounds()}
    return times.place(bounds).span


def _is_stable(expression: str) -> bool:
    try:
        return is_stable(user.condition(expression, "clickhouse"))
    except ValueError:
        return False


def _plain(type_: str) -> str:
    """The type of the values that are read, without an enum's, which may be hidden."""
    type_ = re.sub(r"^SimpleAggregateFunction\(\w+, (.*)\)$", r"\1", type_)
    return re.sub(r"Enum(8|16)\((?:'(?:[^'\\]|\\.)*'|[^')])*\)", "Enum", type_)
