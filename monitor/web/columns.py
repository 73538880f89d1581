"""The table page's small charts of each column's history. No source is read."""

from collections.abc import Collection
from typing import NamedTuple

from tablewatch.checks.profile.overview import Trend, column_histories
from tablewatch.checks.results import Status
from tablewatch.checks.types.profile import Profile
from tablewatch.monitor.model.runs import Run
from tablewatch.monitor.runner.stored_profile import stored_profile
from tablewatch.monitor.store import records
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.web.charts import Dot, bands_of, unbroken

_MOST_COLUMNS = 60


class Sparkline(NamedTuple):
    """A small chart of one trend against its range, in percent of its size."""

    trend: Trend
    lines: list[str]
    bands: list[str]
    dots: list[Dot]
    """The periods that strayed, and the newest."""


class ColumnRow(NamedTuple):
    """One column's charts."""

    column: str
    sparklines: list[Sparkline]
    finding: str | None
    """The newest."""


class ColumnSection(NamedTuple):
    """The columns that are shown, those with findings first."""

    rows: list[ColumnRow]
    left_out: int
    first: str
    last: str


def columns_of(store: Store, run: Run, gaps: Collection[str]) -> ColumnSection | None:
    """`gaps` are the partitions that have been accepted."""
    profiles = [check for check in run.table.checks if isinstance(check, Profile)]
    if not profiles:
        return None
    record = records.load(store, [run.table.id])[run.table.id]
    check = min(profiles, key=lambda each: bool(each.where))
    histories = column_histories(*stored_profile(record, run, check, set(gaps)))
    if not histories:
        return None
    histories.sort(key=lambda each: not each.findings)
    rows = [
        ColumnRow(column, list(map(_sparkline, trends)), findings[-1] if findings else None)
        for column, trends, findings in histories[:_MOST_COLUMNS]
    ]
    readings = histories[0].trends[0].readings
    return ColumnSection(rows, len(histories) - len(rows), readings[0].label, readings[-1].label)


def _sparkline(trend: Trend) -> Sparkline:
    readings = trend.readings
    numbers = [number for _, *own in readings for number in own if number is not None]
    least, height = min(numbers), max(numbers) - min(numbers) or 1

    def x(place: int) -> float:
        return round((place + 0.5) * 100 / len(readings), 1)

    def y(number: float | None) -> float:
        return round(100 - 100 * ((number or 0) - least) / height, 1)

    runs = unbroken([each.value for each in readings])
    lines = [" ".join(f"{x(place)},{y(value)}" for place, value in run) for run in runs]
    bands = bands_of([None if r.low is None else (y(r.low), y(r.high)) for r in readings])
    dots = [
        Dot(
            x(place),
            y(each.value),
            Status.WARN if each.label in trend.unusual else Status.PASS,
            f"{each.label}: {trend.write(each.value)}; range: {trend.range_in(each)}",
        )
        for place, each in enumerate(readings)
        if each.value is not None and (each.label in trend.unusual or each is readings[-1])
    ]
    return Sparkline(trend, lines, bands, dots)
