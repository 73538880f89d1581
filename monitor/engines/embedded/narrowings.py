"""Lets the comparison of duplicates skip the rows that screening has shown to have no copy."""

from collections.abc import Iterable
from dataclasses import replace

from tablewatch.checks.causes.measures import Differences
from tablewatch.checks.measures import Repeats
from tablewatch.checks.periods import Span
from tablewatch.checks.table import TableId
from tablewatch.monitor.engines.scan import Scan

_MOST_KEPT = 1_000
"""Spans. A condition takes up to 20 kB, and a daemon would gather them for ever."""


class Narrowings:
    """The SQL conditions that keep every repeated key of a span, and few other rows."""

    def __init__(self) -> None:
        self._known: dict[tuple[TableId, Repeats, Span], tuple[str, str]] = {}
        """Each condition, after the fingerprint of the rows for which it holds."""

    def note(self, scan: Scan, measure: Repeats, spans: Iterable[Span], condition: str) -> None:
        if len(self._known) >= _MOST_KEPT:
            self._known.clear()
        for span in spans:
            if fingerprint := scan.layout.fingerprint_of(span):
                self._known[scan.table.id, measure, span] = fingerprint, condition

    def applied_to(self, scan: Scan, measure: Differences) -> Differences | None:
        """The same comparison on fewer rows, if each of its spans has a condition."""
        conditions = set()
        for span in scan.needs[measure]:
            fingerprint, condition = self._known.get(
                (scan.table.id, measure.repeats, span), ("", "")
            )
            if fingerprint != scan.layout.fingerprint_of(span):
                return None
            conditions.add(condition)
        return replace(measure, filters=(*measure.filters, " OR ".join(sorted(conditions))))
