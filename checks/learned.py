"""The learned row count: how many rows a period should have, going by the periods before it."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

from tablewatch.checks.results import Status
from tablewatch.checks.series.rhythm import TOLERANCE, Sensitivity, long_rhythm
from tablewatch.checks.wording import count

_DOWN, _UP = Context(3, ROUND_FLOOR), Context(3, ROUND_CEILING)


class Point(NamedTuple):
    """A period's count and the range that it was held to. There is no range while learning."""

    label: str
    rows: int | None
    low: int | None = None
    high: int | None = None
    like: str = ""
    """The periods that it was compared with, in words: "Tuesdays"."""
    change: float = 1
    """A newly accepted level over the old one."""
    occasion: str = ""
    """What the range makes room for, in words: "the end of the month"."""

    @property
    def status(self) -> Status:
        if self.rows is None or self.low is None or self.high is None:
            return Status.SKIPPED
        return Status.PASS if self.low <= self.rows <= self.high else Status.FAIL

    @property
    def news(self) -> str:
        """For the end of a message: that a new level was accepted, or nothing."""
        if self.change == 1 or self.status is not Status.PASS:
            return ""
        side = "above" if self.change > 1 else "below"
        return f"; accepted a new level, {abs(self.change - 1):,.0%} {side} the old one"

    def explain(self, place: str = "") -> str:
        """Such as "41,200 rows; Tuesdays are usually 95,000 to 118,000"."""
        rows = ("no count" if self.rows is None else count(self.rows, "row")) + place
        if self.low is None:
            return f"{rows}; still learning what is usual"
        usual = f"{self.like} are usually {self.low:,} to {self.high:,}"
        if self.occasion:
            usual += f", allowing for {self.occasion}"
        return f"{rows}; {usual}{self.news}"


def replay(
    labels: Sequence[str],
    starts: Sequence[datetime],
    counts: Sequence[int | None],
    step: timedelta,
    sensitivity: Sensitivity = "medium",
    holidays: str | None = None,
) -> list[Point]:
    """Judges the last periods of a series, one for each label, each by those before it alone.

    `starts` and `counts` cover consecutive periods of length `step`, oldest first. Starts are on
    the table's wall clock. A count is None where it is unknown or no data was expected.
    """
    # These import numpy, which is slow to load.
    from tablewatch.checks.series.counts import Counts
    from tablewatch.checks.series.model import learn
    from tablewatch.checks.series.timeline import timeline_of

    if not labels:
        return []
    walls = tuple(start.replace(tzinfo=None) for start in starts) if starts[0].tzinfo else starts
    timeline = timeline_of(tuple(walls), step, len(labels), holidays)
    ranges = learn([counts], timeline, Counts(), TOLERANCE[sensitivity])
    learned = (ranges.low, ranges.high, ranges.change, ranges.occasion)
    points = []
    for label, index, low, high, change, is_occasion in zip(
        labels, timeline.judged, *(each[0].tolist() for each in learned), strict=True
    ):
        if math.isnan(low):
            points.append(Point(label, counts[index]))
            continue
        fewest, most = widened_counts(low, high)
        like, occasion = timeline.like(index), timeline.occasion(index) if is_occasion else ""
        points.append(Point(label, counts[index], fewest, most, like, change, occasion))
    return points


def reach(step: timedelta) -> int:
    """How many earlier periods can bear on a period's range."""
    return long_rhythm(step).reach


def widened(low: float, high: float) -> tuple[float, float]:
    """To three significant digits, so that the range in a message is the one applied."""
    return float(_DOWN.create_decimal(repr(low))), float(_UP.create_decimal(repr(high)))


def widened_counts(low: float, high: float) -> tuple[int, int]:
    low, high = widened(low, high)
    return math.floor(low), math.ceil(high)
