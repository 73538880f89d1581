"""When each of a table's newest partitions is expected, and from when it is judged."""

from calendar import SATURDAY
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import takewhile
from math import ceil
from typing import NamedTuple, Self

from tablewatch.checks.arrival.filling import Filling
from tablewatch.checks.arrival.history import PAUSE, ArrivalHistory, Fillings
from tablewatch.checks.calendar import Calendar, DuePartitions
from tablewatch.checks.periods import BEGINNING, END, Period, from_wall, to_wall

_HOUR = 3_600
_PATIENCE = {Period.HOUR: 6, Period.DAY: 24, Period.WEEK: 72, Period.MONTH: 168}
"""The hours that a partition gets until its habit is learned."""
_LONG_QUIET = 6 * _HOUR
"""Until then, a short partition has settled once it has not grown for this long."""
_SHORT_QUIET = 2 * _HOUR
"""The same, for one that looks full but has come in several loads."""
_FULL, _MOST, _STRAYS = 0.9, 0.8, 0.1
"""Shares of a partition's usual rows."""
_ROUNDING = 10 * 60


class FirstLoad(NamedTuple):
    """When the first of a partition's several loads is expected."""

    usual: datetime
    due: datetime


class Expected(NamedTuple):
    """What is expected of one partition, and how far it has got."""

    wall: datetime
    usual: datetime | None
    """When it is usually all there. None until that is learned."""
    due: datetime
    settled: datetime
    """From when it counts as loaded, if nothing more arrives. `END` while more is expected."""
    judged: datetime
    readable: datetime
    """From when a job downstream need wait no longer. Being due does not end a load."""
    partial: bool
    """It has rows, but the load that usually completes it has not come."""
    first_load: FirstLoad | None
    """Only while it is empty."""


@dataclass(frozen=True, slots=True)
class Timetable:
    """The partitions that a pass found under way, oldest first. It holds until more arrives."""

    calendar: Calendar
    partitions: tuple[Expected, ...]
    holds_until: datetime
    """When the next partition opens."""

    @classmethod
    def of(cls, calendar: Calendar, fillings: Fillings, at: datetime) -> Self:
        """`fillings` run up to the partition that `at` lies in.

        It goes back to the newest that is due or, once times are learned, to the first of a gap.
        """
        history = _history(calendar, fillings, at)
        opening = calendar.span(calendar.floor(to_wall(at, calendar.zone))).end
        coming: list[Expected] = []
        for wall in sorted(fillings, reverse=True):
            is_overdue = bool(coming) and coming[-1].due <= at
            if is_overdue and (fillings[wall].rows or fillings[coming[-1].wall].rows):
                break
            coming.append(_Forecast(calendar, history, wall, fillings[wall]).expected())
            if coming[-1].due <= at and not coming[-1].usual:
                break
        return cls(calendar, tuple(reversed(coming)), opening)

    def due_partitions(self, at: datetime, expiry: timedelta | None) -> DuePartitions:
        for partition in reversed(self.partitions):
            if partition.judged <= at:
                return self.calendar.until(partition.wall, at, expiry)
        oldest = self.partitions[0]
        earlier = ceil((oldest.judged - at) / self.calendar.spec.every.length)
        return self.calendar.until(self.calendar.shift(oldest.wall, -earlier), at, expiry)

    def find(self, label: str) -> Expected | None:
        every = self.calendar.spec.every
        return next((each for each in self.partitions if every.label(each.wall) == label), None)

    def awaited(self, at: datetime) -> Expected:
        """The oldest of the newest partitions that are overdue, or else the next to arrive."""
        judged = [each for each in self.partitions if each.judged <= at]
        if overdue := list(takewhile(lambda each: each.settled == END, reversed(judged))):
            return overdue[-1]
        newer = (each for each in self.partitions if not judged or each.wall > judged[-1].wall)
        return next(newer, self.partitions[-1])


def _history(calendar: Calendar, fillings: Fillings, at: datetime) -> ArrivalHistory:
    now = to_wall(at, calendar.zone)
    ended = [wall for wall in fillings if calendar.snapshot or calendar.shift(wall, 1) <= now]
    return ArrivalHistory(calendar, {wall: fillings[wall] for wall in ended})


