"""The keys under which the store keeps measurements and observations.

A change here orphans what users have stored: their next pass is billed again, and their history
is gone. Golden tests hold the keys still.
"""

from datetime import timedelta
from functools import lru_cache
from typing import Any

from tablewatch.checks import keys
from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check
from tablewatch.checks.measures import Extent, Measure, Rows
from tablewatch.checks.periods import BEGINNING, END, Period, Span, to_millis
from tablewatch.checks.table import Table
from tablewatch.monitor.runner.binding import remembered_by


@lru_cache(maxsize=16_384)
def cache_key(measure: Measure[Any], calendar: Calendar, phase: int) -> str:
    """A measure's, whichever checks ask for it."""
    return f"{measure.stored_key} {_placement(calendar)}{_phase(measure, phase)}"


@lru_cache(maxsize=16_384)
def observation_key(check_type: str, measure: Measure[Any], calendar: Calendar, phase: int) -> str:
    """A new name or threshold keeps a check's past. A new filter or partitioning does not."""
    length = _length(measure, calendar)
    where = _placement(calendar)
    return f"{check_type}/1 {measure.stored_key} {where} each {length};{_phase(measure, phase)}"


def arrival_key(table: Table) -> str:
    """Of what is remembered about when a table's rows came."""
    rows = Rows(filters=(table.where,) if table.where else ())
    return observation_key("arrival", rows, table.calendar, phase=0)


def is_arrival(key: str) -> bool:
    return key.startswith("arrival/")


def forgotten_on_accepting(table: Table, accepted: Check) -> list[str]:
    """How the keys start of the observations that `accept --check` discards.

    Accepting a loss also lets the learned ranges move, but for a live table's: those windows
    cannot be counted again.
    """
    checks = [accepted]
    if accepted.reports_losses and not table.calendar.window:
        checks += (check for check in table.checks if check.learns_in(table.calendar))
    return [
        observation_key(check.type, bound, table.calendar, phase=0)
        for check in checks
        for _, bound in remembered_by(table, check)
    ]


@lru_cache(maxsize=65_536)
def span_key(span: Span) -> str:
    """Minutes since 1970, which sort as text. An open end is left empty."""
    sides = (span.start, span.end)
    return ":".join("" if s in (BEGINNING, END) else f"{to_millis(s) // 60_000:08}" for s in sides)


@lru_cache(maxsize=512)
def _placement(calendar: Calendar) -> str:
    """What decides which rows lie in a span."""
    by = f"by {keys.arguments(calendar.partition.time)} " if calendar.partition else ""
    return f"{by}in {calendar.zone.key}"


def _length(measure: Measure[Any], calendar: Calendar) -> str:
    """What a label stands for."""
    if calendar.partition is None:
        return "day"
    if calendar.window and measure.over is not Extent.PAST:
        return f"{calendar.window // timedelta(seconds=1)}s"
    every = calendar.partition.every
    return f"week from {calendar.partition.weekday}" if every is Period.WEEK else every.value


def _phase(measure: Measure[Any], phase: int) -> str:
    return f" phase {phase}" if phase and measure.over is not Extent.PAST else ""
