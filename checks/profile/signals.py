"""Turns a column's summaries into the series that are judged."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from tablewatch.checks.measures import Cells
from tablewatch.checks.profile.summaries import (
    ROUGH_STEP,
    NumberCells,
    NumberSummary,
    Summary,
    TextCells,
    TextSummary,
)
from tablewatch.checks.series.quantiles import Numbers
from tablewatch.checks.series.scales import CategoryShares

FEWEST_STUCK = 40
"""Fewer rows than this can all have one value by chance."""
_LATELY = 15
"""How many of the last periods show whether a column has few numbers in each."""


class Metric(StrEnum):
    """What is followed about a column. Where a fault moves several, the first says it best."""

    NULLS = "null_share"
    BLANKS = "blank_share"
    MINUS_ONES = "minus_one_share"
    STUCK = "stuck"
    MAGNITUDE = "magnitude"
    ZEROS = "zero_share"
    NEGATIVES = "negative_share"
    UPPER_CASE = "upper_case_share"
    LOWER_CASE = "lower_case_share"
    SHARE = "share"
    LENGTH = "length"


class Signal(NamedTuple):
    """One metric of one column, in each period. NaN is unknown."""

    summary: Summary
    metric: Metric
    values: Numbers
    rows: Numbers
    """How many rows each value rests on."""
    key: int | None = None
    """Which value a `SHARE` is of, as in `TextCells.keys`."""
    is_rough: bool = False
    """It is a `MAGNITUDE` of so few numbers that it is rounded, and shown only as a factor."""

    @property
    def column(self) -> str:
        return self.summary.column


def signals(summary: Summary, periods: Sequence[Cells]) -> list[Signal]:
    """From a summary's cells in consecutive periods. An unmeasured period is given as empty."""
    if isinstance(summary, NumberSummary):  # older cells lack the last
        periods = [NumberCells(*each) for each in periods]
    cells = list(zip(*periods, strict=True))
    rows, missing = np.array(cells[:2], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = [Signal(summary, Metric.NULLS, missing / rows, rows)]
        if isinstance(summary, NumberSummary):
            found += _of_numbers(summary, rows - missing, *np.array(cells[2:], float))
        elif isinstance(summary, TextSummary):
            text = TextCells(*cells)  # type: ignore[arg-type]
            shares = list(_of_values(summary, rows - missing, text.keys, text.key_rows))
            if summary.of_codes:
                return shares
            found += _of_text(summary, rows - missing, *np.array(cells[2:7], float))
            found += shares
    return found


def _of_numbers(summary: Summary, present: Numbers, *cells: Numbers) -> Iterator[Signal]:
    zeros, negatives, minus_ones, mean_log, stuck, rough_size = cells
    sized = present - zeros
    if summary.tells_the_date:
        present, mean_log, rough_size = (
            np.where(stuck == 0, each, np.nan) for each in (present, mean_log, rough_size)
        )
    yield Signal(summary, Metric.ZEROS, zeros / present, present)
    yield Signal(summary, Metric.NEGATIVES, negatives / present, present)
    yield Signal(summary, Metric.MINUS_ONES, minus_ones / present, present)
    yield _magnitude(summary, sized, mean_log, rough_size)
    yield Signal(summary, Metric.STUCK, np.where(sized >= FEWEST_STUCK, stuck, np.nan), sized)


def _magnitude(summary: Summary, sized: Numbers, mean_log: Numbers, rough_size: Numbers) -> Signal:
    """It is rough throughout if it mostly has been of late, so that its periods compare."""
    steps = np.where(np.isnan(mean_log), rough_size, np.round(mean_log / ROUGH_STEP))
    were_few = np.isnan(mean_log[~np.isnan(steps)])[-_LATELY:]
    if were_few.sum() <= len(were_few) / 2:
        return Signal(summary, Metric.MAGNITUDE, np.exp(mean_log), sized)
    return Signal(summary, Metric.MAGNITUDE, np.exp(steps * ROUGH_STEP), sized, is_rough=True)


def _of_text(summary: Summary, present: Numbers, *cells: Numbers) -> Iterator[Signal]:
    blanks, with_upper_case, with_lower_case, characters, distinct = cells
    written = present - blanks
    yield Signal(summary, Metric.BLANKS, blanks / present, present)
    yield Signal(summary, Metric.UPPER_CASE, with_upper_case / written, written)
    yield Signal(summary, Metric.LOWER_CASE, with_lower_case / written, written)
    # The length of a column's only value says nothing that the value's share does not.
    lengths = np.where(distinct > 1, characters / written, np.nan)
    yield Signal(summary, Metric.LENGTH, lengths, written)


def _of_values(
    summary: Summary, present: Numbers, keys: Cells, key_rows: Cells
) -> Iterator[Signal]:
    periods = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    every_key = np.fromiter(chain.from_iterable(keys), int)
    shares = np.fromiter(chain.from_iterable(key_rows), float) / present[periods]
    followed = np.unique(every_key[CategoryShares.notable(shares, present[periods])])
    kept = np.isin(every_key, followed)
    table = np.zeros((len(followed), len(keys))) / present  # NaN where there are no rows
    table[np.searchsorted(followed, every_key[kept]), periods[kept]] = shares[kept]
    for key, values in zip(followed.tolist(), table, strict=True):
        yield Signal(summary, Metric.SHARE, values, present, key)
