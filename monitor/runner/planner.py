"""Decides where each of a table's measurements comes from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tablewatch.checks.measures import Cells, Extent, Measure
from tablewatch.checks.observations import Past
from tablewatch.checks.periods import ALL, BEGINNING, Span
from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.model.errors import Asleep, SourceError
from tablewatch.monitor.runner.keys import cache_key, span_key
from tablewatch.monitor.runner.lookups import lookup_in
from tablewatch.monitor.runner.parents import Parent
from tablewatch.monitor.sql.branches import revision, verify
from tablewatch.monitor.store.records import Series

_UNTRUSTED = ""
"""Stored in place of a fingerprint that does not exist. It matches nothing."""


@dataclass(eq=False)
class MeasurementPlanner:
    """A table about to be measured: from metadata, or else the cache, or else a scan."""

    table: Table
    engine: Engine[Any]
    layout: Layout
    at: datetime
    phase: int
    stored: dict[str, Series]
    """The cache. Empty when rescanning."""
    parents: Mapping[str, Parent | SourceError]
    """The tables that its keys refer to."""

    def __post_init__(self) -> None:
        self.table_sql = self.engine.table_sql(self.table, self.layout)
        self.scan = Scan(self.table, self.layout, self.table_sql, self.at)
        self.scanned = ScanResult()
        self.cells: dict[Measure[Any], dict[Span, Cells]] = {}
        self.errors: dict[Measure[Any], SourceError] = {}
        self.repeatable = True
        """Whether every measurement holds while the table and its parents are unchanged."""
        self._needed: dict[str, Series] = {}
        self._judged_from: dict[Measure[Any], datetime] = {}
        self._short: set[Span] = set()

    def expect_back(self, counts: Measure[Any], spans: Iterable[Span], past: Past) -> None:
        """Old partitions that have lost rows keep the judged ones' pace, so that a repair shows."""
        stored = self.stored.get(self._key(counts), {}) if self.layout.history else {}
        for span in spans if stored else ():
            entry, seen = stored.get(span_key(span)), past.get(span.label or "")
            if entry and seen and entry[1] < seen.cells[0]:
                self._short.add(span)

    def want(self, measure: Measure[Any], spans: tuple[Span, ...], judged: datetime) -> None:
        """Finds what is known, and adds the rest to `scan`.

        Spans that end by `judged` are history, and may be left unmeasured.
        """
        if not self.table_sql.schema.fields:  # a folder with no files has no columns, and no rows
            self.cells.setdefault(measure, {}).update(dict.fromkeys(spans, measure.empty))
            return
        try:
            lasting = verify(self.table_sql, measure)
            if isinstance(measure, Orphans):
                self._join_parent(measure)
        except (ValueError, SourceError) as error:
            self.errors[measure] = error if isinstance(error, Asleep) else SourceError(str(error))
            return
        self.repeatable &= lasting
        key, layout, at = self._key(measure), self.layout, self.at
        stored, needed = self.stored.get(key, {}), self._needed.setdefault(key, {})
        cells, missing = self.cells.setdefault(measure, {}), []
        answerable = layout.informative and not measure.is_query
        reads_earlier = self._reads_earlier(measure.over)
        if layout.history and measure.over in (Extent.HISTORY, Extent.PAST):
            self._judged_from.setdefault(measure, judged)
        mark_of = self._marker(measure, lasting)
        for span in spans:
            if span in cells:
                continue
            name = span_key(span)
            entry = stored.get(name)
            mark = mark_of(span)
            if answerable and (answer := layout.answer(measure, span, at)) is not None:
                cells[span] = answer
                if answer is not measure.empty:
                    needed[name] = [mark or _UNTRUSTED, *answer]
            elif entry and entry[0] == mark and measure.holds(entry[1:], at):
                cells[span], needed[name] = entry[1:], entry
            elif span.end > judged:
                missing.append(span)
            elif entry and self._keeps_stale(measure.over, mark):
                cells[span], needed[name] = entry[1:], entry
            elif reads_earlier:
                missing.append(span)
        if missing:
            self.scan.needs[measure] = tuple(sorted({*self.scan.needs.get(measure, ()), *missing}))

    def cut_like(self, other: "MeasurementPlanner") -> "MeasurementPlanner | SourceError":
        """Itself, if its rows can be told apart by another table's partitions."""
        try:
            if other.table_sql.length and self.table_sql.schema.fields:
                replace(self.table_sql, length=other.table_sql.length).partitions()
        except ValueError as error:
            return SourceError(str(error))
        return self

    def collect(self, result: ScanResult) -> None:
        """Takes in what the engine found, and readies the scan for another round."""
        self.scanned.add(result)
        for measure, spans in self.scan.needs.items():
            if measure in result.errors:
                self.errors[measure] = result.errors[measure]
                continue
            found, cells = result.cells.get(measure, {}), self.cells[measure]
            needed = self._needed[self._key(measure)]
            mark_of = self._marker(measure, verify(self.table_sql, measure))
            for span in spans:
                cells[span] = found.get(span, measure.empty)
                needed[span_key(span)] = [mark_of(span) or _UNTRUSTED, *cells[span]]
        self.scan = self.scan.part({})

    def earlier(self, moment: datetime) -> Span | None:
        """Where to look for the newest row when there is none since `moment`."""
        if self.table.traits.reads.free:
            return ALL
        span = self.layout.last_before(moment)
        # With no fingerprint, every pass would pay to read the whole table.
        return span if span.start != BEGINNING or self.layout.fingerprint else None

    def forget(self, measure: Measure[Any], spans: Iterable[Span]) -> None:
        """Leaves some measurements out of the cache."""
        needed = self._needed.get(self._key(measure), {})
        for span in spans:
            needed.pop(span_key(span), None)

    def changed_series(self, before: dict[str, Series]) -> dict[str, Series]:
        """The series to cache: what this pass needed, and what one at a later time did."""
        changed = {}
        for key, needed in self._needed.items():
            old = before.get(key, {})
            if any(old.get(name) != entry for name, entry in needed.items()):
                newest = max(filter(_is_bounded, needed), default="")
                later = {name: old[name] for name in filter(_is_bounded, old) if name > newest}
                changed[key] = later | needed
        return changed

    def _join_parent(self, measure: Orphans) -> None:
        if isinstance(parent := self.parents[measure.parent], SourceError):
            raise parent
        lookup = lookup_in(parent, measure, self.table_sql, self.engine)
        self.scan.lookups[measure] = lookup
        self.repeatable &= lookup.fingerprint is not None

    def _reads_earlier(self, extent: Extent) -> bool:
        """Whether a span before the judged ones is worth a scan."""
        reads, is_live = self.table.traits.reads, bool(self.table.calendar.window)
        if extent is Extent.PAST:
            return reads.free or (reads.recounts_history and not is_live)
        return extent is not Extent.HISTORY or reads.free or not is_live

    def _keeps_stale(self, extent: Extent, mark: str | None) -> bool:
        """A live table's baseline, or a billed view's, is not read again at every change."""
        is_costly = mark is None and not self.table.traits.reads.free
        return extent is Extent.HISTORY and (is_costly or bool(self.table.calendar.window))

    def _marker(self, measure: Measure[Any], lasting: bool) -> Callable[[Span], str | None]:
        """For each span, what must be unchanged for a cached measurement to hold."""
        lookup = self.scan.lookups.get(measure)
        parent = lookup.fingerprint if lookup else ""
        if not lasting or parent is None:
            return lambda _: None
        ending = parent + revision(self.table_sql, measure)
        current, history = self.layout, self.layout.history
        judged_from = self._judged_from.get(measure, BEGINNING)

        def mark(span: Span) -> str | None:
            layout = current
            if history and span.end <= judged_from and span not in self._short:
                layout = history
            fingerprint = layout.fingerprint_of(span)
            return fingerprint and fingerprint + ending

        return mark

    def _key(self, measure: Measure[Any]) -> str:
        return cache_key(measure, self.table.calendar, self.phase)


def _is_bounded(key: str) -> bool:
    return not (key.startswith(":") or key.endswith(":"))
