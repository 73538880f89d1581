"""The arithmetic of the learned range. It knows positions in a series, and no calendar.

Counts are compared as logarithms, so every distance here is a ratio. Every statistic is a
quantile of a bounded stretch of earlier periods, so a few faults move nothing, and a period gets
the same range whenever it is judged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isnan, nan
from statistics import median

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Positions = NDArray[np.intp]

LIKE_NEEDED, PERIODS_NEEDED = 3, 5
"""How many like periods, and how many of any kind, must be known before there is a range."""
RECENT = 7
"""The level is the median of this many days, so a new one is accepted after four."""
LEAST_DROP = (0.15, 0.35)
"""The least drop worth reporting, for the steadiest and the loosest table: 14% and 30%."""
SPREADS_DOWN, SPREADS_UP = 2.25, 5.0
"""Traffic has spikes that are nobody's fault, so the range is wider upward."""
MOST_RISE = 1.6
"""However spiky the table, five times the usual count is reported."""
FEW_ROWS = 2
"""A difference of this many rows is never reported, unless it empties the period."""


@dataclass(frozen=True)
class Rhythm:
    """Which earlier periods bear on a period, as distances back from it."""

    season: int
    """The distance between like periods: a week, where periods are shorter than that."""
    like: Sequence[int]
    recent: Sequence[int]
    """Those that give the current level."""
    sample: Sequence[int]
    """Those that show how far counts stray."""

    @cached_property
    def distances(self) -> list[Positions]:
        return [np.array(each) for each in (self.like, self.recent, self.sample)]

    @property
    def reach(self) -> int:
        return self.sample[-1] + self.recent[-1] + self.like[-1] + self.season


class Sample:
    """Rows of numbers, with NaN for the unknown. Far quicker than `np.nanquantile`."""

    def __init__(self, rows: Numbers) -> None:
        """It sorts `rows` in place."""
        rows.sort()  # NaN sorts last
        self._rows = rows
        self._first, ones = _grid(*rows.shape)
        self.size = (rows == rows).dot(ones)  # several times faster than a sum of short rows
        self._last = np.maximum(self.size - 1, 0)

    def median(self) -> Numbers:
        """One value for each row; NaN for a row in which nothing is known."""
        return self._between(self._last >> 1, self.size >> 1)

    def quantile(self, share: float) -> Numbers:
        place = self._last * share
        return self._between(place.astype(np.intp), np.ceil(place).astype(np.intp))

    def _between(self, below: Positions, above: Positions) -> Numbers:
        return (self._rows.take(self._first + below) + self._rows.take(self._first + above)) * 0.5


@lru_cache(maxsize=256)
def _grid(height: int, width: int) -> tuple[Positions, Positions]:
    """Where each row starts, and a row of ones."""
    return np.arange(0, height * width, width), np.ones(width, np.intp)


def bounds(
    counts: Sequence[float | None],
    judged: Sequence[int],
    rhythm: Rhythm,
    peaks: Mapping[int, Sequence[int]],
    tolerance: float,
) -> list[tuple[float, float, float, bool] | None]:
    """For each judged position: (low, high, change, peaked), or None while too little is known.

    `peaks` maps a judged position to earlier ones that share a peak with it, such as the firsts
    of the last months. `change` is a newly accepted level over the old one, and otherwise 1.
    `peaked` says that such peaks moved the range noticeably.
    """
    like, recent, sample = rhythm.distances
    margin = rhythm.reach
    rows = np.concatenate([np.full(margin, np.nan), np.array(counts, dtype=float)])
    if has_zeros := bool((rows == 0).any()):  # most tables have none, and skip that work
        rows[_dormant(rows, rhythm.season)] = np.nan
    logs = np.log(np.where(rows > 0, rows, np.nan))
    at = np.array(judged) + margin

    # A count is its like periods' median, plus the level of the last days, plus an error.
    earliest = min([at[0] - sample[-1], *(min(each) + margin for each in peaks.values())])
    span = np.arange(max(margin, earliest - recent[-1]), at[-1] + 1)
    typical, age, level = np.full((3, len(rows)), np.nan)
    likes = Sample(_earlier(logs, span, like))
    typical[span], age[span] = likes.median(), (likes.size + 1) / 2  # age is in seasons
    offset = logs - typical
    level[span] = _or_zero(Sample(_earlier(offset, span, recent)).median())
    error = offset - level

    sampled, alike = at[:, None] - sample, at[:, None] - like
    spread, down, up = _widths(error.take(sampled))
    down, up = down * tolerance, up * tolerance

    # A growing table always runs ahead of its like periods. Anything between that long-run lead
    # and the current level is fine, so the end of a lull or of a rush is no fault.
    growth = _growth(logs, offset / age, sampled, rhythm.season)
    lead = growth * age[at]
    lowest, highest = np.minimum(level[at], lead), np.maximum(level[at], lead)
    latest = _latest_within(_earlier(offset, at, np.arange(1, RECENT)), lowest - down, highest + up)
    lowest, highest = np.fmin(lowest, latest), np.fmax(highest, latest)

    peaked = [False] * len(judged)
    for index, position in enumerate(judged):
        if position in peaks:
            past, rate = logs[: position + margin], float(growth[index])
            seen = [
                _peak_size(past, error, then + margin, rhythm.season, rate)
                for then in peaks[position]
            ]
            peaked[index] = abs(max(seen)) > LEAST_DROP[0]
            # One peak allows the next. Only one that came every time is also required.
            lowest[index] += min(max(0, min(seen)), max(seen)) if len(seen) > 1 else 0
            highest[index] += max(0, *seen)

    # Small counts swing by chance, by about their square root, unless they are seen not to.
    like_logs = Sample(logs.take(alike))
    swing = np.fmax(spread, like_logs.quantile(0.8) - like_logs.quantile(0.2))
    small, large = (_or_zero(np.exp(typical[at] + edge)) for edge in (lowest, highest))
    empty = has_zeros and _often_empty(rows, typical, at, like, sample)
    chance = np.fmin(np.where(empty, 1, swing), np.maximum(small, 1) ** -0.5) * tolerance
    low = np.fmin(small * np.exp(-down), small * np.maximum(1 - 2 * chance, 0) ** 2)
    low = np.where(empty | (low < 0.1), 0, np.maximum(np.minimum(low, small - FEW_ROWS), 1))
    high = np.fmax(large * np.exp(up), np.maximum(large, 1) * (1 + 2.5 * chance) ** 2)
    high = np.maximum(high, large + FEW_ROWS)

    # The level is new while the range that held a season ago would refuse it and this count.
    earlier = at - rhythm.season
    before = typical[earlier] + growth * (age[earlier] + 1)
    moved, now = typical[at] + level[at] - before, logs[at] - before
    reach = np.maximum(down, 2 * chance)
    new = (np.maximum(moved, now) < -reach) | (np.minimum(moved, now) > reach)
    change = np.where(new & (age[earlier] >= 2), np.exp(moved), 1)

    counted = rows == rows
    known = counted.take(alike).sum(axis=1) >= LIKE_NEEDED
    known &= counted.take(sampled).sum(axis=1) >= PERIODS_NEEDED
    found = zip(low.tolist(), high.tolist(), change.tolist(), peaked, strict=True)
    return [each if ready else None for each, ready in zip(found, known.tolist(), strict=True)]


