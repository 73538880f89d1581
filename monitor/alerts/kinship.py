"""Which failing tables have one problem, though no `upstream` links them.

No catalog says how a table was built, or which job loads it. So tables whose checks were left to
the defaults are also compared by what went wrong, where and when.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from tablewatch.checks.layers import RAW, build_order, layer
from tablewatch.checks.symptoms import Symptom
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.incident import Effect, Fault, Faults, failing_since

_ONE_JOB = timedelta(hours=1)
"""Tables that usually come within this long of each other are taken to be loaded together."""
_ONE_BUILD = timedelta(days=1)
"""How long a fault may take to reach the tables that are built from its own."""
_MOST_COMPARED = 100
"""In a storm, comparing each table with all the others would hold up its alerts."""
_TRENDS = {"late": "down", "lost": "down", "fewer": "down", "more": "up"}


class Case(NamedTuple):
    """A failing table, as it is compared with others."""

    table: Table
    faults: Faults
    since: datetime
    expected: datetime | None
    """When its late load usually comes, if it has one."""

    @classmethod
    def of(cls, table: Table, faults: Faults) -> Self:
        expected = [fault.expected for fault in faults.values() if fault.expected]
        return cls(table, faults, failing_since(faults), min(expected, default=None))

    @property
    def order(self) -> tuple[object, ...]:
        """The likeliest to be where a problem began sorts first."""
        table = self.table
        by_name = build_order(table.name), not table.upstream, table.unique_name
        return not self._is_raw, self.since, self.expected or self.since, by_name

    def follows_from(self, other: "Case") -> bool:
        if self.table.source != other.table.source:
            return False
        if self.expected:
            return self._is_late_with(other)
        if self._is_raw or (self.table.kind == "view" and self.table.upstream):
            return False
        return all(
            any(self._is_knock_on(fault, cause) for cause in other.faults.values())
            for fault in self._telling_faults()
        )

    def waits_for(self, other: "Case") -> bool:
        """Whether it may be late only because it is built from a table that was late."""
        if not (self.expected and other.expected) or self._is_raw or self.table.upstream:
            return False
        return timedelta(0) <= self.expected - other.expected < _ONE_BUILD

    def _is_late_with(self, other: "Case") -> bool:
        if not (self.expected and other.expected):
            return False
        return abs(self.expected - other.expected) <= _ONE_JOB or self.waits_for(other)

    def _telling_faults(self) -> list[Fault]:
        """Rows that come or go also move the values of columns, which then say nothing more."""
        faults = list(self.faults.values())
        return [fault for fault in faults if fault.effect] or faults

    def _is_knock_on(self, fault: Fault, cause: Fault) -> bool:
        if fault.partitions and cause.partitions:
            if not _overlap(fault.partitions, cause.partitions):
                return False
        elif abs(fault.since - cause.since) >= _ONE_BUILD:
            return False
        own, theirs = fault.symptoms or (), cause.symptoms or ()
        if any(_is_like(one, other) for one in own for other in theirs):
            return True
        if cause.effect is None:
            return False
        if fault.effect == cause.effect and bool(fault.partitions) == bool(cause.partitions):
            return bool(fault.partitions) or not self.table.upstream
        if any(each.segment is not None for each in own):  # more than the cause accounts for
            return False
        if not cause.partitions and fault.effect in ("fewer", "more"):  # it joins a dimension
            return _TRENDS[fault.effect] == _TRENDS[cause.effect]
        return not self.table.upstream and _TRENDS[cause.effect] in _trends(fault.effect, own)

    @property
    def _is_raw(self) -> bool:
        return layer(self.table.name) == RAW


def merged(groups: Mapping[str, list[str]], cases: Mapping[str, Case]) -> dict[str, list[str]]:
    """Joins each group of failing tables to an earlier one that its cause follows from.

    The groups are by their cause, and so is what this returns.
    """
    found = {cause: tables for cause, tables in groups.items() if cause not in cases}
    earlier: list[tuple[str, Case]] = []
    for cause in sorted(groups.keys() & cases.keys(), key=lambda name: cases[name].order):
        nearest = earlier[-_MOST_COMPARED:]
        first = next((root for root, case in nearest if cases[cause].follows_from(case)), cause)
        found.setdefault(first, []).extend(groups[cause])
        earlier += ((first, cases[name]) for name in groups[cause] if name in cases)
    return found


def _overlap(labels: Collection[str], others: Collection[str]) -> bool:
    """An hour's label starts with its day's, and a day's with its month's."""
    return any(a.startswith(b) or b.startswith(a) for a in labels for b in others)


def _is_like(own: Symptom, theirs: Symptom) -> bool:
    """A segment may be too small to name in one of the tables."""
    same_segment = own.segment == theirs.segment or None in (own.segment, theirs.segment)
    return own.metric == theirs.metric and same_segment and theirs.may_cause(own)


def _trends(effect: Effect | None, symptoms: Collection[Symptom]) -> set[str]:
    """In a summary, rows that come or go show as sums that rise or fall."""
    if effect:
        return {_TRENDS[effect]}
    return {"up" if s.trend == "up" else "down" for s in symptoms if s.metric == "magnitude"}
