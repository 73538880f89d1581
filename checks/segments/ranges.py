"""Holds a number, or each segment's, to set bounds or to the range that its history gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import dropwhile
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.disclosure import FEWEST_ROWS
from tablewatch.checks.evidence import Evidence
from tablewatch.checks.measures import Cells, Measure
from tablewatch.checks.results import Status
from tablewatch.checks.segments.measures import Aggregate, BySegment, Segment
from tablewatch.checks.segments.readings import Reading, plain
from tablewatch.checks.series.rhythm import DAY, long_rhythm
from tablewatch.checks.traits import ReadPolicy

if TYPE_CHECKING:
    from tablewatch.checks.series.timeline import Timeline

MISSED_FOR = 14 * DAY
"""How long a segment that has stopped is still expected."""
_BILLED_HISTORY = 35 * DAY
_FEWEST_PERIODS = 6
_WIDENING = 0.2
"""What a range's tolerance gains whenever the number of segments is multiplied by e."""

Numbers = list[float | None]


class _Series(NamedTuple):
    """One segment through the periods. Both numbers are None where nothing is known."""

    segment: Segment | None
    rows: Numbers
    values: Numbers
    now: list[Cells]
    """Its own cells in each judged period."""


@dataclass(frozen=True)
class Expectation:
    """What a number should be: within the bounds or, with neither, within its learned range."""

    low: float | None = None
    high: float | None = None
    tolerance: float = 1
    holidays: str | None = None

    @property
    def is_learned(self) -> bool:
        return self.low is None and self.high is None

    def history_read(self, calendar: Calendar, reads: ReadPolicy) -> int | None:
        """Bounds need only enough to know the segments, and a billed range only five weeks."""
        if not self.is_learned:
            return _periods_in(MISSED_FOR, calendar.step)
        return None if reads.free else _periods_in(_BILLED_HISTORY, calendar.step) + 3

    def bounded(self, label: str, segment: Segment | None, cells: Cells) -> Reading:
        """No rows amount to 0. Rows that give no value are within no bounds."""
        rows, value = cells[0], cells[-1]
        status = _status(value if rows else value or 0, self.low, self.high)
        return Reading(label, segment, rows, value, self.low, self.high, status)

    def readings(
        self, evidence: Evidence, measure: Measure[Any], periods: int = 0
    ) -> list[Reading]:
        """For the judged periods, or for the last `periods`, oldest first."""
        from tablewatch.checks.series.periods import periods_of  # numpy is slow to import
        from tablewatch.checks.series.timeline import timeline_of

        step = evidence.calendar.step
        known = periods_of(evidence, step, long_rhythm(step).reach, periods)
        labels, timeline = known.labels, known.timeline
        if self.holidays:
            timeline = timeline_of(tuple(timeline.starts), step, len(labels), self.holidays)
        baseline, now = known.cells(evidence, measure)
        series = list(_split(measure, baseline, now, _periods_in(MISSED_FOR, step)))
        if self.is_learned:
            each = measure.each if isinstance(measure, BySegment) else measure
            found = self._learned(series, timeline, labels, isinstance(each, Aggregate))
        else:
            found = self._bounded(series, timeline, labels)
        wanted = _labels_to_judge(evidence, measure, periods)
        if self.is_learned and step < DAY:  # the hour that repeats holds two hours' rows
            wanted -= {span.label for span in known.spans if span.end - span.start > step}
        return sorted((each for each in found if each.label in wanted), key=lambda r: r.label)

    def _bounded(
        self, series: list[_Series], timeline: "Timeline", labels: list[str]
    ) -> Iterator[Reading]:
        for one in series:
            for label, index, cells in zip(labels, timeline.judged, one.now, strict=True):
                lately = _lately(one.rows, index, timeline.step)
                # A value that came only once, such as a misspelling, is not expected again.
                if cells[0] or sum(map(bool, lately)) >= min(2, len(lately) or 1):
                    yield self.bounded(label, one.segment, cells)

    def _learned(
        self, series: list[_Series], timeline: "Timeline", labels: list[str], is_metric: bool
    ) -> Iterator[Reading]:
        from tablewatch.checks.segments.learning import metric_ranges, row_ranges

        # Any one segment can raise the alarm, so with more of them each must stray further.
        tolerance = self.tolerance * (1 + _WIDENING * log(len(series) or 1))
        usual = counts = row_ranges([one.rows for one in series], timeline, tolerance)
        if is_metric:
            usual = metric_ranges([_after_first_load(one) for one in series], timeline, tolerance)
        for one, own_counts, own_ranges in zip(series, counts, usual, strict=True):
            periods = zip(labels, timeline.judged, one.now, own_counts, own_ranges, strict=True)
            for label, index, cells, (fewest, _), (low, high) in periods:
                rows, value, status = cells[0], cells[-1], Status.SKIPPED
                is_too_few = is_metric and one.segment and _is_thin(rows, fewest)
                if not rows and not value:
                    status = _status_if_empty(one, index, timeline.step, fewest, len(series))
                elif low is not None and not is_too_few:
                    is_judged = value is not None or _has_had_values(one, index, timeline.step)
                    status = _status(value, low, high) if is_judged else Status.SKIPPED
                yield Reading(label, one.segment, rows, value, low, high, status)


