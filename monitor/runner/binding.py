"""Narrows a check's measures by its own filters and its table's."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tablewatch.checks.calendar import Calendar
from tablewatch.checks.check import Check
from tablewatch.checks.comparison import Comparison
from tablewatch.checks.evidence import Facts
from tablewatch.checks.measures import Measure, Sample
from tablewatch.checks.table import Table

Bindings = tuple[tuple[Measure[Any], Measure[Any]], ...]
"""Each measure as its check knows it, and then with the filters applied."""


def measures_of(table: Table, check: Check) -> Bindings:
    return _bindings(check, table.calendar, table.where, sample_of(table, check))[0]


def compared_with(table: Table) -> set[str]:
    """The names of the other tables that its checks measure."""
    return {check.table for check in table.checks if isinstance(check, Comparison)}


def remembered_by(table: Table, check: Check) -> Bindings:
    return _bindings(check, table.calendar, table.where, sample_of(table, check))[1]


def narrowed_for(table: Table, check: Check, measure: Measure[Any]) -> Measure[Any]:
    """A further measure, of the same rows as the check's own."""
    return _narrowed(measure, table.where, check.where, sample_of(table, check))


def sample_of(table: Table, check: Check) -> Sample | None:
    return check.sample or (None if check.exact else table.sample)


def facts_for(table: Table, check: Check, facts: Facts) -> Facts:
    """A table's load time says nothing about the rows that a filter keeps."""
    filtered = facts.loaded and (table.where or check.where)
    return replace(facts, loaded=None) if filtered else facts


@lru_cache(maxsize=4_096)
def _bindings(
    check: Check, calendar: Calendar, where: str | None, sample: Sample | None
) -> tuple[Bindings, Bindings]:
    def bind(measures: Iterable[Measure[Any]]) -> Bindings:
        return tuple((each, _narrowed(each, where, check.where, sample)) for each in measures)

    return bind(check.measures(calendar)), bind(check.remembers(calendar))


def _narrowed(measure: Measure[Any], *filters: str | Sample | None) -> Measure[Any]:
    if measure.of or not any(filters):
        return measure
    return replace(measure, filters=(*filter(None, filters), *measure.filters))
