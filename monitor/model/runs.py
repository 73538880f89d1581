"""The record of one pass over one table: what flows from the runner to everything else."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tablewatch.checks.arrival.timetable import Timetable
from tablewatch.checks.calendar import DuePartitions
from tablewatch.checks.periods import Span
from tablewatch.checks.results import Result, Status, worst
from tablewatch.checks.table import Table
from tablewatch.checks.wording import iso
from tablewatch.monitor.model.errors import Asleep


@dataclass(slots=True)
class Cost:
    """Reads of table data. Metadata calls add only to `bytes_billed`, and only if billed."""

    queries: int = 0
    partitions_scanned: int = 0
    bytes_billed: int = 0

    def add(self, other: "Cost") -> None:
        self.queries += other.queries
        self.partitions_scanned += other.partitions_scanned
        self.bytes_billed += other.bytes_billed


@dataclass(frozen=True, slots=True)
class Run:
    """One pass over one table."""

    table: Table
    at: datetime
    results: tuple[Result, ...]
    cost: Cost
    unreachable: bool = False
    """The whole source was out of reach, which says nothing about this table."""
    expiry: timedelta | None = None
    """How long the source says that it keeps a partition."""
    duration: float = 0
    """Seconds of work. Tables that ran in one batch share its time equally."""
    delay: float = 0
    """Seconds between the scheduled time and the start."""
    busy: bool = False
    """The source was out of reach only because a writer had it."""
    timetable: Timetable | None = None
    asleep: Asleep | None = None
    """Why the turn was put off, if it was."""
    status: Status = field(init=False)
    """The worst of its results. A page asks for that of every table, so it is worked out once."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "status", worst(result.status for result in self.results))

    @property
    def due_partitions(self) -> DuePartitions:
        return self.due_as_of(self.at)

    def due_as_of(self, at: datetime) -> DuePartitions:
        return (self.timetable or self.table.calendar).due_partitions(at, self.expiry)

    def due_at(self, span: Span) -> datetime:
        expected = self.timetable and self.timetable.find(span.label)
        return expected.due if expected else self.table.calendar.due_at(span)


def report(at: datetime, runs: Iterable[Run]) -> dict[str, Any]:
    """The document that `check --format json` and `/api/results` give."""
    cost = Cost()
    results: list[dict[str, Any]] = []
    for run in runs:
        cost.add(run.cost)
        results += (result.as_json() for result in run.results)
    return {"at": iso(at), "results": results, "cost": asdict(cost)}
