"""Looks at an embedded engine's data for a table's time column and its key."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy
from sqlglot import exp

from checks import names
from checks.periods import ALL, Span
from checks.schema import TIMES, Field, Kind
from checks.table import Table
from monitor.engines import hive
from monitor.engines.embedded import EmbeddedEngine
from monitor.engines.engine import Engine
from monitor.engines.layout import Layout
from monitor.sql import terms
from monitor.sql.shape import RELATION

_SAMPLE_ROWS = 200_000
_MOST_CANDIDATES = 16
_LONGEST_KEY = 4
_LEAST_ROWS = 20
_NEARLY_UNIQUE = 0.95
"""An id that repeats a little is a key with a fault, which the check should then report."""
_ID = r"(.*_)?(id|uuid|guid|key)"
_DATE_NAME = r"(.*_)?(date|day|dt|ds|month|snapshot)"
_NOT_ARRIVAL = r"updated|modified|deleted|birth|expir|due|valid"
_AMOUNT = (
    r"count|total|sum|amount|price|value|qty|quantity|size|time|delay|distance|^n(um)?_|^n$|s$"
)
_MILLIS_PER_DAY = 86_400_000


def time_columns(engine: Engine[Any], layout: Layout) -> Iterator[dict[str, Any]]:
    """`partition` settings worth trying, the likeliest first."""
    fields = [f for f in layout.facts.schema.fields if not re.search(_NOT_ARRIVAL, f.name.lower())]
    for field in sorted(fields, key=lambda field: field.kind is not Kind.DATE):
        column = names.join(field.name)
        if field.kind in TIMES:
            yield {"column": column}
        elif field.kind in (Kind.TEXT, Kind.INTEGER) and re.fullmatch(
            _DATE_NAME, field.name.lower()
        ):
            quoted = terms.quote(engine.source.dialect, field.name)
            sql = f"SELECT {quoted}::TEXT FROM {engine.relation(layout, [ALL])} LIMIT 100"
            if spelling := hive.spelling_of([v for (v,) in _embedded(engine).fetch(sql) if v]):
                yield {"column": column, **spelling}


def days(engine: Engine[Any], table: Table, layout: Layout, at: datetime) -> list[datetime]:
    """The midnights of the days that have rows, up to `at`."""
    shape = engine.shape(table, layout)
    day = exp.IntDiv(
        this=shape.partitions().millis(), expression=exp.Literal.number(_MILLIS_PER_DAY)
    )
    select = shape.rows([Span(end=at)], []).select(day).distinct()
    numbers = sorted(n for (n,) in _fetch(engine, layout, select) if n is not None and n > 0)
    return [datetime(1970, 1, 1) + timedelta(days=number) for number in numbers]


def key(engine: Engine[Any], table: Table, layout: Layout, at: datetime) -> list[str]:
    """The fewest likely columns that tell a partition's rows apart, in a sample of the table."""
    shape = engine.shape(table, layout)
    taken = table.partition.time.columns if table.partition else ()
    fields = [f for f in layout.facts.schema.fields if _can_be_key(f) and f.name not in taken]
    fields = sorted(fields, key=lambda field: not _is_id(field))[:_MOST_CANDIDATES]
    if not fields:
        return []
    period: exp.Expr = exp.Literal.number(0)
    if table.partition:
        step = min(table.partition.every.length // timedelta(milliseconds=1), _MILLIS_PER_DAY)
        period = exp.IntDiv(this=shape.partitions().millis(), expression=exp.Literal.number(step))
    hashed = [period, *(shape.column(names.join(field.name)) for field in fields)]
    select = shape.rows([ALL], []).limit(_SAMPLE_ROWS)
    select = select.select(*(exp.func("hash", e).as_(f"h{n}") for n, e in enumerate(hashed)))
    found = _fetch(engine, layout, select, lambda cursor: cursor.fetchnumpy())
    so_far, *columns = found.values()
    rows = len(so_far)

    def distinct(hashes: Any) -> int:
        ordered = numpy.sort(so_far * numpy.uint64(31) + hashes)
        return 1 + int(numpy.count_nonzero(ordered[1:] != ordered[:-1]))

    if rows < _LEAST_ROWS:
        return []
    candidates = dict(zip(fields, columns, strict=True))
    ids = {field: distinct(hashes) for field, hashes in candidates.items() if _is_id(field)}
    if ids and ids[best := max(ids, key=ids.__getitem__)] >= _NEARLY_UNIQUE * rows:
        return [best.name]
    chosen: list[str] = []
    while candidates and len(chosen) < _LONGEST_KEY:
        counts = {field: distinct(hashes) for field, hashes in candidates.items()}
        best = max(counts, key=counts.__getitem__)
        chosen.append(best.name)
        if counts[best] == rows:
            return chosen
        so_far = so_far * numpy.uint64(31) + candidates.pop(best)
    return []


def _is_id(field: Field) -> bool:
    return bool(re.fullmatch(_ID, field.name.lower()))


def _can_be_key(field: Field) -> bool:
    if field.kind is Kind.INTEGER:
        return _is_id(field) or not re.search(_AMOUNT, field.name.lower())
    return field.kind in (Kind.TEXT, Kind.BOOLEAN)


def _embedded(engine: Engine[Any]) -> EmbeddedEngine[Any]:
    assert isinstance(engine, EmbeddedEngine)
    return engine


def _fetch(engine: Engine[Any], layout: Layout, select: exp.Select, *read: Any) -> Any:
    sql = terms.render(select, engine.source.dialect)
    return _embedded(engine).fetch(sql.replace(RELATION, engine.relation(layout, [ALL])), *read)
