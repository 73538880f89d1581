"""The scales of what is measured on columns: amounts, sizes and shares of rows.

A table has hundreds of such series, and any of them can raise an alarm. So a value must lie beyond
three things at once: what its series has been seen to do, what chance allows in so few rows, and
the least change that matters.
"""

from dataclasses import dataclass
from datetime import timedelta
from math import log
from typing import ClassVar

import numpy as np

from tablewatch.checks.series.forecast import LIKE_NEEDED, Band, Forecast
from tablewatch.checks.series.model import Ranges, Scale, padded
from tablewatch.checks.series.quantiles import Flags, Indexes, Numbers, Quantiles
from tablewatch.checks.series.rhythm import Rhythm, short_rhythms

ERRORS_NEEDED = 10
"""How many earlier errors it takes to tell how far a series strays."""
USUAL = 0.85
"""This share of a series' errors are usual. The rest may be faults."""
FEW_COLUMNS = 12
"""Ranges widen from this many columns on, so that a wide table raises no more false alarms."""


@dataclass(frozen=True, eq=False)
class Amounts(Scale):
    """Any aggregate, such as a sum, compared as it is. Other scales say how they differ."""

    rows: Numbers | None = None
    """How many rows each value is a mean of, laid out as the series are. None if it is no mean."""
    width: int = 1
    """How many columns, or segments, are judged together."""

    NOISE: ClassVar[float] = 0
    """The standard deviation of one row, on this scale."""
    CHANCES: ClassVar[tuple[float, float]] = (5, 5)
    """How many standard errors chance is allowed, down and up."""

    def rhythms(self, step: timedelta) -> tuple[Rhythm, ...]:
        return short_rhythms(step)

    def scaled(self, values: Numbers) -> Numbers:
        return values

    def unscaled(self, scaled: Numbers) -> Numbers:
        return scaled

    def ranges(self, values: Numbers, forecast: Forecast, tolerance: float) -> Ranges:
        rhythm, errors = forecast.rhythm, Quantiles(np.abs(forecast.errors))
        rows = np.ones_like(values) if self.rows is None else padded(self.rows)
        crowding = max(1, self.width / FEW_COLUMNS)

        # A period with fewer rows than those before it strays further than they did.
        thinning = Quantiles(forecast.before(rows, rhythm.like)).median() / forecast.now(rows)
        seen = self._seen(errors, forecast, values) * np.sqrt(np.fmax(thinning, 1))
        chance = self._chance(forecast.now(rows), errors, forecast)
        # The worst of many errors grows as a power of their number; by chance alone, far less.
        seen *= crowding**0.3
        down, up = (
            np.fmax(seen, chance * np.sqrt(times**2 + 2 * log(crowding))) * tolerance
            for times in self.CHANCES
        )
        band, peaks = forecast.band(down, up), forecast.peaks()
        band = Band(band.lowest + peaks.down, band.highest + peaks.up)
        least_low, least_high = self._least(band, tolerance)
        low = np.minimum(self.unscaled(band.lowest - down), least_low)
        high = np.maximum(self.unscaled(band.highest + up), least_high)

        known = forecast.likes >= LIKE_NEEDED
        known &= errors.size >= min(ERRORS_NEEDED, len(rhythm.sample) // 4)
        return Ranges(
            low=np.where(known, low, np.nan),
            high=np.where(known, high, np.nan),
            expected=self.unscaled(forecast.expected),
            usual_low=self.unscaled(forecast.expected - errors.at(USUAL)),
            usual_high=self.unscaled(forecast.expected + errors.at(USUAL)),
            change=np.ones_like(low),
            occasion=np.zeros(low.shape, bool),
        )

    def _seen(self, errors: Quantiles, forecast: Forecast, values: Numbers) -> Numbers:
        """A margin well clear of the usual errors, and of bursts that have come three times."""
        # An error that only carries on from the period before is no new burst.
        onsets = np.minimum(np.abs(forecast.errors[..., :-1]), np.abs(np.diff(forecast.errors)))
        return np.fmax(2.4 * errors.at(USUAL), 3 * Quantiles(onsets).largest(3))

    def _chance(self, rows: Numbers, errors: Quantiles, forecast: Forecast) -> Numbers:
        """The standard error of a mean of so many rows."""
        return self.NOISE / np.sqrt(rows)

    def _least(self, band: Band, tolerance: float) -> tuple[Numbers, Numbers]:
        """The values, below and above, from which a change matters."""
        least = 0.15 * tolerance
        return band.lowest - least * abs(band.lowest), band.highest + least * abs(band.highest)


class Ratios(Amounts):
    """Positive numbers, compared as ratios."""

    LEAST_FACTOR: ClassVar[float]

    def scaled(self, values: Numbers) -> Numbers:
        return np.log(np.where(values > 0, values, np.nan))

    def unscaled(self, scaled: Numbers) -> Numbers:
        return np.exp(scaled)

    def _least(self, band: Band, tolerance: float) -> tuple[Numbers, Numbers]:
        factor = self.LEAST_FACTOR**tolerance
        return np.exp(band.lowest) / factor, np.exp(band.highest) * factor


class Lengths(Ratios):
    """Mean lengths of text."""

    NOISE = 0.3
    LEAST_FACTOR = 1.2


class Magnitudes(Ratios):
    """Typical sizes of numbers, which stray much further than lengths do."""

    NOISE = 1
    LEAST_FACTOR = 1.75
    MOST_FACTOR = 25
    """However loose the column, this is reported: it looks like a change of unit."""

    def _seen(self, errors: Quantiles, forecast: Forecast, values: Numbers) -> Numbers:
        # One swing is enough to show that a column swings, unless it could have been a fault.
        sizes = np.abs(forecast.errors)
        swing = np.where(sizes < log(3), sizes, 0).max(axis=-1)
        clear_of_swing = np.minimum(3 * swing, log(6))
        seen: Numbers = np.fmax(super()._seen(errors, forecast, values), clear_of_swing)
        return np.minimum(seen, log(self.MOST_FACTOR))


class RoughMagnitudes(Ratios):
    """Rounded sizes of a few numbers, which can show no less than a change of unit."""

    LEAST_FACTOR = 20

    def _seen(self, errors: Quantiles, forecast: Forecast, values: Numbers) -> Numbers:
        # One row can swing far, and one swing shows that it does, unless it was a change of unit.
        sizes = np.abs(forecast.errors)
        swing = np.where(sizes < log(40), sizes, 0).max(axis=-1)
        seen: Numbers = np.fmax(super()._seen(errors, forecast, values), 2.5 * swing)
        return seen - log(2)  # rounding makes any wobble look like a swing


class Shares(Amounts):
    """Shares of rows, as the angle arcsin(sqrt(share)), on which chance is the same everywhere."""

    NOISE = 0.5
    CHANCES = (6.5, 5)  # the angle overstates how unlikely it is that a few rows are absent
    LEAST_ANGLE = 0.2
    """From none to 4%, from 10% to 25%, or from 50% to 69%."""

    def scaled(self, values: Numbers) -> Numbers:
        return np.arcsin(np.sqrt(values))

    def unscaled(self, scaled: Numbers) -> Numbers:
        return np.square(np.sin(np.clip(scaled, 0, np.pi / 2)))

    def _least(self, band: Band, tolerance: float) -> tuple[Numbers, Numbers]:
        least = self.LEAST_ANGLE * tolerance
        return self.unscaled(band.lowest - least), self.unscaled(band.highest + least)


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoryShares(Shares):
    """The shares of each column's values. Those of one column must be next to each other."""

    rows: Numbers
    columns: Indexes
    """Which column each series belongs to, numbered from 0."""

    LEAST_ODDS: ClassVar = (0.4, 1.5)
    """What the odds of a value must be multiplied by, down and up, to matter."""
    LEAST_SHARE: ClassVar = 0.025
    """And how much of all rows that must come to."""
    CLUMP: ClassVar = 30
    """The rows of a large clump."""

    @staticmethod
    def notable(shares: Numbers, rows: Numbers) -> Flags:
        """Where a value is common enough to follow. One that never is bears on no range."""
        return (shares >= 0.02) & (shares * rows >= 5)

    def _seen(self, errors: Quantiles, forecast: Forecast, values: Numbers) -> Numbers:
        """A value must stray further than the worst of its column usually does.

        That quiets a column whose values come and go, such as ids, versions and batches.
        """
        rows = padded(self.rows)
        notable = self.notable(values, rows)
        notable[:, 1:] |= notable[:, :-1].copy()
        strayed = np.abs(forecast.errors) * forecast.before(notable, forecast.rhythm.sample)
        firsts = np.flatnonzero(np.diff(self.columns, prepend=-1))
        worst = Quantiles(np.fmax.reduceat(strayed, firsts)).at(USUAL)[self.columns]
        seen = np.fmax(2.6 * errors.at(USUAL), 1.4 * worst)
        # Where rows come in clumps, such as the lines of an order, one large clump is no fault.
        rows, expected = forecast.now(rows), forecast.expected
        is_clumped = worst > 3 * self.NOISE / np.sqrt(rows)
        with_clump = np.minimum(self.unscaled(expected) + self.CLUMP / rows, 0.9)
        return np.where(is_clumped, np.fmax(seen, self.scaled(with_clump) - expected), seen)

    def _chance(self, rows: Numbers, errors: Quantiles, forecast: Forecast) -> Numbers:
        """Rows that follow a schedule, as flights do, are seen to vary less than by chance."""
        chance = super()._chance(rows, errors, forecast)
        is_plentiful = self.unscaled(forecast.expected) * rows >= 20
        return np.where(is_plentiful, np.clip(1.5 * errors.at(0.68), 0.7 * chance, chance), chance)

    def _least(self, band: Band, tolerance: float) -> tuple[Numbers, Numbers]:
        lowest, highest = self.unscaled(band.lowest), self.unscaled(band.highest)
        down, up = (factor**tolerance for factor in self.LEAST_ODDS)
        least = self.LEAST_SHARE * tolerance
        low = np.minimum(_with_odds_times(lowest, down), lowest - least)
        high = np.maximum(_with_odds_times(highest, up), highest + least * 0.8)
        return np.maximum(low, 0), np.minimum(np.maximum(high, least * 1.6), 1)


def _with_odds_times(share: Numbers, factor: float) -> Numbers:
    return share * factor / (1 - share + share * factor)
