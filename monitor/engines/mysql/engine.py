"""The MySQL engine. Its signal is InnoDB's time of the last commit, which MariaDB lacks."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.mysql.driver import MySQLDriver, is_mariadb
from tablewatch.monitor.engines.mysql.settings import MySQLSource
from tablewatch.monitor.engines.server.catalog import CatalogColumn, FoundTable, TablePath
from tablewatch.monitor.engines.server.surveyed import SurveyedEngine, Surveys
from tablewatch.monitor.engines.server.trust import LARGE_ROWS, Signal, Survey
from tablewatch.monitor.engines.views import ShowsViews

_PATH = ("TABLE_SCHEMA", "TABLE_NAME")
_TOO_RECENT = timedelta(seconds=2)
"""A time has whole seconds, so another commit could yet be given the same one."""
_SWAPS = "('Com_alter_table', 'Com_rename_table')"
"""Counts of statements that may swap two small tables, which were made in the same second."""


class _Partition(NamedTuple):
    """A partition of a table, or all of a table that has none."""

    name: str | None
    created: datetime | None
    updated: datetime | None
    """None after a restart, ALTER or TRUNCATE, and for a view."""
    rows: int | None
    """An estimate."""


class MySQLEngine(SurveyedEngine[MySQLSource], ShowsViews):
    """The engine for one server, each of whose databases is a schema."""

    driver_type = MySQLDriver
    row_store = True

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        """With no schema, those of the URL's database if it names one."""
        wanted = "NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
        if schema := schema or self.source.database:
            wanted = f"= {self.literal(schema.lower())}"
        return self.fetch(
            "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES"
            f" WHERE LOWER(TABLE_SCHEMA) {wanted}"
        )

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        wanted = self.among_in_any_case(paths, *_PATH)
        views = self.fetch_by_table(
            f"SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.VIEWS WHERE {wanted}"
        )
        columns = self.fetch(
            "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, COLUMN_TYPE"
            f" FROM information_schema.COLUMNS WHERE {wanted} ORDER BY ORDINAL_POSITION"
        )
        for schema, table, name, type_ in columns:
            path = TablePath(schema, table)
            yield CatalogColumn(path, "view" if path in views else None, name, _plain(type_))

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        """Each is empty without the grant SHOW VIEW."""
        wanted = self.among_in_any_case(self.paths_of(views), *_PATH)
        return self.fetch_views(
            "SELECT TABLE_SCHEMA, TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS"
            f" WHERE {wanted}"
        )

    def survey(self, found: Sequence[FoundTable], at: datetime) -> Surveys:
        [(version, now)] = self.fetch("SELECT VERSION(), NOW()")
        swaps = self.fetch(f"SHOW GLOBAL STATUS WHERE Variable_name IN {_SWAPS}")
        wanted = self.among((f.path for f in found), *_PATH)
        partitions = self.fetch_by_table(
            "SELECT TABLE_SCHEMA, TABLE_NAME, PARTITION_NAME, CREATE_TIME, UPDATE_TIME, TABLE_ROWS"
            f" FROM information_schema.PARTITIONS WHERE {wanted}"
            " ORDER BY PARTITION_ORDINAL_POSITION, SUBPARTITION_ORDINAL_POSITION"
        )
        indexed = self.fetch_by_table(
            "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.STATISTICS"
            f" WHERE {wanted} AND SEQ_IN_INDEX = 1"
        )
        surveys = {}
        for each in found:
            own = list(map(_Partition._make, partitions[each.path]))
            sizes = [partition.rows for partition in own if partition.rows is not None]
            layout = self.outline(each, sum(sizes) if sizes else None)
            # MariaDB gives the time at which a transaction began, which can hide its commit.
            value = None if is_mariadb(version) else _times(own, now)
            if value and sum(sizes) < LARGE_ROWS:
                value.append(swaps)
            prunes = any(column == each.time_column for [column] in indexed[each.path])
            surveys[each.table.name] = Survey(layout, {"": Signal(value)}, prunes=prunes)
        return surveys


def _times(partitions: list[_Partition], now: datetime) -> list[object] | None:
    if partitions and all(p.updated and p.updated < now - _TOO_RECENT for p in partitions):
        return [(p.name, p.created, p.updated) for p in partitions]
    return None


def _plain(type_: str) -> str:
    """Without what no cast may name, and without an enum's values, which may be hidden."""
    if type_.startswith(("enum(", "set(")):
        return type_.partition("(")[0]
    type_ = type_.removesuffix(" zerofill")
    return type_ if "int" in type_ else type_.removesuffix(" unsigned")
