"""The aggregates that checks can ask for. `monitor.sql.measures` says how each is taken.

A measurement is a few JSON values, its *cells*, for one measure over one span.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from tablewatch.checks import keys
from tablewatch.checks.fields import Column, Model, Values
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import to_millis

CLOCK_SKEW = timedelta(minutes=5)
"""Rows dated less than this after the time of a check are not from the future."""

Cells = Sequence[Any]
T_co = TypeVar("T_co", covariant=True)


class Sample(Model):
    """Only the rows in which a column has one of some values."""

    column: Column
    values: Values

    def __str__(self) -> str:
        return f"{self.column} in {', '.join(self.values)}"


class Extent(Enum):
    """Which spans a measure is taken over."""

    DUE = auto()
    """Each partition that is judged."""
    HISTORY = auto()
    """Those, and each earlier one that a baseline needs."""
    PAST = auto()
    """Those, and each older one, as far as the source lets them be counted for nothing."""
    RECENT = auto()
    """All time from the oldest judged partition on and, if that is empty, the time before."""
    WINDOW = auto()
    """One span across the judged partitions."""
    TABLE = auto()
    """The whole table."""
    UNDATED = auto()
    """The rows that are in no partition, because their partition column is NULL."""


@dataclass(frozen=True, kw_only=True)
class Measure(Generic[T_co]):
    """Something to measure in each span of a table. Its type argument is what `read` returns."""

    over: Extent = field(default=Extent.DUE, repr=False)
    filters: tuple[str | Sample, ...] = ()
    """SQL conditions and samples. The runner adds the table's and the check's own."""
    of: str | None = None
    """For a `Comparison`: its other table, to be measured instead, over this table's spans."""

    stored_as: ClassVar[str]
    """A name and a version. Raise the version whenever stored cells would be misread."""
    empty: ClassVar[Cells] = (0,)
    """The cells of a span with no rows."""
    is_query: ClassVar[bool] = False
    """Whether it may read other tables, and so be slow, or return rows, on a table with none."""

    @property
    def stored_key(self) -> str:
        """What the measure is known by in the store. It is the same over any extent."""
        return self.stored_as + keys.arguments(self, without="over")

    @classmethod
    def among(cls, measures: Iterable["Measure[Any]"]) -> list[Self]:
        return [measure for measure in measures if isinstance(measure, cls)]

    def read(self, cells: Cells) -> T_co:
        value: T_co = cells[0]
        return value

    def is_empty(self, cells: Cells) -> bool:
        return tuple(cells) == tuple(self.empty)

    def holds(self, cells: Cells, at: datetime) -> bool:
        """Whether cells measured at another time, on the same data, are right at `at`."""
        return True


@dataclass(frozen=True)
class Rows(Measure[int]):
    """All rows."""

    stored_as = "rows/1"


@dataclass(frozen=True)
class Nulls(Measure[int]):
    """Rows whose value is NULL."""

    stored_as = "nulls/1"
    column: str


@dataclass(frozen=True)
class Unlisted(Measure[int]):
    """Rows whose value is not NULL and is none of `values`."""

    stored_as = "unlisted/1"
    column: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class OutOfRange(Measure[int]):
    """Rows whose value is below `low` or above `high`."""

    stored_as = "out_of_range/1"
    column: str
    low: str | None
    high: str | None


@dataclass(frozen=True)
class WrongLength(Measure[int]):
    """Rows whose text is shorter than `low` or longer than `high`."""

    stored_as = "wrong_length/1"
    column: str
    low: int | None
    high: int | None


@dataclass(frozen=True)
class Unmatched(Measure[int]):
    """Rows whose value is not NULL and has no match for a regular expression."""

    stored_as = "unmatched/1"
    column: str
    regex: str


@dataclass(frozen=True)
class Unreadable(Measure[int]):
    """Rows whose time is written, but is not one in its format."""

    stored_as = "unreadable/1"
    time: TimeColumn


@dataclass(frozen=True)
class Delayed(Measure[int]):
    """Rows that arrived more than `delay` after their event."""

    stored_as = "delayed/1"
    event: TimeColumn
    arrival: TimeColumn
    delay: timedelta


@dataclass(frozen=True)
class Returned(Measure[int]):
    """The rows that a user's query returns."""

    stored_as = "returned/1"
    query: str

    is_query = True


class Repeated(NamedTuple):
    """How many rows are copies, and of how many keys."""

    surplus: int
    keys: int


@dataclass(frozen=True)
class Repeats(Measure[Repeated]):
    """Rows that share a key. With no `key`, it is every column that is not `ignored`."""

    stored_as = "repeats/1"
    key: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    skip_nulls: bool = False

    empty = (0, 0)

    def read(self, cells: Cells) -> Repeated:
        return Repeated(*cells)


class Latest(NamedTuple):
    """A span's newest time, and how many rows lie in the future or have no readable time."""

    millis: int | None
    """Since 1970. For a date, the end of that day."""
    future_rows: int
    unreadable_rows: int = 0


@dataclass(frozen=True)
class Newest(Measure[Latest]):
    """The newest time that is not in the future.

    Cells, in milliseconds: its start and its end, then the number of rows in the future and the
    time of the first. A fifth, if there are any, counts the rows whose time cannot be read.
    """

    stored_as = "newest/1"
    time: TimeColumn

    empty = (None, None, 0, None)

    def read(self, cells: Cells) -> Latest:
        return Latest(cells[1], cells[2], *cells[4:])

    def holds(self, cells: Cells, at: datetime) -> bool:
        newest, _, _, first_future = cells[:4]
        if newest is None and first_future is None:
            return True
        cutoff = to_millis(at + CLOCK_SKEW)
        return (newest is None or newest <= cutoff) and (
            first_future is None or cutoff < first_future
        )


class Segmented(NamedTuple):
    """A measure's result for each value of one column."""

    segments: int
    """How many values the column has in the span. NULL is one."""
    results: dict[str | None, Any] | None
    """By the value as text. None if there are too many."""


@dataclass(frozen=True)
class Segments(Measure[Segmented]):
    """A plain aggregate for each value of a column.

    Cells: the number of values and then, unless there are more than `most`, a list for each, of
    the value and its own cells.
    """

    stored_as = "segments/1"
    column: str
    each: Measure[Any] = field(default_factory=Rows)
    most: int = 100

    def __post_init__(self) -> None:
        if self.each.filters or self.each.of:
            raise TypeError("filters belong to the Segments, not to the measure within")

    def read(self, cells: Cells) -> Segmented:
        segments, *listed = cells
        results = {value: self.each.read(own) for value, *own in listed}
        return Segmented(segments, results if segments <= self.most else None)

    def holds(self, cells: Cells, at: datetime) -> bool:
        return all(self.each.holds(own, at) for _, *own in cells[1:])
