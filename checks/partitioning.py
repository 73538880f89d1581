"""A table's `partition` setting."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from tablewatch.checks.fields import (
    Column,
    Columns,
    Count,
    CronLine,
    Duration,
    Model,
    Text,
    Weekday,
    Weekdays,
    keyword,
    parse_date,
    parse_duration,
    parsed_by,
    spelt,
)
from tablewatch.checks.formats import Format, TimeFormat
from tablewatch.checks.periods import UNDATED, Period, Span, parse_label

_SPELLINGS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_SPELLINGS |= {"1h": "hour", "1d": "day", "1w": "week"} | {f"1_{p}": p for p in Period}
_ISO, _TO_THE_HOUR = Format(), Format("%Y-%m-%d-%H")


class Gap(NamedTuple):
    """Wall times between which no partition is expected."""

    start: datetime
    end: datetime


def _gaps(value: Any) -> tuple[Gap, ...]:
    gaps = []
    for item in value if isinstance(value, list | tuple) else [value]:
        first, *rest = re.split(r"\s*\.\.\s*|\s+to\s+", str(item), maxsplit=1)
        last, period = parse_label((rest[0] or "9999-12") if rest else first)
        end = period.shift(last, 1) if last.year < datetime.max.year else datetime.max
        gaps.append(Gap(parse_label(first)[0], end))
        if gaps[-1].end <= gaps[-1].start:
            raise ValueError(f'"{item}" ends before it starts')
    return tuple(gaps)


def _due_after(value: Any) -> timedelta | None:
    return None if value is None or keyword(value) == "auto" else parse_duration(value)


class TimeColumn(NamedTuple):
    """Where a time is written: in one column, a date and an hour, or year, month, day and hour."""

    columns: tuple[str, ...]
    format: Format | None = None

    @property
    def is_date_and_hour(self) -> bool:
        return len(self.columns) == 2 and self.format == _TO_THE_HOUR

    @property
    def regex(self) -> str:
        """As its format's. A time in several columns is never compared as text."""
        return "" if len(self.columns) > 1 else (self.format or _ISO).regex

    @property
    def misfit_message(self) -> str:
        return f'no value of {", ".join(self.columns)} is written as expected: set its "format"'

    def span(self, values: Mapping[str, str | None], zone: tzinfo) -> Span:
        """The time that a partition's keys stand for.

        Raises KeyError if these columns are not among the keys, and ValueError if they do not
        hold a time.
        """
        folded = {key.casefold(): value for key, value in values.items()}
        texts = [folded[column.casefold()] for column in self.columns]
        if None in texts:
            return UNDATED
        if not re.match(self.regex, str(texts[0])):
            raise ValueError("not written in the column's format")
        if self.is_date_and_hour:
            texts[0] = str(parse_date(texts[0]))
        return (self.format or _ISO).span("-".join(map(str, texts)), zone)


class Producer(Model):
    """The job that writes the partitions."""

    cron: CronLine
    grace: Duration = timedelta(0)
    delay: Duration = timedelta(0)


class Partitioning(Model):
    """How a table is cut into partitions, and when each is due."""

    column: Column | None = None
    columns: Annotated[Columns, Field(min_length=2, max_length=4)] | None = None
    format: TimeFormat | None = None
    every: Annotated[Period, spelt(_SPELLINGS)] = Period.DAY
    weekday: Weekday = 0
    due_after: Annotated[timedelta | None, parsed_by(_due_after, "string", "integer")] = None
    """None is `auto`."""
    produced_by: Producer | None = None
    start: Annotated[datetime, parsed_by(lambda value: parse_label(str(value))[0])] | None = None
    days: Weekdays = frozenset(range(7))
    gaps: Annotated[tuple[Gap, ...], parsed_by(_gaps, "array", "string")] = Field(
        (), alias="except"
    )
    expires_after: Duration | None = None
    lookback: Count = Field(7, ge=1, le=20_000)
    ready_flag: Text | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.column and self.columns:
            raise ValueError('set either "column" or "columns"')
        if self.columns and self.format:
            raise ValueError('"format" goes with "column"; "columns" hold plain numbers')
        if self.produced_by and self.due_after:
            raise ValueError('set either "due_after" or "produced_by", which has its own "grace"')
        if "days" in self.model_fields_set and self.every in (Period.WEEK, Period.MONTH):
            raise ValueError('"days" applies only when "every" is hour or day')
        period = self.time.format and self.time.format.period
        if period and period.length > self.every.length:
            raise ValueError(f'the column only tells the {period}: set "every: {period}"')
        return self

    @property
    def located(self) -> bool:
        """A glob may leave the column for each table's metadata to supply."""
        return bool(self.column or self.columns)

    @property
    def time(self) -> TimeColumn:
        if self.columns and len(self.columns) == 2 and self.every is Period.HOUR:
            return TimeColumn(self.columns, _TO_THE_HOUR)
        if self.columns:
            pattern = "-".join(("%Y", "%m", "%d", "%H")[: len(self.columns)])
            return TimeColumn(self.columns, Format(pattern))
        return TimeColumn((self.column or "",), self.format)
