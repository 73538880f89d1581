"""A table's cached results as the store keeps them, for the next process.

The format needs no migrations: only the code that wrote a document ever reads it.
"""

from datetime import datetime
from functools import cache, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from tablewatch import checks
from tablewatch.checks.arrival.cadence import Cadence
from tablewatch.checks.arrival.timetable import Expected, Timetable
from tablewatch.checks.calendar import DuePartitions
from tablewatch.checks.check import Check, Fitting
from tablewatch.checks.evidence import Evidence, Facts
from tablewatch.checks.observations import Observation
from tablewatch.checks.periods import Span
from tablewatch.checks.results import Result
from tablewatch.checks.table import Table
from tablewatch.monitor import runner, sql
from tablewatch.monitor.engines.layout import Layout, digest
from tablewatch.monitor.runner.binding import remembered_by
from tablewatch.monitor.runner.cached_results import Basis, CachedResults
from tablewatch.monitor.store.records import LastResults, Record


@lru_cache(maxsize=4_096)
def _span_text(span: Span) -> str:
    return f"{span.start.isoformat()} {span.end.isoformat()} {span.label}"


@lru_cache(maxsize=4_096)
def _span_of(text: str) -> Span:
    start, end, label = text.split(" ", 2)
    return Span(datetime.fromisoformat(start), datetime.fromisoformat(end), label)


_Span = Annotated[Span, PlainSerializer(_span_text), PlainValidator(_span_of)]
"""Thousands of tables have the same spans, so each is written, read and held once."""


class _StoredEvidence(NamedTuple):
    """A clocked check's evidence. Measures are left out, and come in the check's own order."""

    spans: tuple[_Span, ...]
    measured: list[list[tuple[_Span, Any]]]
    registered: frozenset[_Span]
    unflagged: tuple[_Span, ...]
    past: list[dict[str, Observation]]
    cadence: Cadence | None

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        return cls(
            evidence.spans,
            [list(found.items()) for found in evidence.measured.values()],
            evidence.registered,
            evidence.unflagged,
            [dict(past) for past in evidence.past.values()],
            evidence.cadence,
        )

    def restored(
        self, cached: CachedResults, check: Check, due_partitions: DuePartitions, facts: Facts
    ) -> Evidence:
        table = cached.table
        check = check.fitted(Fitting(facts.schema, table.calendar, table.hide_values))
        measures = dict.fromkeys(check.measures(table.calendar) if self.measured else ())
        remembered = [measure for measure, _ in remembered_by(table, check)]
        assert cached.at
        return Evidence(
            cached.at,
            due_partitions,
            facts,
            self.spans,
            dict(zip(measures, map(dict, self.measured), strict=True)),
            self.registered,
            self.unflagged,
            dict(zip(remembered, self.past, strict=True)),
            cached.timetable,
            self.cadence,
        )


class StoredResults(NamedTuple):
    """What it takes to make a table's `CachedResults` again."""

    basis: Basis
    at: datetime
    holds_until: datetime
    results: list[Result]
    arrival: tuple[tuple[Expected, ...], datetime] | None
    clocked: dict[int, _StoredEvidence]

    def timetable(self, table: Table) -> Timetable | None:
        return Timetable(table.calendar, *self.arrival) if self.arrival else None

    def restored(
        self, table: Table, layout: Layout, due_partitions: DuePartitions
    ) -> CachedResults:
        """Only for a table whose basis is still the same."""
        cached = CachedResults(table, self.results, expiry=layout.expiry, at=self.at)
        cached.basis, cached.timetable = self.basis, self.timetable(table)
        cached.holds_until = self.holds_until
        cached.unsaved, cached.is_restored = Record(), True  # it was a look all the same
        cached.clocked = {
            position: stored.restored(cached, table.checks[position], due_partitions, layout.facts)
            for position, stored in self.clocked.items()
        }
        return cached


def written(cached: CachedResults) -> LastResults:
    """Results that cannot be reused are written as none, in the place of any earlier ones."""
    if not (cached.basis and cached.at) or cached.lacks_causes:
        return LastResults("", [])
    timetable = cached.timetable
    stored = StoredResults(
        cached.basis,
        cached.at,
        cached.holds_until,
        cached.results,
        (timetable.partitions, timetable.holds_until) if timetable else None,
        {position: _StoredEvidence.of(each) for position, each in cached.clocked.items()},
    )
    return LastResults(_definition(cached.table), _format().dump_python(stored, mode="json"))


def read(table: Table, last: LastResults) -> StoredResults | None:
    """None if they came from other settings, or from other code."""
    is_own = last.definition == _definition(table)
    return _format().validate_python(last.document) if is_own else None


@cache
def _format() -> TypeAdapter[StoredResults]:
    return TypeAdapter(StoredResults)


def _definition(table: Table) -> str:
    """A check's setting that is written out may differ from the same one left to its default."""
    return digest(_code(), table, [sorted(check.model_fields_set) for check in table.checks])


@cache
def _code() -> str:
    """A digest of all that decides a result, which changes with an upgrade of any size."""
    folders = (Path(package.__path__[0]) for package in (checks, runner, sql))
    files = sorted((file for folder in folders for file in folder.rglob("*.py")), key=str)
    return blake2b(b"".join(file.read_bytes() for file in files)).hexdigest()