@dataclass
class _Forecast:
    """One partition, held against the history of those before it."""

    calendar: Calendar
    history: ArrivalHistory
    wall: datetime
    filling: Filling

    def __post_init__(self) -> None:
        self.habit = self.history.ending(self.wall)
        self.usual_rows = self.history.usual_rows(self.wall)
        self.is_full = self.filling.rows >= max(_FULL * self.usual_rows, 1)
        self.has_most = self.filling.rows >= _MOST * self.usual_rows

    def expected(self) -> Expected:
        usual = self.habit and self._usual(self._not_before_the_end(self.habit.usual))
        due, settled = self._due(), self._settled()
        judged = due if self.calendar.spec.ready_flag else min(due, settled)
        if since := self.filling.judged_since:
            judged = min(judged, datetime.fromtimestamp(since, UTC))
        readable = self._readable(settled, due)
        return Expected(
            self.wall, usual, due, settled, judged, readable, self._is_partial, self._first_load
        )

    def _readable(self, settled: datetime, due: datetime) -> datetime:
        ended = self.filling.ended
        if not self.habit and not self.history.in_steps:
            if self.has_most:
                return BEGINNING
            settled = settled if ended else END
        return min(settled, max(due, datetime.fromtimestamp((ended or 0) + _HOUR, UTC)))

    def _due(self) -> datetime:
        if self.habit:
            overdue = self.habit.overdue
            if self.history.in_steps:
                overdue = max(overdue, _HOUR)
            return self._moment(overdue + self.history.build_time)
        every = self.calendar.spec.every
        patience: float = _PATIENCE[every] * _HOUR
        if self.calendar.snapshot:  # its offsets count from its start
            patience += every.length.total_seconds()
        longest = min(max(self.history.longest_wait or 0, self._next_step), 3 * patience)
        due = self._moment(max(patience, longest + patience / 4))
        may_rest = every is not Period.HOUR and not self.history.loads_at_weekends
        return self._after_the_weekend(due) if may_rest else due

    def _after_the_weekend(self, due: datetime) -> datetime:
        """Puts a time off until Monday ends, for a job that may rest at weekends."""
        wall = to_wall(due, self.calendar.zone)
        since_saturday = timedelta(days=(wall.weekday() - SATURDAY) % 7)
        tuesday = datetime.combine(wall - since_saturday, time()) + timedelta(days=3)
        is_at_weekend = since_saturday < timedelta(days=3) and wall > tuesday - timedelta(days=3)
        return from_wall(tuesday, self.calendar.zone) if is_at_weekend else due

    def _settled(self) -> datetime:
        if self.filling.rows < max(_STRAYS * self.usual_rows, 1):
            return END
        ended = self.filling.ended
        last = 0 if ended is None else self.history.offset(self.wall, ended)
        if self.history.in_steps:
            has_finished = self.is_full and self._has_had_last_step
            return self._moment(max(last, 0) + PAUSE) if has_finished else END
        if self.habit and last >= min(self.habit.earliest - _LONG_QUIET, 0):
            return self._moment(last if self.is_full else last + PAUSE)
        if self.is_full and not self.habit:
            is_filling = len(self.filling.loads) > 1
            return self._moment(max(last, 0) + (_SHORT_QUIET if is_filling else 0))
        return self._moment(max(last, self._next_step) + _LONG_QUIET) if last >= 0 else END

    @property
    def _next_step(self) -> float:
        """Until there is a habit, a short partition gets as long to fill as another took."""
        is_short = self.filling.rows and not self.is_full
        return self.history.latest_step if is_short and not self.habit else 0

    @property
    def _has_had_last_step(self) -> bool:
        began, ended = self.filling.began, self.filling.ended
        if began is None or ended is None:
            return False
        is_late_enough = self.history.offset(self.wall, ended) >= self._earliest_end
        return is_late_enough and ended - began >= self.history.least_spread / 2

    @property
    def _is_partial(self) -> bool:
        ended = self.filling.ended
        if self.has_most or not self.habit or ended is None:
            return False
        lead = self._earliest_end - self.history.offset(self.wall, ended)
        return lead > max(self.habit.overdue - self.habit.usual, 0) - _HOUR / 2

    @property
    def _earliest_end(self) -> float:
        return self.history.earliest_end(self.wall) - PAUSE

    @property
    def _first_load(self) -> FirstLoad | None:
        """A trickle begins before its partition ends, and may well begin late."""
        habit = self.history.beginning(self.wall)
        if self.filling.rows or not self.history.in_steps or not habit or habit.earliest < 0:
            return None
        overdue = habit.overdue + self.history.build_time
        return FirstLoad(self._usual(habit.usual), self._moment(overdue))

    def _not_before_the_end(self, offset: float) -> float:
        return max(offset, 0) if self.history.in_steps else offset

    def _usual(self, offset: float) -> datetime:
        return self._moment(ceil(offset / _ROUNDING) * _ROUNDING)

    def _moment(self, offset: float) -> datetime:
        return self.history.moment(self.wall, offset)
