"""The queries with which inference looks at a table. Tables of one shape share them."""

from datetime import datetime, timedelta
from functools import lru_cache

from sqlglot import exp

from tablewatch.checks import names
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import ALL, Span
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.table_sql import RELATION, TableSql


def some_values(column: str, dialect: Dialect) -> str:
    value = exp.column(column, quoted=True)
    select = exp.select(exp.cast(value, "text")).from_(RELATION).where(value.is_(exp.null()).not_())
    return terms.render(select.limit(100), dialect)


@lru_cache(maxsize=256)
def rows_by_day(
    table_sql: TableSql, where: str | None, until: datetime, summed: tuple[str, ...] = ()
) -> str:
    """Each day's number since 1970, its rows, and the sums of some of its columns."""
    day = _ticks(table_sql, timedelta(days=1))
    select = table_sql.rows([Span(end=until)], [where] if where else [])
    select = select.select(day.as_("day"), exp.Count(this=exp.Star()).as_("rows"))
    for number, column in enumerate(summed):
        total = exp.Sum(this=table_sql.column(names.join(column)))
        select = select.select(exp.cast(total, "bigint").as_(f"sum{number}"))
    return terms.render(select.group_by(exp.Literal.number(1)), table_sql.dialect)


def last_time(table_sql: TableSql, column: str, before: datetime) -> str:
    """The latest of a column's times before a moment, in milliseconds. 0 if it has none."""
    time = table_sql.time_column(TimeColumn((column,)))
    value, bound = time.ordered(before)
    latest = exp.func("coalesce", exp.Max(this=time.millis()), exp.Literal.number(0))
    select = table_sql.rows([ALL], []).where(value < bound).select(exp.cast(latest, "bigint"))
    return terms.render(select, table_sql.dialect)


@lru_cache(maxsize=256)
def hashed_sample(
    table_sql: TableSql,
    where: str | None,
    step: timedelta | None,
    columns: tuple[str, ...],
    rows: int,
) -> str:
    """How many steps after 1970 each of the first rows lies, and the hashes of its columns."""
    tick = _ticks(table_sql, step) if step else exp.Literal.number(0)
    dialect, values = table_sql.dialect, map(table_sql.groupable, map(names.join, columns))
    hashes = (terms.fill(dialect.hash(["x"]), dialect, x=value) for value in values)
    select = table_sql.rows([ALL], [where] if where else []).limit(rows)
    named = (each.as_(f"c{n}", copy=False) for n, each in enumerate([tick, *hashes]))
    return terms.render(select.select(*named, copy=False), table_sql.dialect)


def _ticks(table_sql: TableSql, step: timedelta) -> exp.Expr:
    """0 for a row with no time."""
    dialect, millis = table_sql.dialect, exp.Literal.number(step // timedelta(milliseconds=1))
    ticks = terms.fill(dialect.divide, dialect, x=table_sql.partitions().millis(), y=millis)
    return exp.cast(exp.func("coalesce", ticks, exp.Literal.number(0)), "bigint")
