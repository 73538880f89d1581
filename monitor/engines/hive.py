"""Hive-style partition keys: `day=2024-01-22`, `year=2024/month=1`."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from tablewatch.checks.fields import WEEKDAYS
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.table import Table

Keys = Mapping[str, str | None]

_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_RECENT = 8
"""How many of the newest partitions show how often they come."""
_SPLIT = ("year", "month", "day", "hour")
_SPELLINGS = {
    r"\d{4}-\d\d-\d\d": ("day", "%Y-%m-%d"),
    r"\d{4}-\d\d": ("month", "%Y-%m"),
    r"\d{4}-\d\d-\d\dT\d\d": ("hour", "%Y-%m-%dT%H"),
    r"\d{4}-\d\d-\d\d-\d\d": ("hour", "%Y-%m-%d-%H"),
    r"(19|20)\d\d[01]\d": ("month", "%Y%m"),
    r"(19|20)\d\d[01]\d[0-3]\d": ("day", "%Y%m%d"),
    r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d": ("hour", "%Y%m%d%H"),
}


def keys_of(folder: str) -> Keys:
    pairs = (step.partition("=") for step in folder.split("/") if "=" in step)
    return {unquote(key): None if value in _NULLS else unquote(value) for key, _, value in pairs}


def span_of(keys: Keys, table: Table) -> Span:
    """Where a partition's rows lie on the table's partition column; `ALL` if the keys don't say."""
    if table.partition is None:
        return ALL
    return span_on(keys, table.partition.time, table.timezone)


def span_on(keys: Keys, time: TimeColumn, zone: tzinfo = UTC) -> Span:
    named = {column.casefold() for column in time.columns}
    return _span_of(tuple(item for item in keys.items() if item[0].casefold() in named), time, zone)


@lru_cache(maxsize=65_536)
def _span_of(keys: tuple[tuple[str, str | None], ...], time: TimeColumn, zone: tzinfo) -> Span:
    try:
        return time.span(dict(keys), zone)
    except (KeyError, ValueError):
        return ALL


def setting_for(partitions: Sequence[Keys]) -> dict[str, Any]:
    """The `partition` setting that fits these keys; empty if none of them is a time.

    A key that tells the day is better than those that only tell the month.
    """
    keys = list(partitions[-1]) if partitions else []
    settings = [split] if (split := split_setting(keys)) else []
    for key in keys:
        values = [value for each in partitions if (value := each.get(key))]
        if spelling := spelling_of(_without_strays(values)):
            settings.append({"column": key, **spelling})
    return min(settings, key=lambda setting: setting["every"] == "month", default={})


def _without_strays(values: list[str]) -> list[str]:
    """The values that are spelt as one kind of time, if at least half are: not `unknown`."""
    for pattern in _SPELLINGS:
        fitting = list(filter(re.compile(pattern).fullmatch, values))
        if 2 * len(fitting) >= len(values):
            return fitting
    return []


def split_setting(columns: Sequence[str]) -> dict[str, Any]:
    by_role = {column.lower(): column for column in columns}
    depth = next((n for n, role in enumerate(_SPLIT) if role not in by_role), len(_SPLIT))
    if depth < 2:
        return {}
    return {"columns": [by_role[role] for role in _SPLIT[:depth]], "every": _SPLIT[depth - 1]}


def spelling_of(values: Sequence[str]) -> dict[str, Any]:
    for pattern, (every, format) in _SPELLINGS.items():
        if values and all(re.fullmatch(pattern, value) for value in values):
            rhythm = _rhythm_of(values, format) if every == "day" else {}
            return {"every": every, "format": format, **rhythm}
    return {}


def _rhythm_of(values: Sequence[str], format: str) -> dict[str, Any]:
    """Weekly and monthly partitions are often named after a day."""
    try:
        days = {datetime.strptime(value, format) for value in sorted(set(values))[-_RECENT:]}
    except ValueError:
        return {}
    if len(days) > 2 and {day.day for day in days} == {1}:
        return {"every": "month"}
    if len(days) > 2 and len(weekdays := {day.weekday() for day in days}) == 1:
        return {"every": "week", "weekday": WEEKDAYS[weekdays.pop()]}
    return {}
