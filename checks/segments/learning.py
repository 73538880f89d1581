"""The learned ranges of many series of rows or of a metric, rounded as messages give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, log

import numpy as np

from tablewatch.checks.learned import widened, widened_counts
from tablewatch.checks.series.counts import Counts
from tablewatch.checks.series.forecast import Forecast
from tablewatch.checks.series.model import Ranges, Scale, learn
from tablewatch.checks.series.quantiles import Numbers
from tablewatch.checks.series.scales import Amounts, Lengths
from tablewatch.checks.series.timeline import Timeline

Range = tuple[float, float] | tuple[None, None]
Series = Sequence[Sequence[float | None]]

_MOST_AT_ONCE = 20_000
"""Series times judged periods. It bounds the memory that a replay takes."""
_METRIC_TOLERANCE = 0.65
"""Narrows a metric's range. Its scale is set for `profile`, which judges hundreds at once."""
_FEW_MISSING, _FEW_EXTRA = 2, 30
"""Numbers of rows that are not worth an alarm about one segment."""


@dataclass(frozen=True)
class SegmentCounts(Counts):
    """The rows of segments. Among many, some small one always comes, goes or swings by chance."""

    segments: int

    def ranges(self, values: Numbers, forecast: Forecast, tolerance: float) -> Ranges:
        ranges, chance = super().ranges(values, forecast, tolerance), log(self.segments) / 2
        low = np.maximum(ranges.low - chance * np.sqrt(ranges.low) - _FEW_MISSING, 0)
        high = np.fmax(ranges.high + chance * np.sqrt(ranges.high), ranges.expected + _FEW_EXTRA)
        high = np.where(low > 0, high, 3 * high)  # one that may be empty comes in bursts
        return ranges._replace(low=low, high=high)


class PositiveAmounts(Lengths):
    """Amounts above zero, compared as ratios, so that a quiet day gets a range of its own size."""

    NOISE = 0


def row_ranges(series: Series, timeline: Timeline, tolerance: float) -> list[list[Range]]:
    """For each series and judged period."""
    return _ranges(series, timeline, SegmentCounts(len(series)), tolerance)


def metric_ranges(series: Series, timeline: Timeline, tolerance: float) -> list[list[Range]]:
    """For each series and judged period."""
    kinds = [PositiveAmounts if _is_positive(values) else Amounts for values in series]
    learned = {}
    for kind in set(kinds):
        alike = [values for values, own in zip(series, kinds, strict=True) if own is kind]
        learned[kind] = iter(_ranges(alike, timeline, kind(), tolerance * _METRIC_TOLERANCE))
    return [next(learned[kind]) for kind in kinds]


def _is_positive(values: Sequence[float | None]) -> bool:
    """Whether they are above zero, but for so few periods that those may be faults."""
    known = [value for value in values if value is not None]
    return sum(value <= 0 for value in known) <= len(known) // 30


def _ranges(
    series: Series, timeline: Timeline, scale: Scale, tolerance: float
) -> list[list[Range]]:
    rounded = widened_counts if isinstance(scale, Counts) else widened
    ranges: list[list[Range]] = []
    at_once = max(1, _MOST_AT_ONCE // len(timeline.judged))
    for start in range(0, len(series), at_once):
        learned = learn(series[start : start + at_once], timeline, scale, tolerance)
        for lows, highs in zip(learned.low.tolist(), learned.high.tolist(), strict=True):
            pairs = zip(lows, highs, strict=True)
            ranges.append(
                [(None, None) if isnan(low) else rounded(low, high) for low, high in pairs]
            )
    return ranges
