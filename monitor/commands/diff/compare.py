"""Compares two tables in their engine: count each partition's rows, then compare in batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from tablewatch.checks.periods import ALL, BEGINNING, END, EPOCH, Span, parse_label, to_wall
from tablewatch.checks.schema import ColumnError
from tablewatch.monitor.commands.diff import batches, bridge, columns, sides
from tablewatch.monitor.commands.diff.difference import Difference, Tally
from tablewatch.monitor.commands.diff.sides import Pair, Side
from tablewatch.monitor.commands.diff.statements import UNDATED, Statements, Tolerance
from tablewatch.monitor.engines.engine import Engine, Row
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql import user

_YEARS = range(1900, 9000)
"""A date outside these is a placeholder, and counts as none."""
_NO_DATE = Span(END, END, "undated")


@dataclass(frozen=True)
class Request:
    """The comparison that the user asked for."""

    pair: Pair
    key: Sequence[str]
    ignore: Sequence[str]
    tolerance: Tolerance | None
    first: str | None
    last: str | None
    where: str | None

    @property
    def scope(self) -> str:
        parts = {"from": self.first, "to": self.last, "where": self.where}
        return "".join(f" {word} {value}" for word, value in parts.items() if value)


def compare(
    engines: Sequence[Engine[Any]], request: Request, at: datetime, advance: Callable[[float], None]
) -> Difference:
    """`engines` are A's and B's, and `advance` is told of each share that is done."""
    a, b = engines
    work = partial(_compare, engines, request, at, advance)
    if a is b:
        return a.undisturbed(work)
    bridge.require_embedded(a, b)
    return a.undisturbed(lambda: b.undisturbed(work))


def _compare(
    engines: Sequence[Engine[Any]], request: Request, at: datetime, advance: Callable[[float], None]
) -> Difference:
    engine, cost = engines[0], Cost()

    def execute(sql: str) -> Sequence[Row]:
        rows = engine.execute(sql, cost, at)
        cost.queries += 1
        return rows

    both = sides.describe(engines, request.pair, at, cost)
    try:
        reach = _range(both, request)
        both = [sides.widened(side, reach) for side in both]
        schemas = [side.table_sql.schema for side in both]
        matched = columns.match(schemas, request.pair.labels, request.key, request.ignore)
        statements = _statements(engine, both, reach, matched, request)
    except ValueError as error:
        raise UserError(str(error)) from None
    difference = Difference(*request.pair.labels, matched, request.scope, cost)

    with engine.connected(), bridge.within_reach(engine, both[1], reach) as second:
        statements = replace(statements, sides=(both[0], second))
        grain, keyed = _grain(both, matched), bool(request.key)
        no_date = _NO_DATE if grain else ALL
        tallies = _census(execute(statements.census(grain)), both, grain)
        sizes = {span: tally.rows_a + tally.rows_b for span, tally in sorted(tallies.items())}
        total, undated = sum(sizes.values()), sizes.pop(no_date, 0)
        for batch in batches.cut(statements, sizes, undated) if total else ():
            rows = batches.run(statements, batch, keyed, execute)
            for index, *figures in rows:
                is_dated = index is not None and UNDATED < index < len(batch.spans)
                tally = tallies[batch.spans[index] if is_dated else no_date]
                _add_figures(difference, tally, statements, figures, keyed)
            advance(batch.rows / total)
    difference.partitions = {span.label: tallies[span] for span in sorted(tallies)}
    cost.partitions_scanned = len(tallies)
    return difference


def _add_figures(
    difference: Difference, tally: Tally, statements: Statements, figures: list[int], keyed: bool
) -> None:
    only_in_a, only_in_b, changed, *changes = figures
    tally.only_in_a += only_in_a
    tally.only_in_b += only_in_b
    if keyed:
        tally.changed += changed
        for column, times in zip(statements.values, changes, strict=True):
            if times:
                difference.changes[column.name] += times
    else:  # a row is then all that it holds, so one that changed is another row
        tally.only_in_a += changed
        tally.only_in_b += changed


def _statements(
    engine: Engine[Any], both: list[Side], reach: Span, matched: columns.Columns, request: Request
) -> Statements:
    key, values = matched.key, matched.values
    if not request.key:
        key = tuple(column for column in values if not (request.tolerance and column.fractional))
        values = tuple(column for column in values if column not in key)
    if request.where:
        try:
            user.condition(request.where, engine.source.dialect.name)
        except ValueError as error:
            raise ValueError(f"--where: {error}") from None
    filters = (request.where,) if request.where else ()
    return Statements(engine, both, reach, filters, key, values, request.tolerance)


def _range(both: list[Side], request: Request) -> Span:
    if request.first is None and request.last is None:
        return ALL
    for side in both:
        try:
            side.table_sql.partitions().ordered(EPOCH)
        except ColumnError as error:
            raise ValueError(f"{side.table.name}: {error}: use --where for a range") from None
    calendar = both[0].table.calendar

    def covered(label: str) -> Span:
        """A label such as 2026-06 covers every partition that starts in it."""
        start, (_, period) = calendar.parse(label), parse_label(label)
        if start.year not in _YEARS:
            raise ValueError(f'"{label}" is outside the years {_YEARS[0]} to {_YEARS[-1]}')
        last = calendar.floor(period.shift(start, 1) - timedelta(seconds=1))
        return Span(calendar.span(start).start, calendar.span(last).end)

    start = BEGINNING if request.first is None else covered(request.first).start
    end = END if request.last is None else covered(request.last).end
    if start >= end:
        raise ValueError("--from is after --to")
    return Span(start, end)


def _grain(both: list[Side], matched: columns.Columns) -> timedelta | None:
    """A length that divides every partition; None if rows cannot be told apart by partition."""
    table = both[0].table
    if table.partition is None:
        return None
    compared = {column.name for column in (*matched.key, *matched.values)}
    try:
        time_columns = [side.table_sql.partitions() for side in both]
        for time_column in time_columns:
            time_column.ordered(EPOCH)
    except ColumnError:
        return None
    for name in table.partition.time.columns:
        path = both[0].table_sql.schema.find(name)
        if not path[0].hidden and columns.name_of(path) not in compared:
            return None
    if table.timezone.key != "UTC" and any(time_column.zoned for time_column in time_columns):
        return timedelta(minutes=15)  # every zone's offset is a multiple
    return min(table.partition.every.length, timedelta(days=1))


def _census(rows: Sequence[Row], both: list[Side], grain: timedelta | None) -> dict[Span, Tally]:
    tallies: dict[Span, Tally] = defaultdict(Tally)
    calendar = both[0].table.calendar
    time_columns = [side.table_sql.partitions() for side in both if grain]
    for side, tick, number in rows:
        span = _NO_DATE if grain else ALL
        if grain and tick is not None:
            position = time_columns[side].position(BEGINNING) + tick * (
                grain // timedelta(milliseconds=1)
            )
            if (moment := time_columns[side].moment(position)).year in _YEARS:
                span = calendar.span(calendar.floor(to_wall(moment, calendar.zone)))
        tallies[span].rows_a += 0 if side else number
        tallies[span].rows_b += number if side else 0
    return tallies
