"""Which partitions a table should have at a given time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from tablewatch.checks.partitioning import Partitioning
from tablewatch.checks.periods import ALL, END, Period, Span, from_wall, parse_label, to_wall
from tablewatch.checks.series.rhythm import long_rhythm

_SLOW = {Period.HOUR: 30, Period.DAY: 3, Period.WEEK: 2, Period.MONTH: 2}
"""How many periods may have ended, as a rule, after the newest that has arrived."""
_LIVE_HISTORY = timedelta(weeks=5)
_LIVE_STEP = timedelta(minutes=10)
_A_MONDAY = datetime(2001, 1, 1)
History = tuple[tuple[datetime, Span | None], ...]


@dataclass(frozen=True)
class Calendar:
    """How a table's time is cut into partitions, and which of them are expected."""

    partition: Partitioning | None
    zone: ZoneInfo
    snapshot: bool = False
    window: timedelta | None = None
    """A live table's partitions are windows of this length, the newest ending `lag` ago."""
    lag: timedelta = timedelta(0)
    carries_load_time: bool = False

    def due_partitions(self, at: datetime, expiry: timedelta | None = None) -> "DuePartitions":
        """The partitions as of `at`. `expiry` is how long the source says it keeps them.

        Where arrival is learned, these are all that have ended: a `Timetable` knows better.
        """
        if self.partition is None:
            return _due_partitions(self, None, None)
        return self.until(self._newest_due(at), at, expiry)

    def until(self, newest: datetime, at: datetime, expiry: timedelta | None) -> "DuePartitions":
        """The partitions up to the one that starts at the wall time `newest`."""
        expiry = self.spec.expires_after or expiry
        # Sources drop a partition some time after its start or its end; expect neither.
        expired = self.floor(to_wall(at - expiry, self.zone)) if expiry else None
        return _due_partitions(self, newest, expired)

    def judged_from(self, at: datetime, expiry: timedelta | None = None) -> datetime:
        """Where the oldest judged partition starts, with room for a habit that is slow."""
        due = self.due_partitions(at, expiry)
        if self.learns_arrival and due.newest:
            due = self.until(self.shift(due.newest, -_SLOW[self.spec.every]), at, expiry)
        return due.recent[0].start

    @property
    def learns_arrival(self) -> bool:
        spec = self.partition
        return bool(spec and spec.due_after is None and not spec.produced_by and not self.window)

    def only(self, label: str) -> "DuePartitions":
        """One partition alone, due or not."""
        wall = self.parse(label) if self.partition else None
        return _due_partitions(self, wall, None, single=True)

    def parse(self, label: str) -> datetime:
        """The wall time at which the labelled partition starts."""
        wall, _ = parse_label(label)
        if wall != self.floor(wall):
            nearest = self.span(self.floor(wall)).label
            raise ValueError(f'no partition starts at "{label}" (did you mean "{nearest}"?)')
        return wall

    @property
    def spec(self) -> Partitioning:
        assert self.partition is not None
        return self.partition

    @property
    def step(self) -> timedelta:
        """The length of a partition or a window. A table with neither is observed once a day."""
        return self.window or (self.partition.every if self.partition else Period.DAY).length

    def floor(self, wall: datetime) -> datetime:
        if self.window is None:
            return self.spec.every.floor(wall, self.spec.weekday)
        format = self.spec.time.format
        step = format.period.length if format and format.period else min(_LIVE_STEP, self.window)
        return wall - (wall - _A_MONDAY) % step

    def shift(self, wall: datetime, periods: int) -> datetime:
        return wall + self.window * periods if self.window else self.spec.every.shift(wall, periods)

    def span(self, wall: datetime) -> Span:
        return _span(wall, self.window or self.spec.every, self.zone)

    def holding(self, moment: datetime) -> Span | None:
        """The partition in which a moment lies, if one is expected there."""
        wall = self.floor(to_wall(moment, self.zone))
        return self.span(wall) if self.expects(wall) else None

    def expects(self, wall: datetime) -> bool:
        span = self.span(wall)
        return (
            span.end - span.start >= (self.window or timedelta.resolution)  # clocks skip an hour
            and wall.weekday() in self.spec.days
            and not any(gap.start <= wall < gap.end for gap in self.spec.gaps)
            and (self.spec.start is None or self.shift(wall, 1) > self.spec.start)
        )

    def due_at(self, span: Span) -> datetime:
        if self.window:
            return span.end + self.lag
        point = span.start if self.snapshot else span.end
        if producer := self.spec.produced_by:
            just_before = point + producer.delay - timedelta(seconds=1)
            return producer.cron.after(just_before, self.zone) + producer.grace
        return point + (self.spec.due_after or timedelta(0))

    def _newest_due(self, at: datetime) -> datetime:
        if self.window:
            horizon = at - self.lag
        elif producer := self.spec.produced_by:
            horizon = producer.cron.until(at - producer.grace, self.zone) - producer.delay
        else:
            horizon = at - (self.spec.due_after or timedelta(0))
        wall = self.floor(to_wall(horizon, self.zone))
        return wall if self.snapshot else self.shift(wall, -1)


