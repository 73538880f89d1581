"""All that a table's SQL depends on, apart from its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlglot import exp

from tablewatch.checks.measures import Sample
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import BEGINNING, Span
from tablewatch.checks.schema import ColumnError, Kind, Schema
from tablewatch.checks.table import Table
from tablewatch.monitor.sql import terms, user
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.literals import ColumnValues
from tablewatch.monitor.sql.partition_column import PartitionColumnSql
from tablewatch.monitor.sql.table_zone import TableZone
from tablewatch.monitor.sql.time_column import TimeColumnSql

RELATION = "tablewatch_relation"
"""Stands for the table, so that tables of one shape share their generated SQL."""
SINCE = "tablewatch_since"


class Condition(NamedTuple):
    """SQL that every query must carry, such as a required partition filter."""

    sql: str
    slack: timedelta = timedelta(0)
    """In `sql`, `SINCE` stands for the date this long before the first moment that is read."""

    def reading_from(self, start: datetime) -> str:
        since = max(start, BEGINNING + self.slack) - self.slack
        return self.sql.replace(SINCE, since.date().isoformat())


@dataclass(frozen=True, eq=False)
class TableSql:
    """The SQL for a table's columns, partitions and rows, which tables of one shape share."""

    dialect: Dialect
    schema: Schema
    zone: ZoneInfo
    time: TimeColumn | None
    length: timedelta | None
    """Of a partition."""
    condition: Condition | None

    @classmethod
    def of(
        cls, table: Table, dialect: Dialect, schema: Schema, condition: Condition | None
    ) -> "TableSql":
        partition = table.partition
        time = partition and partition.time
        length = partition and (table.calendar.window or partition.every.length)
        return _table_sql(dialect, schema, table.timezone, time, length, condition)

    def column(self, name: str) -> exp.Expr:
        return terms.column(self.schema, name)[0]

    def groupable(self, name: str) -> exp.Expr:
        column, field = terms.column(self.schema, name)
        if field.kind is Kind.OTHER or (
            field.kind is Kind.FLOAT and not self.dialect.groups_floats
        ):
            return terms.fill(self.dialect.groupable, self.dialect, x=column)
        if terms.may_have_collation(self.dialect, field):
            return terms.exact_text(self.dialect, column, field)
        return column

    def time_column(self, time: TimeColumn) -> TimeColumnSql:
        return TimeColumnSql(self.dialect, self.schema, time, self.zone)

    def partitions(self) -> PartitionColumnSql:
        if self.time is None or self.length is None:
            raise ColumnError('the table has no "partition"')
        time_column = PartitionColumnSql(self.dialect, self.schema, self.time, self.zone)
        if time_column.period and time_column.period.length > self.length:
            raise ColumnError(
                f"{self.time.columns[-1]} only tells the {time_column.period}, which is longer"
                ' than a partition or a live window: set "partition" to a timestamp column'
            )
        return time_column

    def values(self, name: str) -> ColumnValues:
        return ColumnValues(self.dialect, *terms.column(self.schema, name), self.zone)

    def among(self, name: str, values: Sequence[str]) -> exp.Expr:
        return self.values(name).among(values)

    def in_zone(self, tree: exp.Expr) -> exp.Expr:
        """A user's condition or query, telling days and hours in the table's zone."""
        if self.zone.key == "UTC":
            return tree
        edges = (user.PARAMETERS["start"], user.PARAMETERS["end"])
        kinds = dict.fromkeys(edges, self.partitions().kind) if self.time else {}
        return TableZone(self.dialect, self.schema, self.zone, kinds).apply(tree)

    def embedded(self, tree: exp.Expr) -> exp.Expr:
        """A user's condition or aggregate, as it goes into one of our SELECTs from the table."""
        tree = exp.paren(self.in_zone(tree))
        if not self.dialect.aliases_hide_columns:
            return tree
        fields = {field.name: field for field in self.schema.fields}
        for column in list(tree.find_all(exp.Column)):
            if column.table or column.name not in fields or column.find_ancestor(exp.Query):
                continue
            column.set("table", exp.to_identifier("t"))
            total, wide = column.parent, self.dialect.wide_sum
            if wide and isinstance(total, exp.Sum) and fields[column.name].kind is Kind.INTEGER:
                total.replace(terms.fill(wide, self.dialect, x=column))
        return tree

    def overrides_zone(self, time: TimeColumn | None) -> bool:
        """Whether a column's format says a zone, where the table has one of its own."""
        return bool(time and time.format and time.format.says_zone) and self.zone.key != "UTC"

    def rows(self, spans: Sequence[Span], filters: Sequence[str | Sample]) -> exp.Select:
        """FROM and WHERE for the rows in `spans` that pass `filters`, with nothing selected."""
        conditions = [] if spans[0].is_all_time else [self.partitions().within(spans)]
        required = self.condition and self.condition.reading_from(spans[0].start)
        if required:
            conditions.append(exp.paren(user.condition(required, self.dialect.name)))
        for each in filters:
            if isinstance(each, Sample):
                conditions.append(self.values(each.column).sampled(each.values))
            else:
                conditions.append(self.embedded(user.condition(each, self.dialect.name)))
        select = exp.Select().from_(exp.table_(RELATION, alias="t"), copy=False)
        return select.where(*conditions, copy=False)

    def index(self, spans: Sequence[Span]) -> exp.Expr:
        return self.partitions().index(spans) if len(spans) > 1 else exp.Literal.number(0)

    def group(self, spans: Sequence[Span]) -> exp.Expr:
        """What to GROUP BY, in a query that selects `index` first."""
        are_days = all(span.end - span.start < timedelta(days=1.5) for span in spans)
        if self.dialect.groups_by_index and are_days and self.partitions().kind is Kind.DATE:
            return self.partitions().value
        return exp.Literal.number(1)


_table_sql = lru_cache(maxsize=4_096)(TableSql)
