"""What a check sees when it judges."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

from tablewatch.checks.arrival.cadence import Cadence
from tablewatch.checks.arrival.timetable import Timetable
from tablewatch.checks.calendar import Calendar, DuePartitions
from tablewatch.checks.eras import Era
from tablewatch.checks.measures import Cells, Measure
from tablewatch.checks.observations import Past
from tablewatch.checks.periods import Span
from tablewatch.checks.schema import Schema
from tablewatch.checks.wording import count, duration, listing

T = TypeVar("T")


@dataclass(frozen=True)
class Refresh:
    """The state of a materialized view."""

    enabled: bool
    watermark: datetime | None
    """The view holds what its base tables held at this time."""
    behind_since: datetime | None
    """When the base tables are known to have had data that the view lacks; None if they don't."""
    interval: timedelta
    error: str | None = None


@dataclass(frozen=True)
class Facts:
    """What a source's metadata says about a table."""

    schema: Schema
    loaded: datetime | None = None
    """When data last arrived, if metadata can be trusted to say. Hidden from filtered checks."""
    refresh: Refresh | None = None
    upkeep: Mapping[str, int] = field(default_factory=dict)
    """An Iceberg table's numbers of files, snapshots and manifests."""
    streamed: bool = False
    """Rows may have arrived since `loaded`."""
    eras: tuple[Era, ...] = ()
    """Where files have their own columns, each set of them. The newest file's comes last."""
    unreadable_rows: int = 0
    """The rows in folders whose name has something else in place of the partition's time."""


@dataclass(slots=True)
class Evidence:
    """What a check judges by. It iterates over the partitions to judge, oldest first."""

    at: datetime
    due_partitions: DuePartitions
    facts: Facts
    spans: tuple[Span, ...]
    """The due partitions, less those accepted as gaps and those that await their ready flag."""
    measured: Mapping[Measure[Any], Mapping[Span, Cells]]
    registered: frozenset[Span] = frozenset()
    """Judged partitions that the source lists, with rows or without."""
    unflagged: tuple[Span, ...] = ()
    """Due partitions whose ready flag is absent."""
    past: Mapping[Measure[Any], Past] = field(default_factory=dict)
    """What the check has observed in earlier passes, for each measure that it `remembers`."""
    timetable: Timetable | None = None
    """When its newest partitions are expected, if that is learned and not set."""
    cadence: Cadence | None = None
    """When a table with no partitions is next to be written, if it has such a habit."""

    def __iter__(self) -> Iterator["Partition"]:
        return (Partition(span, self) for span in self.spans)

    def __len__(self) -> int:
        return len(self.spans)

    def each(self, measure: Measure[T]) -> dict[Span, T]:
        """A measure's value on each span of its extent that was measured, oldest first."""
        cells = self.measured[measure]
        return {span: measure.read(cells[span]) for span in sorted(cells)}

    def total(self, measure: Measure[T]) -> T:
        """The value of a measure over the window or the table."""
        (value,) = self.each(measure).values()
        return value

    def baseline(self, measure: Measure[Any]) -> Mapping[Span, Cells]:
        """What to learn from: the partitions as they were when sound, whatever came after."""
        past = self.past.get(measure, {})
        sound = ((span, past.get(span.label)) for span in self.spans)
        return {
            **self.measured[measure],
            **{s: seen.cells for s, seen in sound if seen and seen.sound},
        }

    @property
    def today(self) -> str:
        """The label under which a table with no partitions is observed."""
        return self.at.astimezone(self.calendar.zone).date().isoformat()

    @property
    def seconds(self) -> int:
        """`at`, as an observation holds it."""
        return int(self.at.timestamp())

    @property
    def calendar(self) -> Calendar:
        return self.due_partitions.calendar

    @property
    def partitioned(self) -> bool:
        return self.calendar.partition is not None

    def place(self, labels: list[str] | tuple[str, ...]) -> str:
        """Where something was seen, for the end of a message: " in 2026-06-30"."""
        window = self.calendar.window
        if not self.partitioned or not labels:
            return ""
        return (
            f" in the {duration(window)} from {labels[0]}" if window else f" in {listing(labels)}"
        )

    def scope(self, labels: list[str] | tuple[str, ...], is_whole: bool) -> str:
        """As `place`, or else all that was judged. `is_whole` is for `scope: table`."""
        if is_whole and self.partitioned:
            return " in the whole table"
        return self.place(labels) or self.everywhere

    def also(self, state: str, labels: list[str] | tuple[str, ...]) -> str:
        """For a message about the last of some partitions at fault: the others."""
        return f"; also {state}{self.place(labels[:-1])}" if len(labels) > 1 else ""

    @property
    def everywhere(self) -> str:
        """The same, for all the judged partitions."""
        if len(self.spans) > 1:
            return f" in {count(len(self.spans), 'partition')} up to {self.spans[-1].label}"
        return self.place([span.label for span in self.spans])


@dataclass(slots=True)
class Partition:
    """One judged partition, which gives a measure's value when indexed by it."""

    span: Span
    evidence: Evidence

    @property
    def label(self) -> str:
        return self.span.label

    def __getitem__(self, measure: Measure[T]) -> T:
        return measure.read(self.evidence.measured[measure][self.span])
