"""Compiles a table's measures into *branches*, the SELECTs of which a statement is the union.

Aggregates over the same spans and filters share a branch, so each column is read only in the
partitions that need it. A branch selects `span`, an index into its spans, then `v0` and so on.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlglot import exp

from tablewatch.checks.measures import Cells, Measure, Sample
from tablewatch.checks.periods import ALL, EPOCH, Span
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.base import (
    AggregateSql,
    ListingSql,
    MeasureSql,
    QuerySql,
    Value,
    ValueType,
)
from tablewatch.monitor.sql.measures.registry import sql_of
from tablewatch.monitor.sql.stability import is_stable
from tablewatch.monitor.sql.table_sql import TableSql

Spans = tuple[Span, ...]
Need = tuple[Measure[Any], Spans]
_MOST_FUSED = 200
"""Measures in one SELECT. Each has up to seven values, and PostgreSQL takes 1,664 in all."""


@dataclass(frozen=True, eq=False)
class Branch:
    """One SELECT, in which `RELATION` stands for the table."""

    sql: str
    spans: Spans
    types: tuple[ValueType, ...]
    measures: tuple[Measure[Any], ...]
    read: Callable[[Sequence[Cells]], Sequence[Cells]]
    """Turns the values in a span's rows into the cells of each measure."""
    aggregation: exp.Select | None = None
    """The same SELECT, if it is one plain aggregation."""
    is_listing: bool = False


@lru_cache(maxsize=256)
def compile_branches(
    table_sql: TableSql, needs: tuple[Need, ...], at: datetime
) -> tuple[Branch, ...]:
    aggregates = []
    queries: list[Branch] = []
    listings: dict[tuple[Hashable, Spans], list[ListingSql[Any]]] = defaultdict(list)
    for measure, spans in needs:
        sql = sql_of(measure)(measure, table_sql, at).cheapest()
        if isinstance(sql, AggregateSql):
            aggregates.append((sql, spans))
        elif isinstance(sql, QuerySql):
            parts = [(span,) for span in spans] if sql.one_span_at_a_time else [spans]
            queries += (_query(sql, part) for part in parts)
        elif isinstance(sql, ListingSql):
            listings[(type(sql), measure.filters, sql.sharing), spans].append(sql)
    listed = (_listing(tuple(members), spans) for (_, spans), members in listings.items())
    return (*_fused(aggregates), *queries, *listed)


@lru_cache(maxsize=16_384)
def verify(table_sql: TableSql, measure: Measure[Any]) -> bool:
    """Whether a measurement holds while its rows do. Raises ValueError if it cannot be taken."""
    _verify_rows(table_sql, measure.filters)
    sql = sql_of(measure)(measure, table_sql).cheapest()
    sql.verify()
    return all(map(is_stable, sql.user_sql()))


@lru_cache(maxsize=4_096)
def _verify_rows(table_sql: TableSql, filters: tuple[str | Sample, ...]) -> None:
    if table_sql.time:
        table_sql.partitions().ordered(EPOCH)
    table_sql.rows([ALL], filters)


@lru_cache(maxsize=16_384)
def revision(table_sql: TableSql, measure: Measure[Any]) -> str:
    return sql_of(measure)(measure, table_sql).revision()


def _fused(needs: list[tuple[AggregateSql[Any], Spans]]) -> Iterator[Branch]:
    groups: dict[tuple[object, Spans], list[AggregateSql[Any]]] = defaultdict(list)
    # An aggregate that reads no column goes last, and joins any branch that covers its spans.
    for sql, spans in sorted(needs, key=lambda need: (not need[0].reads_columns, -len(need[1]))):
        filters = sql.measure.filters
        if not sql.reads_columns:
            covering = (s for f, s in groups if f == filters and set(spans) <= set(s))
            spans = next(covering, spans)
        groups[filters, spans].append(sql)
    for (_, spans), members in groups.items():
        for first in range(0, len(members), _MOST_FUSED):
            yield _aggregation(tuple(members[first : first + _MOST_FUSED]), spans)


@lru_cache(maxsize=256)
def _aggregation(members: tuple[AggregateSql[Any], ...], spans: Spans) -> Branch:
    values: list[Value] = []
    places = []
    for sql in members:
        start = len(values)
        values += sql.aggregates()
        places.append((sql, slice(start, len(values))))

    def read(rows: Sequence[Cells]) -> list[Cells]:
        return [sql.cells(rows[0][place]) for sql, place in places]

    select = members[0].by_span(spans)
    return replace(_branch(members, spans, select, values, read), aggregation=select)


@lru_cache(maxsize=256)
def _query(sql: QuerySql[Any], spans: Spans) -> Branch:
    return _branch([sql], spans, *sql.query(spans), read=lambda rows: rows)


@lru_cache(maxsize=256)
def _listing(members: tuple[ListingSql[Any], ...], spans: Spans) -> Branch:
    def read(rows: Sequence[Cells]) -> list[Cells]:
        own = defaultdict(list)
        for number, *values in rows:
            own[number].append(values)
        return [sql.cells(own[n]) if own[n] else sql.measure.empty for n, sql in enumerate(members)]

    branch = _branch(members, spans, *members[0].query(members, spans), read=read)
    return replace(branch, is_listing=True)


def _branch(
    members: Sequence[MeasureSql[Any]],
    spans: Spans,
    select: exp.Select,
    values: list[Value],
    read: Callable[[Sequence[Cells]], Sequence[Cells]],
) -> Branch:
    """Adds `values` to `select` itself."""
    select.select(*(v.sql.as_(f"v{n}", copy=False) for n, v in enumerate(values)), copy=False)
    sql, types = terms.render(select, members[0].table_sql.dialect), tuple(v.type for v in values)
    return Branch(sql, spans, types, tuple(member.measure for member in members), read)
