"""The SQL that every way of comparing shares: each side's rows, and when two values differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from sqlglot import exp

from tablewatch.checks.periods import ALL, BEGINNING, END, Span
from tablewatch.monitor.commands.diff.columns import Column
from tablewatch.monitor.commands.diff.sides import Side
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.table_sql import RELATION
from tablewatch.monitor.sql.time_column import TimeColumnSql

UNDATED = -1
_SIGNS = (1, -1)


class Tolerance(NamedTuple):
    """The amount by which two numbers may differ and still count as equal."""

    amount: float
    relative: bool


class Batch(NamedTuple):
    """The rows that one statement compares."""

    reach: Span
    """Batches tile all time, so that no row is missed. Undated rows go with the first."""
    spans: tuple[Span, ...]
    """The partitions in it that have rows."""
    rows: int
    """Of both tables, in all slices."""
    slice: int = 0
    slices: int = 1
    """DuckDB takes a large partition in slices, by a hash that keeps equal keys together."""


@dataclass(frozen=True)
class Statements:
    """A builder of one comparison's SQL."""

    engine: Engine[Any]
    sides: Sequence[Side]
    range: Span
    filters: tuple[str, ...]
    key: Sequence[Column]
    values: Sequence[Column]
    tolerance: Tolerance | None

    @property
    def key_names(self) -> list[str]:
        return [f"k{number}" for number in range(len(self.key))]

    @property
    def value_names(self) -> list[str]:
        return [f"v{number}" for number in range(len(self.values))]

    def census(self, grain: timedelta | None) -> str:
        """Rows of (side, tick, count). A tick is so many `grain`s since the beginning of time."""
        selects = []
        for number, side, rows in self._each_side():
            if grain is None:
                selects.append(rows.select(f"{number} AS side", "0 AS tick", "COUNT(*) AS n"))
                continue
            time_column, dialect = side.table_sql.partitions(), side.table_sql.dialect
            since = time_column.millis() + -time_column.position(BEGINNING)
            step = exp.Literal.number(grain // timedelta(milliseconds=1))
            tick = exp.alias_(terms.fill(dialect.divide, dialect, x=since, y=step), "tick")
            selects.append(rows.select(f"{number} AS side", tick, "COUNT(*) AS n").group_by("2"))
        return self.render(exp.union(*selects, distinct=False), ALL)

    def rows(self, batch: Batch) -> Iterator[exp.Select]:
        """Of A, then of B: `side` (1 or -1), `span` (an index), the key and the values."""
        for number, side, rows in self._each_side():
            span: exp.Expr = exp.Literal.number(UNDATED)
            if batch.spans:
                time_column = side.table_sql.partitions()
                dated = _between(time_column, Span(batch.spans[0].start, batch.spans[-1].end))
                span = exp.Case().when(exp.and_(*dated), time_column.index(batch.spans)).else_(span)
                bounds = _between(time_column, batch.reach)
                if bounds and batch.reach.start == BEGINNING:
                    value, _ = time_column.ordered(batch.reach.end)
                    bounds = [exp.or_(*bounds, value.is_(exp.Null()))]
                rows.where(*bounds, copy=False)
            columns = (column.value(number, side.table_sql) for column in (*self.key, *self.values))
            named = map(exp.alias_, (span, *columns), ("span", *self.key_names, *self.value_names))
            yield rows.select(f"{_SIGNS[number]} AS side", *named)

    def sliced(self, rows: exp.Query, batch: Batch) -> exp.Select:
        """FROM and WHERE for the batch's slice of `rows`."""
        mine = f"hash({', '.join(self.key_names)}) % {batch.slices} = {batch.slice}"
        return over(rows).where(mine if batch.slices > 1 else None, copy=False)

    def differs(self, a: str, b: str, column: Column) -> exp.Expr:
        distinct = f"{a} IS DISTINCT FROM {b}"
        if not (self.tolerance and column.fractional):
            return exp.condition(distinct)
        a, b = (f"CAST({value} AS DOUBLE)" for value in (a, b))
        amount, relative = self.tolerance
        # Strictly less, since an infinite difference is no more than a share of infinity.
        limit = f"< {amount!r} * ABS({a})" if relative else f"<= {amount!r}"
        return exp.condition(f"{distinct} AND NOT COALESCE(ABS({a} - {b}) {limit}, FALSE)")

    def render(self, query: exp.Query, reach: Span) -> str:
        sql = terms.render(query, self.engine.source.dialect)
        read = Span(max(reach.start, self.range.start), min(reach.end, self.range.end))
        for number, side in enumerate(self.sides):
            sql = sql.replace(f"{RELATION}_{number}", side.relation(read))
        return sql

    def _each_side(self) -> Iterator[tuple[int, Side, exp.Select]]:
        for number, side in enumerate(self.sides):
            rows = side.table_sql.rows([self.range], self.filters)
            yield number, side, rows.from_(exp.table_(f"{RELATION}_{number}", alias="t"))


def over(query: exp.Query) -> exp.Select:
    return exp.Select().from_(query.subquery("q", copy=False), copy=False)


def any_of(conditions: Sequence[exp.Expr]) -> exp.Expr:
    """A balanced tree: parsers overflow on a chain as long as a wide table."""
    half = len(conditions) // 2
    if not half:
        return conditions[0] if conditions else exp.false()
    return exp.or_(any_of(conditions[:half]), any_of(conditions[half:]))


def _between(time_column: TimeColumnSql, span: Span) -> list[exp.Expr]:
    bounds: list[exp.Expr] = []
    if span.start != BEGINNING:
        value, start = time_column.ordered(span.start)
        bounds.append(value >= start)
    if span.end != END:
        value, end = time_column.ordered(span.end)
        bounds.append(value < end)
    return bounds