def _split(
    measure: Measure[Any], baseline: Sequence[Cells], now: Sequence[Cells], missed_for: int
) -> Iterator[_Series]:
    """The series of each segment that has rows in the judged periods, or shortly before."""
    if not isinstance(measure, BySegment):
        rows = [cells[0] or None for cells in baseline]
        yield _Series(None, rows, [cells[-1] for cells in baseline], list(now))
        return
    segments, empty = measure.segments([*now, *baseline]), measure.each.empty
    before, after = ([measure.by_key(cells) for cells in each] for each in (baseline, now))
    for key in sorted(set().union(*after, *before[-len(now) - missed_for :])):
        # A period with no segments at all is the table's gap, and says nothing about this one.
        own = [period.get(key, empty) if period else (None,) for period in before]
        rows, values = [cells[0] for cells in own], [cells[-1] for cells in own]
        yield _Series(segments[key], rows, values, [period.get(key, empty) for period in after])


def _after_first_load(series: _Series) -> Numbers:
    """The values, less a first one of part of a period, which would widen ranges for weeks."""
    filled = [(index, rows) for index, rows in enumerate(series.rows) if rows]
    values = list(series.values)
    if len(filled) > 1 and filled[0][1] < 0.8 * filled[1][1]:
        values[filled[0][0]] = None
    return values


def _labels_to_judge(evidence: Evidence, measure: Measure[Any], periods: int) -> set[str]:
    if not evidence.partitioned:
        return {evidence.today, *(evidence.past[measure] if periods else ())}
    return {span.label for span in (evidence.measured[measure] if periods else evidence.spans)}


def _status(value: float | None, low: float | None, high: float | None) -> Status:
    if (value := plain(value)) is None:
        return Status.FAIL
    is_within = (low is None or low <= value) and (high is None or value <= high)
    return Status.PASS if is_within else Status.FAIL


def _status_if_empty(
    series: _Series, index: int, step: timedelta, fewest: float | None, segments: int
) -> Status:
    """Of a period with no rows. `fewest` is the low end of their range."""
    lately = _lately(series.rows, index, step)
    if fewest is not None:
        return Status.FAIL if fewest > 0 and any(lately) else Status.PASS
    # While there is no range, a segment is missed only if it was always there, in like numbers.
    earlier = list(dropwhile(lambda count: not count, reversed(lately)))
    is_long_enough = len(earlier) >= max(3, 2 * log(segments))
    was_steady = is_long_enough and min(earlier) >= max(FEWEST_ROWS, max(earlier) / 3)
    return Status.FAIL if was_steady and series.rows[index] is not None else Status.SKIPPED


def _is_thin(rows: int, fewest: float | None) -> bool:
    """A metric of a few rows swings too far to be judged."""
    return max(rows, fewest or 0) < FEWEST_ROWS


def _has_had_values(series: _Series, index: int, step: timedelta) -> bool:
    """Whether its rows have always given a value, up to the present run of none."""
    first = max(0, index - _periods_in(MISSED_FOR, step))
    values = [series.values[each] for each in range(first, index) if series.rows[each]]
    return None not in dropwhile(lambda value: value is None, reversed(values))


def _lately(rows: Numbers, index: int, step: timedelta) -> list[float]:
    """What is known of the periods shortly before one."""
    first = max(0, index - _periods_in(MISSED_FOR, step))
    return [count for count in rows[first:index] if count is not None]


def _periods_in(length: timedelta, step: timedelta) -> int:
    return max(length // step, _FEWEST_PERIODS)
