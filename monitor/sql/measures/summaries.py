"""The SQL of the summaries that `profile` learns from.

A warehouse has too many columns to build each one's trees, so they are rendered once for a dialect.
"""

from collections.abc import Sequence
from functools import cache
from typing import Self

from sqlglot import exp

from tablewatch.checks.disclosure import MOST_VALUES
from tablewatch.checks.measures import Cells, Segments
from tablewatch.checks.periods import Span
from tablewatch.checks.profile.summaries import (
    NumberCells,
    NumberSummary,
    Summary,
    TextCells,
    TextSummary,
)
from tablewatch.checks.schema import Kind
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.measures.base import (
    AggregateSql,
    ListingSql,
    Value,
    ValueType,
    count,
    when,
)
from tablewatch.monitor.sql.measures.segments import SegmentsSql

_IN_COLUMN = "OVER (PARTITION BY span, which)"
_IS_COMMON = f"COUNT(segment) {_IN_COLUMN} <= {MOST_VALUES} OR a0 * 200 >= SUM(a0) {_IN_COLUMN}"
"""Every value of a column of categories, and of another those with 0.5% of the rows."""
_TOTALS = (
    "SUM(a0)",
    "SUM(CASE WHEN segment IS NULL THEN a0 ELSE 0 END)",
    "SUM(CASE WHEN LENGTH(TRIM(segment)) = 0 THEN a0 ELSE 0 END)",
    "SUM(CASE WHEN :exact <> LOWER(segment) THEN a0 ELSE 0 END)",
    "SUM(CASE WHEN :exact <> UPPER(segment) THEN a0 ELSE 0 END)",
    "COALESCE(SUM(a0 * LENGTH(segment)), 0)",
    "COUNT(segment)",
)
"""The first of `TextCells`, from `a0` rows of each `segment`. `:exact` ignores collation."""
_ANY_COLUMN = "tablewatch_column"


class SummarySql(AggregateSql[Summary]):
    """Counts a column's NULLs."""

    def aggregates(self) -> list[Value]:
        column, field = terms.column(self.table_sql.schema, self.measure.column)
        return [Value(count()), Value(count(terms.is_null(self.table_sql.dialect, column, field)))]


class NumberSummarySql(AggregateSql[NumberSummary]):
    """Plain aggregates of a column of numbers, none of which is the value of a row."""

    def aggregates(self) -> list[Value]:
        dialect = self.table_sql.dialect
        column, field = terms.column(self.table_sql.schema, self.measure.column)
        name = terms.render(column, dialect)
        return [
            Value(terms.finished(sql.replace(_ANY_COLUMN, name)), type_)
            for sql, type_ in _number_aggregates(dialect, field.kind)
        ]

    def cells(self, values: Cells) -> Cells:
        return self.measure.storable(NumberCells(*values))


class TextSummarySql(ListingSql[TextSummary]):
    """A row for each of a column's common values, and one for all the rest.

    Rows are grouped by value first, so that each text function runs once for a value.
    """

    @classmethod
    def query(
        cls, members: Sequence[Self], spans: Sequence[Span]
    ) -> tuple[exp.Select, list[Value]]:
        groups = SegmentsSql.groups([member._segments() for member in members], spans)
        table_sql, dialect = members[0].table_sql, members[0].table_sql.dialect
        marked = exp.select("g.*", terms.finished(_common(dialect)), copy=False)
        marked = marked.from_(groups.subquery("g", copy=False), copy=False)
        select = exp.select("span").from_(marked.subquery("m", copy=False), copy=False)

        shown: exp.Expr = exp.column("common")
        if hidden := [number for number, member in enumerate(members) if member.measure.hidden]:
            shown = when(exp.column("which").isin(*hidden).not_(), shown)
        is_plain = all(table_sql.schema.find(each.measure.column)[-1].plain for each in members)
        return select.group_by("span", "which", "common", copy=False), [
            Value(exp.column("which")),
            Value(shown, str),
            Value(exp.Count(this=exp.column("common"))),
            *(Value(terms.finished(total)) for total in _totals(dialect, is_plain)),
        ]

    def verify(self) -> None:
        self._segments().key()

    def cells(self, rows: Sequence[Cells]) -> Cells:
        columns = list(zip(*rows, strict=True))
        totals = TextCells._make([*map(sum, columns[2:]), (), (), ()])
        common = [(value, own[0]) for value, is_common, *own in rows if is_common]
        if self.measure.hidden:
            return self.measure.with_values(totals, {}, [rows for _, rows in common])
        return self.measure.with_values(totals, dict(common), [])

    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        return self._segments().closer_look(spans)

    def _segments(self) -> SegmentsSql:
        measure = Segments(self.measure.column, filters=self.measure.filters)
        return SegmentsSql(measure, self.table_sql, self.at)


@cache
def _number_aggregates(dialect: Dialect, kind: Kind) -> list[tuple[str, ValueType]]:
    """The measured values of `NumberCells`, for `_ANY_COLUMN`."""
    column = exp.column(_ANY_COLUMN)
    number = exp.cast(column, "double")  # the least integer has no absolute value
    size: exp.Expr = exp.Abs(this=number)
    if kind is Kind.DECIMAL and dialect.decimal_size:
        size = terms.fill(dialect.decimal_size, dialect, x=column)
    is_present: exp.Expr = column.is_(exp.Null()).not_()
    is_negative: exp.Expr = column < 0
    is_sized: exp.Expr = column.neq(0)
    if kind is not Kind.INTEGER:
        is_present = size < exp.Literal.number("1e308")  # neither NaN nor infinite
        is_negative, is_sized = is_present.and_(is_negative), is_present.and_(is_sized)
    sized = when(is_sized, column)
    is_stuck = exp.Min(this=sized).eq(exp.Max(this=sized.copy()))
    values = [
        Value(count()),
        Value(count() - count(is_present)),
        Value(count(column.eq(0))),
        Value(count(is_negative)),
        Value(count(column.eq(-1))),
        Value(exp.Avg(this=when(is_sized, exp.Ln(this=size))), float),
        Value(exp.Case().when(is_stuck, "1").else_("0")),
    ]
    return [(terms.render(value.sql, dialect), value.type) for value in values]


@cache
def _common(dialect: Dialect) -> str:
    common: exp.Expr = exp.maybe_parse(f"CASE WHEN {_IS_COMMON} THEN segment END AS common")
    return terms.render(common, dialect)


@cache
def _totals(dialect: Dialect, is_plain: bool) -> list[str]:
    """`is_plain` says that no column has a collation."""
    exact: exp.Expr = exp.column("segment")
    if not is_plain:
        exact = terms.fill(dialect.exact_text, dialect, x=exact)
    totals = (exp.replace_placeholders(exp.maybe_parse(each), exact=exact) for each in _TOTALS)
    return [terms.render(total, dialect) for total in totals]
