"""Stretches of time, and the hours, days, weeks and months that they are cut into.

A *wall* time is a naive datetime as a clock in the table's zone shows it. Every other datetime
is an instant in UTC.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from typing import NamedTuple

from tablewatch.checks.fields import parse_date

BEGINNING = datetime(1, 1, 2, tzinfo=UTC)
END = datetime(9999, 12, 30, tzinfo=UTC)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MINUTE = timedelta(minutes=1)


def to_millis(moment: datetime) -> int:
    return (moment - EPOCH) // _MILLISECOND


def from_millis(millis: int) -> datetime:
    return EPOCH + _MILLISECOND * min(max(millis, _FIRST_MILLI), _LAST_MILLI)


_FIRST_MILLI, _LAST_MILLI = to_millis(BEGINNING), to_millis(END)


def to_wall(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def from_wall(wall: datetime, zone: tzinfo) -> datetime:
    """Where the clocks show `wall` twice, the first time."""
    return wall.replace(tzinfo=zone).astimezone(UTC)


def repeats_after(wall: datetime, zone: tzinfo) -> timedelta:
    """How much later the clocks show `wall` again, having gone back. Zero if they do not."""
    return max(from_wall(wall.replace(fold=1), zone) - from_wall(wall, zone), timedelta(0))


def latest_wall(moment: datetime, zone: tzinfo) -> datetime:
    """The latest time that the clocks have shown by `moment`. While they repeat, it has passed."""
    wall = to_wall(moment, zone)
    if moment.astimezone(zone).fold:
        wall = wall.replace(second=59, microsecond=999_999)
        while repeats_after(wall + _MINUTE, zone):
            wall += _MINUTE
    return wall


class Span(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime = BEGINNING
    end: datetime = END
    label: str = ""

    @property
    def is_all_time(self) -> bool:
        """Whether it has neither a start nor an end, whatever its label."""
        return self.start == BEGINNING and self.end == END

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


ALL = Span(label="all")
"""The one partition of a table that has no `partition`. It includes rows with no date."""
UNDATED = Span(BEGINNING, BEGINNING + _MILLISECOND)
"""Where rows with a NULL partition column lie: inside `ALL`, and in no partition."""


class Period(StrEnum):
    """A unit of the calendar, which is counted in wall times."""

    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def floor(self, wall: datetime, weekday: int = 0) -> datetime:
        wall = wall.replace(minute=0, second=0, microsecond=0)
        if self is Period.HOUR:
            return wall
        if self is Period.MONTH:
            return wall.replace(day=1, hour=0)
        back = (wall.weekday() - weekday) % 7 if self is Period.WEEK else 0
        return wall.replace(hour=0) - timedelta(days=back)

    def shift(self, start: datetime, periods: int) -> datetime:
        if self is Period.MONTH:
            year, month = divmod(start.year * 12 + start.month - 1 + periods, 12)
            return start.replace(year=year, month=month + 1)
        return start + self.length * periods

    @property
    def length(self) -> timedelta:
        """For a month, the longest."""
        return _LENGTHS[self]

    def label(self, start: datetime) -> str:
        return start.isoformat()[: _LABEL_LENGTHS[self]]


_LENGTHS = dict(zip(Period, (timedelta(hours=n) for n in (1, 24, 168, 744)), strict=True))
_LABEL_LENGTHS = dict(zip(Period, (13, 10, 10, 7), strict=True))


def parse_label(text: str) -> tuple[datetime, Period]:
    """The wall time at which a label starts, and the period that its spelling implies."""
    timed = re.fullmatch(r"(.*)[Tt ](\d\d?)(?::(\d\d)(?::00)?)?", text.strip())
    day, hour, minute = timed.groups() if timed else (text.strip(), "", "")
    start = datetime(*parse_date(day).timetuple()[:3], int(hour or 0), int(minute or 0))
    if hour:
        return start, Period.HOUR
    return start, Period.MONTH if re.fullmatch(r"\d{4}\D\d+", day) else Period.DAY
