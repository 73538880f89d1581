"""What `profile` measures: one summary of each column, in each partition."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from typing import ClassVar, NamedTuple

from tablewatch.checks.disclosure import digest, looks_private, nameable
from tablewatch.checks.measures import Cells, Measure

FEWEST_AVERAGED = 10
"""The mean of fewer numbers than this says little, and would give them away."""
ROUGH_STEP = log(10) / 2
"""So their size is kept only in these steps of ln|x|: as 1, 3, 10, 30 and so on."""
MOST_RANKS = 30

_A_TIME = re.compile(r"\d{4}-[QW]?\d|\d\d?:\d\d")
_A_CALENDAR_PART = re.compile(r"(^|[._ ])(year|quarter|month|week|day|date|dow)(_name)?$", re.I)


@dataclass(frozen=True)
class Summary(Measure[Cells]):
    """A column's rows, and those in which it is missing. Other summaries add cells to these."""

    stored_as = "summary/1"
    column: str
    hidden: bool = False
    """None of its values may be shown or stored."""
    at_first_sight: bool = False
    """It is not measured, but remembered from before a partition changed."""

    empty: ClassVar[Cells] = (0, 0)

    def read(self, cells: Cells) -> Cells:
        return list(cells)

    def is_empty(self, cells: Cells) -> bool:
        """By its rows alone, since one that was stored earlier may have fewer cells."""
        return not cells[0]

    @property
    def tells_the_date(self) -> bool:
        """Such a column moves on with the calendar, which is no fault."""
        return bool(_A_CALENDAR_PART.search(self.column))


class NumberCells(NamedTuple):
    """A summary of numbers. NaN and infinity count as missing."""

    rows: int = 0
    missing: int = 0
    zeros: int = 0
    negatives: int = 0
    minus_ones: int = 0
    mean_log: float | None = None
    """Of ln|x|, zeros apart. Outliers hardly move it, and a change of unit adds to it exactly."""
    stuck: int | None = None
    """1 if all but the zeros are the same."""
    rough_size: int | None = None
    """In place of the `mean_log` of a few numbers: the nearest whole number of `ROUGH_STEP`s."""


@dataclass(frozen=True)
class NumberSummary(Summary):
    """A column of numbers, as `NumberCells`."""

    stored_as = "number_summary/1"

    empty = NumberCells()

    def storable(self, cells: NumberCells) -> Cells:
        """Without what would give a row's value away."""
        if cells.mean_log is None:
            return list(cells._replace(stuck=None))
        if cells.rows - cells.missing - cells.zeros < FEWEST_AVERAGED:
            rough_size = None if self.hidden else round(cells.mean_log / ROUGH_STEP)
            return list(cells._replace(mean_log=None, stuck=None, rough_size=rough_size))
        is_given_away = self.hidden and cells.stuck
        return list(cells._replace(mean_log=None if is_given_away else round(cells.mean_log, 3)))


class TextCells(NamedTuple):
    """A summary of text."""

    rows: int = 0
    missing: int = 0
    blanks: int = 0
    with_upper_case: int = 0
    with_lower_case: int = 0
    characters: int = 0
    distinct: int = 0
    keys: Cells = ()
    """For each common value, its digest; or, if it must leave no trace, minus its rank."""
    key_rows: Cells = ()
    names: Cells = ()
    """The values that may be shown."""


@dataclass(frozen=True)
class TextSummary(Summary):
    """A column of text or of booleans, as `TextCells`."""

    stored_as = "text_summary/1"
    of_codes: bool = False
    """It follows only the values of a column of integers, whose `NumberSummary` does the rest."""

    empty = TextCells(keys=[], key_rows=[], names=[])  # lists, as they come back from the store

    def with_values(self, cells: TextCells, common: Mapping[str, int], unseen: list[int]) -> Cells:
        """Adds what may be stored of the common values. `unseen` are the rows of hidden ones."""
        # An id is not followed. Nor is a value of one row: a digest could confirm a guess at it.
        repeats = cells.rows - cells.missing >= 2 * cells.distinct
        fewest = 2 if repeats else 3
        private = sum(map(looks_private, common))
        is_personal = private >= max(3, len(common) / 5)  # the rest are likely the same
        keyed: dict[int, int] = {}
        ranked = [rows for rows in unseen if rows >= fewest]
        for value, rows in sorted(common.items()):
            if rows < fewest:
                continue
            if is_personal or self.tells_the_date or _A_TIME.match(value) or looks_private(value):
                ranked.append(rows)
            else:
                keyed[digest(value)] = keyed.get(digest(value), 0) + rows
        for rank, rows in enumerate(sorted(ranked, reverse=True)[:MOST_RANKS], 1):
            keyed[-rank] = rows
        names = [name for name in nameable(common, cells.distinct) if digest(name) in keyed]
        return list(cells._replace(keys=[*keyed], key_rows=[*keyed.values()], names=sorted(names)))
