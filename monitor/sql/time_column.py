"""A time column in SQL, however it is written."""

from collections.abc import Callable
from copy import copy
from datetime import UTC, datetime, time
from functools import lru_cache, reduce
from typing import Self
from zoneinfo import ZoneInfo

from sqlglot import exp

from tablewatch.checks.formats import Format
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import (
    BEGINNING,
    END,
    Period,
    from_millis,
    from_wall,
    to_millis,
    to_wall,
)
from tablewatch.checks.schema import NUMBERS, TIMES, ColumnError, Kind, Schema
from tablewatch.monitor.sql import literals, terms, time_text
from tablewatch.monitor.sql.dialect import Dialect

_MOST_MILLIS = 9 * 10**18
"""Near the largest 64-bit integer."""


class TimeColumnSql:
    """The SQL that reads and compares a table's time column.

    A *position* on it is milliseconds since 1970: in UTC if `zoned`, else on the wall clock. A
    value that is no time has the position NULL.
    """

    def __init__(self, dialect: Dialect, schema: Schema, time: TimeColumn, zone: ZoneInfo) -> None:
        self.dialect, self.zone, self.time = dialect, zone, time
        self.parts = [terms.column(schema, name) for name in time.columns]
        self.value, field = self.parts[0]
        self.kind, self.format = field.kind, time.format or Format()
        if len(self.parts) > 1:
            self._join_parts()
        elif field.kind in TIMES:
            self.format = Format()
        elif field.kind in NUMBERS and self.format == Format():
            raise ColumnError(
                f'{field.name} is {field.type}: set "format", such as epoch_seconds or "%Y%m%d"'
            )
        elif field.kind not in (*NUMBERS, Kind.TEXT):
            raise ColumnError(f"{field.name} is {field.type}, not a date or a time")
        # pandas writes 20240122 as a float if the column has a NULL.
        if self.format.pattern and self.kind in (Kind.FLOAT, Kind.DECIMAL):
            self.value, self.kind = terms.try_cast(dialect, self.value, "BIGINT"), Kind.INTEGER
        elif self.format.per_second and self.kind is Kind.TEXT:
            self.value, self.kind = terms.try_cast(dialect, self.value, "DOUBLE"), Kind.FLOAT
        self.is_iso = self.kind is Kind.TEXT and not self.format.pattern
        says_zone = self.is_iso or self.format.says_zone
        self.zoned = self.kind is Kind.INSTANT or says_zone or bool(self.format.per_second)
        self._is_mixed = self.is_iso and zone.key != "UTC"
        """Whether some rows may be instants and others wall times."""
        self.period = Period.DAY if self.kind is Kind.DATE else self.format.period

    def _join_parts(self) -> None:
        """Year, month and day read as the one integer 20240122."""
        numbers: list[exp.Expr] = []
        for part, field in self.parts:
            if self.time.is_date_and_hour and not numbers and field.kind in (Kind.DATE, Kind.TEXT):
                part = exp.func("REPLACE", exp.cast(part, "text"), "'-'", "''")
            elif field.kind not in (*NUMBERS, Kind.TEXT):
                raise ColumnError(f"{field.name} is {field.type}, not a number")
            numbers.append(terms.try_cast(self.dialect, part, "BIGINT"))
        self.value = reduce(lambda high, low: high * 100 + low, numbers)
        self.kind, self.format = Kind.INTEGER, Format(self.format.pattern.replace("-", ""))

    def readings(self) -> list[tuple[exp.Expr | None, Self]]:
        """Each way in which values are read, with the condition for the rows that are read so.

        Wall times are compared as they are written. Making them instants would go by the
        engine's rules for the zone, which may be older or newer than ours.
        """
        if not self._is_mixed:
            return [(None, self)]
        instants, walls = copy(self), copy(self)
        instants._is_mixed = walls._is_mixed = walls.zoned = False
        says_zone = time_text.says_zone(exp.cast(self.value, "text"))
        return [(says_zone, instants), (exp.not_(says_zone), walls)]

    def unreadable(self) -> exp.Expr | None:
        """True for a row whose value is no time. None if the column's type rules that out."""
        if self.kind in TIMES:
            return None
        written = [
            exp.Length(this=exp.cast(part, "text")) > 0
            if field.kind is Kind.TEXT
            else part.is_(exp.Null()).not_()
            for part, field in self.parts
        ]
        return exp.and_(*written, exp.paren(self.millis()).is_(exp.Null()))

    def position(self, moment: datetime) -> int:
        if self.zoned or moment in (BEGINNING, END):
            return to_millis(moment)
        return _wall_position(moment, self.zone, self.period)

    def moment(self, position: int) -> datetime:
        moment = from_millis(position)
        return moment if self.zoned else from_wall(moment.replace(tzinfo=None), self.zone)

    def millis(self, value: exp.Expr | None = None) -> exp.Expr:
        """The position of the column, or of an aggregate of it."""
        value = self.value if value is None else value
        if per_second := self.format.per_second:
            per_unit = max(1_000 // per_second, 1)
            most = _MOST_MILLIS // per_unit  # more would overflow, and NaN is not between
            value = exp.Case().when(value.between(-most, most), value)
            if per_second > 1_000:
                return self._divide(exp.cast(value, "bigint"), per_second // 1_000)
            if self.kind is Kind.INTEGER:
                return exp.cast(value, "bigint") * per_unit
            return exp.cast(exp.Floor(this=value * per_unit), "bigint")
        return self._millis(self._timestamp(value))

    def utc_millis(self, latest: bool) -> exp.Expr:
        """A wall time that the clocks show twice is read as the `latest` time, or the earliest."""
        if self._is_mixed:
            return self._by_reading(lambda reading: reading.utc_millis(latest))
        if self.zoned or self.zone.key == "UTC":
            return self.millis()
        instant = self._localize(self._timestamp(self.value))
        if self.period in (Period.DAY, Period.MONTH):
            return self._millis(instant)
        hour = exp.Interval(this=exp.Literal.string("1"), unit=exp.var("HOUR"))
        other = instant + hour if latest else instant - hour
        other_wall = terms.in_zone(self.dialect, self.dialect.wall_clock, other, self.zone)
        is_repeated = self._millis(other_wall).eq(self.millis())
        return self._millis(exp.Case().when(is_repeated, other).else_(instant))

    def ordered(self, moment: datetime) -> tuple[exp.Expr, exp.Expr]:
        """An expression that grows with time, and its value at `moment`.

        It is the bare column where possible, since only that lets an engine prune.
        """
        if self._is_mixed:
            return (
                self._by_reading(TimeColumnSql.millis),
                self._by_reading(lambda reading: exp.Literal.number(reading.position(moment))),
            )
        if self.kind in TIMES:
            return self.value, literals.time(self.dialect, moment, self.kind, self.zone)
        if per_second := self.format.per_second:
            return self.value, exp.Literal.number(to_millis(moment) * per_second // 1_000)
        if self._sorts:
            written = self._wall(moment).strftime(self.format.pattern)
            if self.kind is Kind.TEXT:
                return self.value, exp.Literal.string(written)
            if not written.isdecimal():
                raise ColumnError(f'the format "{self.format.pattern}" does not write a number')
            return self.value, exp.Literal.number(written)
        return self.millis(), exp.Literal.number(self.position(moment))

    def literal(self, moment: datetime) -> exp.Expr:
        """`moment` as the column would hold it."""
        if self.kind is not Kind.TEXT:
            return self.ordered(moment)[1]
        if self.format.says_zone:
            return exp.Literal.string(moment.astimezone(UTC).strftime(self.format.pattern))
        wall = self._wall(moment)
        pattern = self.format.pattern or ("%Y-%m-%dT%H:%M" if wall.time() != time() else "%Y-%m-%d")
        return exp.Literal.string(wall.strftime(pattern))

    @property
    def _sorts(self) -> bool:
        return bool(self.format.pattern) and self.format.sorts

    def _by_reading(self, read: Callable[[Self], exp.Expr]) -> exp.Expr:
        if not self._is_mixed:
            return read(self)
        (says_zone, instants), (_, walls) = self.readings()
        assert says_zone is not None
        return exp.Case().when(says_zone, read(instants)).else_(read(walls))

    def _wall(self, moment: datetime) -> datetime:
        return _floored_wall(moment, self.zone, self.period)

    def _timestamp(self, value: exp.Expr) -> exp.Expr:
        dialect, format = self.dialect, self.format
        if self.kind in TIMES:
            return terms.fill(dialect.as_timestamp(self.parts[0][1].type), dialect, x=value)
        text = exp.cast(value, "text")
        wall = time_text.wall_time(dialect, text, format)
        if not self.zoned:
            return wall
        instant = time_text.instant(dialect, text, format, self.zone)
        if not self.is_iso:
            return instant
        local = self._localize(wall) if self._is_mixed else wall
        return exp.Case().when(time_text.says_zone(text), instant).else_(local)

    def _millis(self, timestamp: exp.Expr) -> exp.Expr:
        return terms.fill(self.dialect.millis, self.dialect, x=timestamp)

    def _localize(self, wall: exp.Expr) -> exp.Expr:
        wall = exp.Cast(this=wall.copy(), to=exp.DataType.build("timestamp"))
        return terms.in_zone(self.dialect, self.dialect.localize, wall, self.zone)

    def _divide(self, value: exp.Expr, by: int) -> exp.Expr:
        return terms.fill(self.dialect.divide, self.dialect, x=value, y=exp.Literal.number(by))


def _floored_wall(moment: datetime, zone: ZoneInfo, period: Period | None) -> datetime:
    wall = to_wall(moment, zone)
    return period.floor(wall) if period else wall


@lru_cache(maxsize=16_384)
def _wall_position(moment: datetime, zone: ZoneInfo, period: Period | None) -> int:
    """Tables of different shapes ask about the same edges."""
    return to_millis(_floored_wall(moment, zone, period).replace(tzinfo=UTC))
