"""What the least and greatest values in some rows say about their times."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, tzinfo
from typing import Any, NamedTuple

from tablewatch.checks.formats import Format
from tablewatch.checks.measures import Newest
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import (
    ALL,
    UNDATED,
    Span,
    from_millis,
    from_wall,
    repeats_after,
    to_millis,
    to_wall,
)
from tablewatch.checks.table import Table

_TRUNCATED = 16
"""Iceberg cuts the bounds of a text column to this length."""


class Bounds(NamedTuple):
    """The least and the greatest value of one column. With no `low`, every value is NULL."""

    low: Any
    high: Any
    nulls: int | None = 0
    """None if unknown."""
    tight: bool = True
    """Whether some row holds `high`."""

    @classmethod
    def of(cls, low: Any, high: Any, nulls: int | None, rows: int) -> "Bounds | None":
        """From a writer's statistics, any of which may be absent."""
        if low is None or high is None:
            return cls(None, None, rows) if nulls == rows else None
        if isinstance(low, str) and max(len(low), len(high)) >= _TRUNCATED:
            return None
        return cls(low, high, nulls)


class Placement(NamedTuple):
    """Where some rows lie in time, as far as their bounds tell."""

    span: Span
    whole: bool
    """False if there may also be undated rows, so that the rows in `span` are not all of them."""
    newest: dict[tuple[str, ...], Span]


class TimeColumns:
    """The time columns that a table's checks ask about."""

    def __init__(self, table: Table) -> None:
        self.zone = table.timezone
        self.partition = table.partition.time if table.partition else None
        measures = (m for check in table.checks for m in check.measures(table.calendar))
        asked = {measure.time for measure in Newest.among(measures)}
        # `Piece.newest` is by column, so it cannot serve one that is read in two formats.
        self.times = [t for t in asked if sum(t.columns == other.columns for other in asked) == 1]
        self._every = {*self.times, *filter(None, [self.partition])}
        self.columns = sorted({column for time in self._every for column in time.columns})
        self.identity = self.zone, self.partition, frozenset(self.times)

    def place(self, known: Mapping[str, Bounds | None]) -> Placement:
        """From the bounds of each of `columns`."""
        found = {t: _ends([known[c] for c in t.columns], t, self.zone) for t in self._every}
        newest = {}
        for time in self.times:
            bounds = [known[column] for column in time.columns]
            is_tight, ends = all(each and each.tight for each in bounds), found[time]
            if is_tight and ends and not _is_ambiguous(bounds, ends[1], self.zone):
                newest[time.columns] = ends[1]
        if not self.partition:
            return Placement(ALL, True, newest)
        bounds = [known[column] for column in self.partition.columns]
        if any(each and each.low is None for each in bounds):
            return Placement(UNDATED, True, newest)
        if not (ends := found[self.partition]):
            return Placement(ALL, True, newest)
        span = Span(ends[0].start, ends[1].end)
        return Placement(span, all(each and each.nulls == 0 for each in bounds), newest)


def _ends(
    bounds: Sequence[Bounds | None], time: TimeColumn, zone: tzinfo
) -> tuple[Span, Span] | None:
    """What the earliest and the latest value stand for, if the bounds tell."""
    lows = [each.low if each else None for each in bounds]
    highs = [each.high if each else None for each in bounds]
    if None in lows or not (lows == highs or _is_ordered(lows, time.format)):
        return None
    try:
        first, last = _span(lows, time, zone), _span(highs, time, zone)
    except (ValueError, OverflowError):
        return None
    return (first, last) if first <= last and last.start < last.end else None


def _is_ambiguous(bounds: Sequence[Bounds | None], newest: Span, zone: tzinfo) -> bool:
    """Among wall times that the clocks show twice, the greatest need not be the newest."""
    is_instant = any(getattr(each and each.high, "tzinfo", None) for each in bounds)
    return not is_instant and bool(repeats_after(to_wall(newest.start, zone), zone))


def _is_ordered(values: Sequence[Any], format: Format | None) -> bool:
    """Text is left out, because what lies between two valid values need not be one."""
    sorts = format is not None and format.sorts and isinstance(values[0], int)
    return len(values) == 1 and (isinstance(values[0], date) or sorts)


def _span(values: Sequence[Any], time: TimeColumn, zone: tzinfo) -> Span:
    if isinstance(values[0], datetime):
        moment = values[0] if values[0].tzinfo else from_wall(values[0], zone)
        millis = to_millis(moment)
        return Span(from_millis(millis), from_millis(millis + 1))
    if isinstance(values[0], date) and len(values) == 1:
        return Format().span(values[0].isoformat(), zone)
    if not isinstance(values[0], str) and not time.format:
        raise ValueError("a number needs a format")
    return time.span(dict(zip(time.columns, map(str, values), strict=True)), zone)
