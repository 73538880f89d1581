"""The geometry of the charts, in percent of their size, so that they fit any screen."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil, floor, log10
from typing import NamedTuple, TypeVar

from tablewatch.checks.learned import Point
from tablewatch.checks.results import Result, Status, worst
from tablewatch.checks.wording import bounds, count, listing
from tablewatch.monitor.store.history import Change
from tablewatch.monitor.web.counts import NO_LIMIT

T = TypeVar("T")
_USUAL_POINTS, _MOST_POINTS = 56, 750
_COUNTING = ("row_count", "zero_rows")
_LONGEST_STRIP = timedelta(days=30)


class Dot(NamedTuple):
    """One partition's count on the plot."""

    x: float
    y: float
    status: Status
    title: str


class Plot(NamedTuple):
    """A chart of row counts against their learned range."""

    dots: list[Dot]
    bands: list[str]
    """Polygons' corners."""
    ticks: list[tuple[float, str]]
    first: str
    last: str


class Stretch(NamedTuple):
    """A part of a check's history strip in which its result stayed the same."""

    x: float
    width: float
    change: Change


def plot_of(history: Sequence[Point], results: Sequence[Result]) -> Plot | None:
    """It reaches back to the oldest partition that one of the results finds at fault."""
    at_fault = {label for result in results for label in result.partitions}
    reaches = [len(history) - n for n, point in enumerate(history) if point.label in at_fault]
    points = history[-min(max([_USUAL_POINTS, *reaches]), _MOST_POINTS) :]
    if not points:
        return None
    most = max(point.rows or 0 for point in points)
    # A `max` far above every count would flatten them.
    ends = [end for p in points for end in (p.low, p.high) if end and end != NO_LIMIT]
    tallest = max(most, min(max(ends, default=0), 3 * most or NO_LIMIT), 1)
    step = _round_step(tallest * 1.05 / 4)
    top, width = ceil(tallest * 1.05 / step) * step, 100 / len(points)

    def y(rows: int | None) -> float:
        return round(100 - 100 * min((rows or 0) / top, 1), 2)

    bands = bands_of([None if p.low is None else (y(p.low), y(p.high)) for p in points])
    dots = []
    for n, point in enumerate(points):
        faults = [result for result in results if point.label in result.partitions]
        status = worst(result.status for result in faults) if faults else point.status
        others = [result.check for result in faults if result.type not in _COUNTING]
        title = _title(point) + (f"; at fault in {listing(others)}" if others else "")
        dots.append(Dot(round((n + 0.5) * width, 2), y(point.rows), status, title))
    ticks = [(y(rows), _short(rows)) for rows in range(0, top + 1, step)]
    return Plot(dots, bands, ticks, points[0].label, points[-1].label)


def bands_of(ranges: Sequence[tuple[float, float] | None]) -> list[str]:
    """A polygon for each unbroken run of periods that have a range, from its ends' heights."""
    width, bands = 100 / len(ranges), []
    for run in unbroken(ranges):
        edges = [((n + side) * width, ends) for n, ends in run for side in (0, 1)]
        top = [f"{x:.2f},{high}" for x, (_, high) in edges]
        bottom = [f"{x:.2f},{low}" for x, (low, _) in reversed(edges)]
        bands.append(" ".join(top + bottom))
    return bands


def unbroken(values: Sequence[T | None]) -> list[list[tuple[int, T]]]:
    """The runs of values that are known, each value with its place."""
    runs: list[list[tuple[int, T]]] = [[]]
    for place, value in enumerate(values):
        if value is None:
            runs.append([])
        else:
            runs[-1].append((place, value))
    return [run for run in runs if run]


def strip_of(changes: Sequence[Change], now: datetime) -> list[Stretch]:
    """A check's statuses through time. `changes` run newest first, and the strip oldest first."""
    stretches: list[Stretch] = []
    start, end = max(changes[-1].at if changes else now, now - _LONGEST_STRIP), 100.0
    for change in changes if start < now else ():
        x = round(min(max(100 * ((change.at - start) / (now - start)), 0), end), 2)
        if end > 0:
            stretches.append(Stretch(x, round(end - x, 2), change))
        end = x
    return stretches[::-1]


def _round_step(least: float) -> int:
    unit = int(10 ** max(floor(log10(least)), 0))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def _short(number: int) -> str:
    for size, suffix in ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return str(number)


def _title(point: Point) -> str:
    seen = f"{point.label}: {count(point.rows or 0, 'row')}"
    if point.low is None:
        return f"{seen}; still learning"
    return f"{seen}; expected {bounds(point.low, None if point.high == NO_LIMIT else point.high)}"
