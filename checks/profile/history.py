"""Each column's history, with the range that it was held to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import compress
from math import isnan
from typing import NamedTuple

import numpy as np

from tablewatch.checks.disclosure import digest
from tablewatch.checks.periods import END
from tablewatch.checks.profile.signals import Metric, Signal, signals
from tablewatch.checks.profile.summaries import Summary, TextCells, TextSummary
from tablewatch.checks.series.model import Ranges, learn
from tablewatch.checks.series.periods import PeriodCells
from tablewatch.checks.series.quantiles import Numbers
from tablewatch.checks.series.scales import (
    Amounts,
    CategoryShares,
    Lengths,
    Magnitudes,
    RoughMagnitudes,
    Shares,
)
from tablewatch.checks.series.timeline import Timeline

_SCALES: dict[Metric, type[Amounts]] = {
    Metric.MAGNITUDE: Magnitudes,
    Metric.LENGTH: Lengths,
    Metric.SHARE: CategoryShares,
}
_MOST_AT_ONCE = 20_000
"""Series times judged periods. It bounds the memory that a long `lookback` takes."""


class Reading(NamedTuple):
    """A metric in one period. Each number is None where it is unknown, or not yet learned."""

    label: str
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False)
class Track:
    """One metric of one column through the judged periods, with its ranges."""

    signal: Signal
    cells: PeriodCells
    labels: Sequence[str]
    learned: Ranges
    """Of all the series that were judged with this one."""
    row: int
    scale: Amounts

    @property
    def summary(self) -> Summary:
        return self.signal.summary

    @cached_property
    def segment(self) -> str | None:
        """The value that a share is of, if some partition allows it to be named."""
        if not isinstance(self.summary, TextSummary):
            return None
        periods = (*self.cells.baseline, *self.cells.judged)
        names = {name for cells in periods for name in TextCells(*cells).names}
        return min((name for name in names if digest(name) == self.signal.key), default=None)

    @property
    def values(self) -> Numbers:
        """In the judged periods."""
        return self.signal.values[-len(self.labels) :]

    @cached_property
    def line(self) -> Numbers:
        """In every period: the earlier ones as they were learned, and the judged ones as now."""
        return np.concatenate([self.signal.values[: -2 * len(self.labels)], self.values])

    @cached_property
    def settled(self) -> float:
        """The median in the older half of the last 56 known periods, which no longer change."""
        known = self.line[~np.isnan(self.line)][-56:]
        return float(np.median(known[: (len(known) + 1) // 2])) if len(known) else np.nan

    @property
    def is_of_rows(self) -> bool:
        """It is a share of rows, and not a size."""
        return isinstance(self.scale, Shares)

    @property
    def shows_sizes(self) -> bool:
        """If not, a size is told only as a multiple of the usual one."""
        return not (self.summary.hidden or self.signal.is_rough)

    def distance(self, one: float, other: float) -> float:
        """Between two values, on the metric's own scale."""
        return float(np.ptp(self.scale.scaled(np.array([one, other]))))

    def readings(self) -> list[Reading]:
        """One for each judged period, oldest first."""
        low, high = self.learned.low[self.row], self.learned.high[self.row]
        numbers = np.stack([self.values, low, high], axis=1)
        numbers[np.isnan(self.values)] = np.nan  # with no rows, anything would be in range
        return [
            Reading(label, *(None if isnan(number) else number for number in reading))
            for label, reading in zip(self.labels, numbers.tolist(), strict=True)
        ]


class History(NamedTuple):
    """A table's tracks, and where they left their ranges."""

    tracks: list[Track]
    strays: list[tuple[Track, int]]
    """Each with the number of a judged period."""
    has_learned: bool
    """Whether any judged period had enough before it to be judged."""
    holds_until: datetime = END
    """When the first stray that is put down to youth will have stalled."""


def judge_columns(
    summaries: Mapping[Summary, PeriodCells],
    timeline: Timeline,
    labels: Sequence[str],
    tolerance: float = 1,
    every_track: bool = False,
) -> History:
    """Holds each column to the range that its earlier periods give it.

    `labels` name the judged periods. A track that has never moved cannot stray, and is left out
    unless `every_track` is set.
    """
    if not labels:  # a table's first partition was flagged ready before any was due
        return History([], [], has_learned=False)
    width = len({summary.column for summary in summaries})
    # Each signal runs through the timeline, and then through the judged periods as they are now.
    found = [
        signal
        for summary, cells in summaries.items()
        for signal in signals(summary, [*cells.baseline, *cells.judged])
    ]
    if not every_track:
        values = np.array([signal.values for signal in found])
        has_moved = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        has_moved[0] = True  # it is kept to tell whether the table is still being learned
        found = list(compress(found, has_moved.tolist()))

    tracks: list[Track] = []
    strays: list[tuple[Track, int]] = []
    has_learned = False
    for batch in _batches(found, most=_MOST_AT_ONCE // len(labels)):
        baseline, now = np.hsplit(np.array([each.values for each in batch]), [len(timeline)])
        scale = _scale(batch, timeline, width)
        learned = learn(baseline, timeline, scale, tolerance)
        first = len(tracks)
        for row, signal in enumerate(batch):
            tracks.append(Track(signal, summaries[signal.summary], labels, learned, row, scale))
        strayed = np.argwhere((now < learned.low) | (now > learned.high))
        strays += ((tracks[first + row], period) for row, period in strayed.tolist())
        has_learned |= not np.isnan(learned.low).all()
    return History(tracks, strays, has_learned)


def _batches(found: list[Signal], most: int) -> Iterator[list[Signal]]:
    """Signals that share a scale. Those of one column stay together."""
    open_batches: dict[object, list[Signal]] = defaultdict(list)
    for signal in found:
        batch = open_batches[scale := _kind_of_scale(signal)]
        if len(batch) > most and batch[-1].column != signal.column:
            yield open_batches.pop(scale)
        open_batches[scale].append(signal)
    yield from open_batches.values()


def _kind_of_scale(signal: Signal) -> type[Amounts]:
    return RoughMagnitudes if signal.is_rough else _SCALES.get(signal.metric, Shares)


def _scale(batch: list[Signal], timeline: Timeline, width: int) -> Amounts:
    rows = np.array([signal.rows for signal in batch])
    rows = np.hstack([rows[:, : timeline.judged.start], rows[:, len(timeline) :]])
    if batch[0].metric is not Metric.SHARE:
        return _kind_of_scale(batch[0])(rows, width)
    numbers: dict[str, int] = {}
    columns = [numbers.setdefault(signal.column, len(numbers)) for signal in batch]
    return CategoryShares(rows=rows, width=width, columns=np.array(columns))