def _peak_size(logs: Numbers, error: Numbers, then: int, season: int, growth: float) -> float:
    """How far a period stood out from both those before it and the like ones after it.

    One that stands out on a single side is a step to a new level, or follows a partial first load.
    """
    later = enumerate(logs[then + season :: season][:LIKE_NEEDED].tolist(), 1)
    known = [log - growth * seasons for seasons, log in later if not isnan(log)]
    before, after = float(error[then]), float(logs[then]) - (median(known) if known else nan)
    if isnan(before):  # then a huge period is more likely a table's initial load than a peak
        before = min(after, MOST_RISE)
    sides = [side for side in (before, after) if not isnan(side)] or [0]
    return min(max(0, min(sides)), max(sides))


def _widths(errors: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The spread of each row of errors, and how far a count may stray down and up."""
    sizes = np.abs(errors)
    # The divisors turn these quantiles into standard deviations.
    spread = Sample(sizes).median() / 0.674
    spikes = np.minimum(Sample(errors).quantile(0.9) / 1.282, 2 * spread)
    # The least drop is well clear of the largest wobble. What could be a fault is not a wobble.
    steadiest, loosest = LEAST_DROP
    wobble = np.where(sizes < steadiest, sizes, 0).max(axis=1)
    least = np.minimum(np.maximum(1.75 * np.fmax(wobble, 2 * spread), steadiest), loosest)
    up = np.fmax(1.4 * least, np.minimum(SPREADS_UP * spikes, MOST_RISE))
    return spread, np.fmax(least, SPREADS_DOWN * spread), up


def _growth(logs: Numbers, leads: Numbers, sampled: Positions, season: int) -> Numbers:
    """Steady growth per season, as far as two estimates agree on it: a step fools either alone."""
    lead = Sample(leads.take(sampled))
    rise = Sample(logs.take(sampled) - logs.take(sampled - season)).median()
    least = np.minimum(lead.quantile(0.25), rise)
    most = np.maximum(lead.quantile(0.75), rise)
    return _or_zero(np.minimum(np.maximum(0, least), most))


def _dormant(rows: Numbers, season: int) -> NDArray[np.bool_]:
    """Zeros after a whole season with no rows: the table has not begun, or has stopped."""
    filled = np.cumsum(rows > 0)
    dormant: NDArray[np.bool_] = rows == 0
    dormant[season + 1 :] &= filled[season + 1 :] == filled[: -season - 1]
    return dormant


def _often_empty(
    rows: Numbers, typical: Numbers, at: Positions, like: Positions, sample: Positions
) -> NDArray[np.bool_]:
    """Whether no rows is routine: in half of the like periods, or now and then at any time."""
    like_rows = _earlier(rows, at, like)
    routine = (like_rows == 0).sum(axis=1) >= (like_rows > 0).sum(axis=1)
    # A gap is counted once however long it is, and not if last season had it too.
    gaps = (rows == 0) & (typical == typical)
    gaps[1:] &= rows[:-1] != 0
    gaps[like[0] :] &= rows[: -like[0]] != 0
    places = at[:, None] - sample
    scattered = gaps[places].sum(axis=1) > np.maximum(3, (rows[places] > 0).sum(axis=1) / 10)
    often: NDArray[np.bool_] = routine | scattered
    return often


def _latest_within(rows: Numbers, low: Numbers, high: Numbers) -> Numbers:
    """The first value of each row that lies within the bounds, or NaN."""
    within = (rows > low[:, None]) & (rows < high[:, None])
    first: Numbers = np.where(within, rows, np.nan)[np.arange(len(rows)), within.argmax(axis=1)]
    return first


def _earlier(values: Numbers, at: Positions, distances: Positions) -> Numbers:
    return values.take(at[:, None] - distances)


def _or_zero(values: Numbers) -> Numbers:
    return np.where(values == values, values, 0.0)
