"""What is remembered of how a table's partitions filled, and how a pass adds to it."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from tablewatch.checks.arrival.filling import Filling
from tablewatch.checks.arrival.history import PAUSE, as_first_written
from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.arrival.timetable import Timetable
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.measures import CLOCK_SKEW
from tablewatch.checks.observations import Observation, Past
from tablewatch.checks.periods import Period, to_wall

KEPT = {Period.HOUR: 192, Period.DAY: 57, Period.WEEK: 27, Period.MONTH: 13}
"""How many periods are remembered."""
WATCHED = {Period.HOUR: 8, Period.DAY: 4, Period.WEEK: 3, Period.MONTH: 3}
"""The newest periods, which may be filling whatever their habit."""
_AWAITED = {Period.HOUR: 72, Period.DAY: 10, Period.WEEK: 4, Period.MONTH: 4}
"""The newest periods, which are watched for as long as they are empty."""
_POSTPONED = 8
"""How many partitions keep their times, shifted, once those turn out to be too early."""


class Sighting(NamedTuple):
    """A partition as one pass found it."""

    loads: Sequence[Load]
    """All its rows, by the times that the table claims for them."""
    fingerprint: str | None


class Journal:
    """The fillings of a table's recent partitions, up to the one that `at` lies in."""

    def __init__(self, calendar: Calendar, past: Past, at: datetime) -> None:
        self._calendar, self._past, self._at = calendar, past, at
        self._every, self._now = calendar.spec.every, int(at.timestamp())
        self._periods, self._walls = _recent(calendar, calendar.floor(to_wall(at, calendar.zone)))
        seen = ((wall, past.get(self._every.label(wall))) for wall in self._walls)
        self.fillings = {w: Filling.of(each.cells).as_of(self._now) for w, each in seen if each}

    def watched(self, history: int) -> list[datetime]:
        """The partitions worth a look. `history` is how many periods to read the first time."""
        under_way = self._periods[-WATCHED[self._every]]
        awaited, unseen = self._periods[-_AWAITED[self._every]], self._periods[-history:][0]

        if judged := [wall for wall, filling in self.fillings.items() if filling.judged_since]:
            under_way = min(under_way, max(judged[-1], awaited))

        def is_watched(wall: datetime) -> bool:
            if wall not in self.fillings:
                return wall >= min(unseen, under_way)
            return wall >= (under_way if self.fillings[wall].rows else min(awaited, under_way))

        return list(filter(is_watched, self._walls))

    def add(self, found: Mapping[datetime, Sighting], last_look: datetime | None) -> None:
        """Takes in a pass. `last_look` is the time of the one before, idle or not."""
        is_first_look = not self.fillings
        since = last_look.timestamp() - PAUSE if last_look and last_look <= self._at else 0
        for wall, (loads, fingerprint) in found.items():
            if wall in self.fillings:
                filling = self._grown(wall, loads, since)
            else:
                filling = Filling().grown_to(self._believed(loads, self._earliest(wall), None))
            self.fillings[wall] = filling._replace(fingerprint=fingerprint)
        self.fillings = dict(sorted(self.fillings.items()))
        if is_first_look:
            self.fillings = dict(as_first_written(self.fillings, self._every))

    def timetable(self) -> Timetable | None:
        """None while no partition is expected."""
        fillings = {wall: self.fillings.get(wall, Filling()) for wall in self._walls}
        return Timetable.of(self._calendar, fillings, self._at) if fillings else None

    def remembered(self, timetable: Timetable | None) -> Past:
        """What to store. A partition that is no longer under way is kept in short."""
        expected = timetable.partitions if timetable else ()
        settled = {each.wall for each in expected if each.settled <= self._at}
        under_way = expected[0].wall if expected else datetime.max
        past = {}
        for wall, filling in self.fillings.items():
            if wall in settled and not filling.judged_since:
                filling = filling._replace(judged_since=self._now)
            if wall < min(under_way, self._periods[-WATCHED[self._every]]):
                filling = filling.shortened()
            label = self._every.label(wall)
            first_seen = self._past[label].first_seen if label in self._past else self._now
            past[label] = Observation(filling.cells, first_seen)
        return past

    def _grown(self, wall: datetime, loads: Sequence[Load], since: float) -> Filling:
        """Rows that were not there at the last look came later, whatever they say."""
        known = self.fillings[wall]
        believed = self._believed(loads, max(since, self._earliest(wall)), self._now)
        grown = known.grown_to(believed)
        if grown.rows == known.rows:
            return known
        # A model carries the load time of its raw rows, and is built hours after it.
        claimed = max(load.time or 0 for load in loads)
        is_too_early = 0 < claimed < since - PAUSE
        if is_too_early and not any(filling.witnessed for filling in self.fillings.values()):
            self._postpone(self._now - claimed)
        return grown._replace(witnessed=True)

    def _postpone(self, lag: int) -> None:
        """Shifts the latest times and drops the rest, so that what passes see soon prevails."""
        timed = [wall for wall, filling in self.fillings.items() if filling.ended]
        kept = timed[-_POSTPONED:]
        self.fillings = {
            wall: filling.later_by(lag) if wall in kept else filling.untimed()
            for wall, filling in self.fillings.items()
        }

    def _earliest(self, wall: datetime) -> float:
        return (self._calendar.span(wall).start - timedelta(days=1)).timestamp()

    def _believed(
        self, loads: Sequence[Load], earliest: float, otherwise: int | None
    ) -> list[Load]:
        """Oldest first, with another time in place of any that cannot be right."""
        latest = self._now + CLOCK_SKEW.total_seconds()
        believed = [
            Load(min(time, self._now) if time and earliest <= time <= latest else otherwise, rows)
            for time, rows in loads
        ]
        return sorted(believed, key=lambda load: load.time or 0)


@lru_cache(maxsize=512)
def _recent(calendar: Calendar, newest: datetime) -> tuple[list[datetime], list[datetime]]:
    """The starts of the periods that are remembered, and of those in which rows are expected."""
    periods = [calendar.shift(newest, -n) for n in reversed(range(KEPT[calendar.spec.every]))]
    return periods, list(filter(calendar.expects, periods))