@dataclass(frozen=True, eq=False)
class DuePartitions:
    """A calendar's partitions while `newest` is the last that is due. Lists run oldest first.

    Tables that share a calendar share these, and each is the same object for as long
    as it holds.
    """

    calendar: Calendar
    newest: datetime | None
    expired: datetime | None
    single: bool = False

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """The partitions that checks judge."""
        if self.newest is None:
            return (ALL,)
        return tuple(map(self.calendar.span, self._due))

    @cached_property
    def recent(self) -> tuple[Span, ...]:
        """All time from the oldest due partition on, expected or not."""
        if self.newest is None or self.single:
            return self.spans
        oldest = self._due[0] if self._due else self.newest
        spans = [self.calendar.span(w) for w in takewhile(lambda w: w >= oldest, self._back())]
        spans = [span for span in reversed(spans) if span.start < span.end]
        return (*spans, Span(self.calendar.span(self.newest).end, END))

    @property
    def history(self) -> History:
        """Every period that a baseline may use, up to the newest due one, by its wall start.

        The span is None where no partition is expected.
        """
        return _history(self)[0]

    def history_until(self, last: Span) -> History:
        """The history, carried on to a partition that is flagged ready before it is due."""
        history = self.history
        while history:
            wall = self.calendar.shift(history[-1][0], 1)
            if (early := self.calendar.span(wall)).start > last.start:
                break
            history += ((wall, early),)
        return history

    @property
    def history_spans(self) -> tuple[Span, ...]:
        return _history(self)[1]

    @cached_property
    def phase(self) -> int:
        """Which of a live table's interleaved series of windows this one belongs to."""
        window = self.calendar.window
        if not (window and self.newest):
            return 0
        return (self.newest - _A_MONDAY) % window // timedelta(seconds=1)

    @cached_property
    def _due(self) -> list[datetime]:
        if self.newest is None or self.single:
            return [self.newest] if self.newest else []
        if self.calendar.window:
            return list(filter(self.calendar.expects, islice(self._back(), 1)))
        expected = filter(self.calendar.expects, self._back())
        return list(islice(expected, self.calendar.spec.lookback))[::-1]

    def _back(self) -> Iterator[datetime]:
        """From the newest due period back to the first that can exist."""
        calendar, wall = self.calendar, self.newest
        first = calendar.floor(calendar.spec.start or datetime(1900, 1, 1))
        while wall and wall >= first and (self.expired is None or wall > self.expired):
            yield wall
            wall = calendar.shift(wall, -1)


@lru_cache(maxsize=512)
def _history(due: DuePartitions) -> tuple[History, tuple[Span, ...]]:
    """Not kept on `due`, which every table holds on to between passes."""
    if not due._due:
        return (), due.spans
    calendar = due.calendar
    depth = _LIVE_HISTORY // calendar.step if calendar.window else long_rhythm(calendar.step).reach
    oldest = calendar.shift(due._due[0], -depth)
    walls = list(takewhile(lambda wall: wall >= oldest, due._back()))
    history = tuple((w, calendar.span(w) if calendar.expects(w) else None) for w in walls[::-1])
    spans = {span for _, span in history if span}.union(due.spans)
    return history, tuple(sorted(spans, key=lambda span: span.start))


@lru_cache(maxsize=16_384)
def _span(wall: datetime, length: Period | timedelta, zone: ZoneInfo) -> Span:
    """Calendars that differ in their column, start or gaps still have the same spans."""
    if isinstance(length, Period):
        end, label = length.shift(wall, 1), length.label(wall)
    else:
        end, label = wall + length, wall.isoformat(timespec="minutes")
    return Span(from_wall(wall, zone), from_wall(end, zone), label)


_due_partitions = lru_cache(maxsize=512)(DuePartitions)
