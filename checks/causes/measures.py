"""The measures that only follow-ups take."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, NamedTuple

from tablewatch.checks.disclosure import nameable
from tablewatch.checks.measures import Cells, Measure, Repeats, Rows, Segments
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import Span


@dataclass(frozen=True)
class Totals(Rows):
    """All rows, cached apart from the checks' own counts, and for as long as their parts are."""

    stored_as = "totals/1"


@dataclass(frozen=True)
class Categories(Segments):
    """Rows, or those that break a rule, for each value that may be shown.

    The column must not be hidden, and its cells must be `disclosed` before they are kept.
    """

    stored_as = "categories/1"

    def disclosed(self, found: Mapping[Span, Cells]) -> dict[Span, Cells]:
        """With only NULL, and the values that may be shown of at least one of the spans."""
        kept: set[str | None] = {None}
        for distinct, *listed in found.values():
            rows = {value: number for value, number in listed if value is not None}
            kept.update(nameable(rows, distinct))
        return {
            span: [distinct, *(each for each in listed if each[0] in kept)]
            for span, (distinct, *listed) in found.items()
        }


@dataclass(frozen=True, kw_only=True)
class Slots(Segments):
    """Rows in each slot of time. Slot n starts `offset` and n times `length` after 1970."""

    stored_as = "slots/1"
    time: TimeColumn
    length: timedelta
    offset: timedelta


class Differing(NamedTuple):
    """How many keys repeat, how many of them in identical rows, and how many vary in a column."""

    keys: int
    identical: int
    by_column: dict[str, int]


@dataclass(frozen=True)
class Differences(Measure[Differing]):
    """How the rows that share a `key` differ in `columns`."""

    stored_as = "differences/1"
    key: tuple[str, ...]
    columns: tuple[str, ...]
    skip_nulls: bool = False

    empty: ClassVar[Cells] = (0, 0)

    @property
    def repeats(self) -> Repeats:
        """The measure of the rows that are compared."""
        return Repeats(self.key, skip_nulls=self.skip_nulls, over=self.over, filters=self.filters)

    def read(self, cells: Cells) -> Differing:
        keys, identical, *varying = cells
        return Differing(keys, identical, dict(zip(self.columns, varying, strict=False)))
