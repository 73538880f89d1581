"""What a table's earlier partitions say about how the next will arrive.

An *offset* is the seconds from a partition's end, or a snapshot's start, on the table's clock.
"""

from calendar import SATURDAY
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from statistics import median, median_low
from typing import NamedTuple

from tablewatch.checks.arrival.filling import Filling
from tablewatch.checks.arrival.habit import BUILD_TIME, Habit, Sample, learn_habits
from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.periods import Period, from_wall, to_wall

Fillings = Mapping[datetime, Filling]
"""By the wall time at which each partition starts, oldest first."""

PAUSE = 10 * 60
"""Rows that arrive within this long of each other are one load."""
_LONGEST_CATCH_UP = timedelta(days=7)
"""One load that brings more than this is a backfill, whatever the schedule."""


class _Arrival(NamedTuple):
    wall: datetime
    began: int
    ended: int


class ArrivalHistory:
    """The habits of a table's partitions that have ended. The newest may still be filling."""

    def __init__(self, calendar: Calendar, ended: Fillings) -> None:
        self._calendar = calendar
        self._rows = {wall: filling.rows for wall, filling in ended.items() if filling.rows}
        newest = max(self._rows, default=None)
        routine = self._without_backfills(_arrivals(ended))
        arrivals = [pair for pair in routine if pair[0].wall != newest]

        def sample(wall: datetime, time: int, is_newest: bool) -> Sample:
            return Sample(self.offset(wall, time), self._slot(wall), is_newest)

        is_witnessed = any(filling.witnessed for filling in ended.values())
        self.build_time = BUILD_TIME if calendar.carries_load_time and not is_witnessed else 0
        """How much later than its times say a partition may come."""
        self.loads_at_weekends = any(self._is_weekend(each.ended) for each, _ in arrivals)
        ends = [sample(each.wall, each.ended, is_newest) for each, is_newest in arrivals]
        self.longest_wait = max((each.length for each in ends), default=None)
        spreads = sorted(each.ended - each.began for each, _ in arrivals)
        self.in_steps = sum(spread > PAUSE for spread in spreads) > len(spreads) / 5
        """Whether a partition takes several loads, or a trickle."""
        steps = (
            self.offset(wall, time)
            for wall, filling in ended.items()
            if filling.witnessed and len(filling.loads) > 1 and (time := filling.ended)
        )
        self.latest_step = max(steps, default=0)
        """The latest offset at which a pass has seen a partition get the rest of its rows."""
        self.least_spread = spreads[len(spreads) // 10] if spreads else 0
        self._earliest_end = min((each.length for each in ends), default=0)
        self._endings = self._beginnings = learn_habits(ends)
        if self.in_steps:
            starts = [sample(each.wall, each.began, is_newest) for each, is_newest in arrivals]
            self._beginnings = learn_habits(starts)

    def ending(self, wall: datetime) -> Habit | None:
        """When such a partition has all its rows. None until that is learned."""
        return self._endings.get(self._slot(wall))

    def beginning(self, wall: datetime) -> Habit | None:
        return self._beginnings.get(self._slot(wall))

    def earliest_end(self, wall: datetime) -> float:
        return habit.earliest if (habit := self.ending(wall)) else self._earliest_end

    def usual_rows(self, wall: datetime) -> float:
        earlier = {other: rows for other, rows in self._rows.items() if other < wall}
        alike = [rows for other, rows in earlier.items() if self._slot(other) == self._slot(wall)]
        return median((alike or [*earlier.values()] or [0])[-3:])

    def offset(self, wall: datetime, time: int) -> float:
        clock = to_wall(datetime.fromtimestamp(time, UTC), self._calendar.zone)
        return (clock - self._origin(wall)).total_seconds()

    def moment(self, wall: datetime, offset: float) -> datetime:
        clock = self._origin(wall) + timedelta(seconds=round(offset))
        return from_wall(clock, self._calendar.zone)

    def _is_weekend(self, time: int) -> bool:
        return datetime.fromtimestamp(time, self._calendar.zone).weekday() >= SATURDAY

    def _origin(self, wall: datetime) -> datetime:
        return wall if self._calendar.snapshot else self._calendar.shift(wall, 1)

    def _slot(self, wall: datetime) -> int:
        slots = {Period.HOUR: wall.hour, Period.DAY: wall.weekday()}
        return slots.get(self._calendar.spec.every, 0)

    def _without_backfills(self, arrivals: list[_Arrival]) -> Iterator[tuple[_Arrival, bool]]:
        """Each with whether it was the newest that its load brought."""
        runs = _runs(arrivals, self._calendar.spec.every)
        for run in runs:
            is_routine = run is not runs[0] and run[-1].wall - run[0].wall < _LONGEST_CATCH_UP
            if is_routine or len(run) == 1:
                yield from ((arrival, arrival is run[-1]) for arrival in run)


def as_first_written(fillings: Fillings, every: Period) -> Fillings:
    """Partitions that are read for the first time, with a job's rewriting of them undone.

    A job that rewrites its last three days leaves each day with the time of its third writing.
    That shows in the newest load, whose last two days then seem to have come early.
    """
    arrivals = _arrivals(fillings)
    if sum(each.ended - each.began > PAUSE for each in arrivals) > len(arrivals) / 2:
        return fillings  # a partition that is written anew has one time
    *earlier, last = _runs(arrivals, every) or [[]]
    waits = [run[-1].ended - _seconds(run[-1].wall) for run in earlier[-8:]]
    if len(last) < 2 or len(waits) < 3:
        return fillings
    oldest_wait = last[0].ended - _seconds(last[0].wall)
    if abs(median_low(waits) - oldest_wait) > every.length.total_seconds() / 2:
        return fillings
    walls = [arrival.wall for run in (*earlier, last) for arrival in run]
    writings = [run[-1].ended for run in (*earlier, last)]
    first_writing = dict(zip(reversed(walls), reversed(writings), strict=False))
    return {**fillings} | {
        wall: fillings[wall]._replace(loads=(Load(first_writing.get(wall), fillings[wall].rows),))
        for wall in walls
    }


def _seconds(wall: datetime) -> float:
    return wall.replace(tzinfo=UTC).timestamp()


def _arrivals(fillings: Fillings) -> list[_Arrival]:
    times = ((wall, filling.began, filling.ended) for wall, filling in fillings.items())
    return [_Arrival(wall, began, ended) for wall, began, ended in times if began and ended]


def _runs(arrivals: list[_Arrival], every: Period) -> list[list[_Arrival]]:
    """Grouped by the load that ended them. One that came well after a newer one is left out."""
    near = every.length.total_seconds() / 4
    runs: list[list[_Arrival]] = []
    for arrival in reversed(arrivals):
        lead = runs[-1][0].ended - arrival.ended if runs else near
        if lead >= near:
            runs.append([arrival])
        elif lead > -near:
            runs[-1].insert(0, arrival)
    return runs[::-1]
