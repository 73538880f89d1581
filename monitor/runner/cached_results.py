"""Keeps the results of a table's pass, so that the next pass can be nearly free."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from tablewatch.checks.arrival.timetable import Timetable
from tablewatch.checks.evidence import Evidence, Facts
from tablewatch.checks.periods import END
from tablewatch.checks.results import Result, Status, Verdict
from tablewatch.checks.table import Table
from tablewatch.monitor.model.errors import Asleep, Busy, SourceError, Unreachable
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.runner.binding import facts_for
from tablewatch.monitor.runner.judgement import judge, result_of
from tablewatch.monitor.store.records import Record

_VANISHED = Verdict(
    Status.FAIL, 'the table is gone from its source; if that is meant, "tablewatch accept" it'
)


class Basis(NamedTuple):
    """All that a table's results depend on, besides its settings and the time."""

    fingerprint: str
    sensitive_columns: tuple[str, ...]
    due: tuple[datetime | None, datetime | None, bool]
    """The newest due partition, the newest expired one, and whether one is judged alone."""
    flagged_early: tuple[str, ...]
    has_timetable: bool
    """False again once it has run out: it reaches no further than the partition that is open."""
    day: date | None
    """A table with no partitions adds each day's count to its own history."""
    accepted: str
    """A digest of what people have accepted."""
    parents: dict[str, str | None]
    """The fingerprint of each table in which its keys are looked up."""


@dataclass(slots=True)
class CachedResults:
    """A table's results, with what it takes to tell whether they still hold."""

    table: Table
    results: list[Result] = field(default_factory=list)
    outage: Unreachable | None = None
    expiry: timedelta | None = None
    timetable: Timetable | None = None
    at: datetime | None = None
    """As of when the table was last looked at. None after a look that is not remembered."""
    basis: Basis | None = None
    """None if the results cannot be reused."""
    holds_until: datetime = END
    """When time alone may change the verdict of a check that is not clocked."""
    lacks_causes: bool = False
    """A follow-up failed or was put off. The next process tries it again."""
    clocked: dict[int, Evidence] = field(default_factory=dict)
    """The evidence of the checks that time alone can change, by their position."""
    unsaved: Record | None = None
    """What the pass added to the table's record. None if the last results were reused."""
    is_restored: bool = False
    """They came from the store, so there is no need to write them back."""

    @classmethod
    def failed(cls, table: Table, error: SourceError) -> Self:
        verdict = Verdict(Status.ERROR, str(error))
        outage = error if isinstance(error, Unreachable) else None
        if table.vanished and not outage:
            verdict = _VANISHED
        return cls(table, [result_of(table, c, verdict) for c in table.checks], outage)

    @property
    def failing(self) -> set[str]:
        return {each.check for each in self.results if each.status in (Status.FAIL, Status.WARN)}

    def run(self, at: datetime, cost: Cost) -> Run:
        unreachable, busy = self.outage is not None, isinstance(self.outage, Busy)
        asleep = self.outage if isinstance(self.outage, Asleep) else None
        return Run(
            self.table,
            at,
            tuple(self.results),
            cost,
            unreachable,
            self.expiry,
            busy=busy,
            asleep=asleep,
            timetable=self.timetable,
        )

    def advance(self, table: Table, basis: Basis | None, at: datetime, facts: Facts) -> bool:
        """Brings the results up to `at`. False if that needs a new measurement."""
        if not basis or basis != self.basis or table is not self.table or at >= self.holds_until:
            return False
        for evidence in self.clocked.values():
            for measure, found in evidence.measured.items():
                if not all(measure.holds(cells, at) for cells in found.values()):
                    return False
        for position, evidence in self.clocked.items():
            check = table.checks[position]
            evidence.at, evidence.facts = at, facts_for(table, check, facts)
            self.results[position] = result_of(table, check, judge(check, evidence).verdict)
        self.at = self.at and at
        return True
