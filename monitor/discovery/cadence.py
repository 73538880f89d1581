"""Recognises the rhythm in which a table gets its data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Any

from tablewatch.checks.fields import WEEKDAYS
from tablewatch.checks.periods import Period

History = Mapping[datetime, int | None]
"""The periods that have rows, by their start and oldest first, with how many if that is known."""

DAY = timedelta(days=1)
LEAST_PERIODS = 3
_RECENT = 120
_COVERAGE = 0.75
_PERIODS_PER_OUTAGE = 40
_LEAST_ON_SCHEDULE = 0.6
"""Of the days that have rows. The others, such as a weekend's trickle, are not expected."""
_FEW_ROWS = 7
"""Where fewer rows a day come at random, more than one day in a thousand has none."""
_ALLOWED_AGES = {1: "2d", 7: "9d", 34: "35d"}
"""For a table that is at most so many days old, as a daily, weekly or monthly one would be."""
_MONTH_END = 25
"""No month's last working day comes before this one."""


def cadence(history: History, every: Period = Period.DAY) -> dict[str, Any] | None:
    """The `partition` keys with which `zero_rows` would have kept quiet, an outage or two apart.

    None if there are none. `every` is the period by which the history was counted.
    """
    if len(history) < LEAST_PERIODS:
        return None
    if every is not Period.DAY:
        return {"every": every.value} if _fits(history, _recent(history, every)) else None
    span = _recent(history, Period.DAY)
    present = sum(day in history for day in span)
    for weekdays in _schedules(history, span):
        expected = [day for day in span if day.weekday() in weekdays]
        is_most = sum(day in history for day in expected) >= _LEAST_ON_SCHEDULE * present
        if is_most and _fits(history, expected) and not _is_thin(history, expected):
            return _keys(weekdays)
    months = dict.fromkeys(day.replace(day=1) for day in history)
    if len(months) == len(history) and len({min(day.day, _MONTH_END) for day in history}) == 1:
        return cadence(months, Period.MONTH)
    return None


def share_with_rows(history: History) -> float:
    span = _recent(history, Period.DAY)
    return sum(day in history for day in span) / len(span)


def longest_wait(history: History) -> timedelta:
    return max(later - earlier for earlier, later in pairwise(list(history)[-_RECENT:]))


def allowed_age(age: timedelta) -> str | None:
    """For a table that shows only its last load: the shortest rhythm that explains its age.

    None for one so old that it may never be loaded again.
    """
    return next((allowed for days, allowed in _ALLOWED_AGES.items() if age.days <= days), None)


def _recent(history: History, every: Period) -> list[datetime]:
    """Each of the last periods, with rows or without."""
    newest = max(history)
    horizon = every.shift(newest, -_RECENT)
    periods = [next(start for start in history if start > horizon)]
    while periods[-1] < newest:
        periods.append(every.shift(periods[-1], 1))
    return periods


def _schedules(history: History, span: Sequence[datetime]) -> list[set[int]]:
    """The days of the week on which rows might be expected, the likeliest first."""
    every_day, working_days = set(range(7)), set(range(5))
    chances = Counter(day.weekday() for day in span)
    seen = Counter(day.weekday() for day in span if day in history)
    if len(span) <= 14:
        skips_weekends = len(span) > 7 and seen.keys() == working_days
        return [working_days if skips_weekends else every_day]
    usual = {weekday for weekday in seen if 2 * seen[weekday] > chances[weekday]}
    return [usual, usual - {6}, working_days]


def _keys(weekdays: set[int]) -> dict[str, Any]:
    if len(weekdays) == 1:
        return {"every": "week", "weekday": WEEKDAYS[min(weekdays)]}
    if len(weekdays) == len(WEEKDAYS):
        return {"every": "day"}
    listed = ",".join(WEEKDAYS[number][:3] for number in sorted(weekdays))
    return {"every": "day", "days": listed.replace("mon,tue,wed,thu,fri", "mon-fri")}


def _fits(history: History, expected: Sequence[datetime]) -> bool:
    present = [start in history for start in expected]
    gaps = sum(not has_rows for has_rows, _ in groupby(present))
    outages = max(2 if len(expected) >= 28 else 1, len(expected) // _PERIODS_PER_OUTAGE)
    return sum(present) >= max(_COVERAGE * len(expected), LEAST_PERIODS) and gaps <= outages


def _is_thin(history: History, expected: Sequence[datetime]) -> bool:
    """Whether some weekday has so few rows, and so unsteadily, that one day it will have none."""
    if all((history.get(day) or 0) >= _FEW_ROWS for day in expected):
        return False
    for weekday in range(7):
        counts = [history.get(day, 0) for day in expected if day.weekday() == weekday]
        known = [rows for rows in counts if rows is not None]
        if len(set(known)) > 2 and min(known) <= 1 and sum(known) < _FEW_ROWS * len(known):
            return True
    return False
