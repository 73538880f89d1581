"""Recognises the rhythm in which a table gets its data."""

from datetime import date, timedelta
from typing import Any

from checks.fields import WEEKDAYS

_RECENT = 60
_LEAST = 3
_COVERAGE = 0.75


def cadence(days: list[date]) -> dict[str, Any] | None:
    """The `partition` keys that fit these distinct, ordered days; None if they keep no rhythm."""
    days = days[-_RECENT:]
    if len(days) < _LEAST:
        return None
    span = [days[0] + timedelta(days=n) for n in range((days[-1] - days[0]).days + 1)]
    weekdays = {day.weekday() for day in days}
    options: list[tuple[dict[str, Any], list[date]]] = [({"every": "day"}, span)]
    if len(span) > 14 and weekdays == set(range(5)):
        working = [day for day in span if day.weekday() in weekdays]
        options.insert(0, ({"every": "day", "days": "mon-fri"}, working))
    if len(weekdays) == 1:
        options.append(({"every": "week", "weekday": WEEKDAYS[weekdays.pop()]}, span[::7]))
    if all(day.day == 1 for day in days):
        options.append(({"every": "month"}, [day for day in span if day.day == 1]))
    fitting = (keys for keys, expected in options if len(days) >= _COVERAGE * len(expected))
    return next(fitting, None)
