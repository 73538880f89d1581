"""Joins branches into one statement, and takes its rows apart again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from math import isfinite
from operator import itemgetter
from typing import Any

from sqlglot import exp

from tablewatch.checks.measures import Cells
from tablewatch.checks.periods import Span
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.branches import Branch
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.measures.base import ValueType
from tablewatch.monitor.sql.table_sql import RELATION

UNION = "\nUNION ALL\n"
_SQL_TYPES: dict[ValueType, str] = {int: "bigint", float: "double", str: "text"}


class Statement:
    """A UNION ALL of branches, each on its relation.

    A row is its branch's number, its span's index, and then the integers, the floats and the texts.
    No column holds two types, so no count is rounded, and a branch pads with typed NULLs.
    """

    def __init__(self, parts: Iterable[tuple[Branch, str]], dialect: Dialect) -> None:
        self.parts, self.dialect = list(parts), dialect
        shapes = {branch.types for branch, _ in self.parts}
        self._types = [t for t in _SQL_TYPES for _ in range(max(s.count(t) for s in shapes))]
        self._places = {shape: self._place(shape) for shape in shapes}

    def sql(self) -> str:
        return UNION.join(self.members())

    def runs(self) -> list[str]:
        """The SQL to run, whose rows together are the statement's."""
        return [self.sql()]

    def members(self) -> list[str]:
        columns = {shape: self._columns(places) for shape, places in self._places.items()}
        return [
            f"SELECT {number} AS branch, b.span, {columns[branch.types]} FROM ({select}) AS b"
            for number, branch, select in self.selects()
        ]

    def selects(self) -> Iterator[tuple[str, Branch, str]]:
        """Each member of the union: SQL for its number, its branch, and its SELECT."""
        for number, (branch, relation) in enumerate(self.parts):
            yield str(number), branch, branch.sql.replace(RELATION, relation)

    def read(self, rows: Iterable[Sequence[Any]]) -> list[dict[Span, list[Cells]]]:
        """For each branch, the values in each span's rows."""
        found: list[dict[Span, list[Cells]]] = [defaultdict(list) for _ in self.parts]
        for (number, index), run in groupby(rows, itemgetter(0, 1)):
            if index is None:  # MySQL's 2026-06-00 sorts among the days, but is none of them
                continue
            branch = self.parts[number][0]
            places = self._places[branch.types]
            values = [[row[2 + place] for place in places] for row in run]
            if float in branch.types:
                values = list(map(_finite, values))
            found[number][branch.spans[index]] += values
        return found

    def _place(self, shape: Sequence[ValueType]) -> list[int]:
        """The column that holds each of a branch's values."""
        free = {t: iter(range(self._types.index(t), len(self._types))) for t in set(shape)}
        return [next(free[type_]) for type_ in shape]

    def _columns(self, places: list[int]) -> str:
        values = {place: f"b.v{number}" for number, place in enumerate(places)}
        casts = (_cast(_SQL_TYPES[type_], self.dialect) for type_ in self._types)
        return ", ".join(
            f"{cast.format(values.get(place, 'NULL'))} AS c{place}"
            for place, cast in enumerate(casts)
        )


def _finite(values: list[Any]) -> list[Any]:
    """JSON has no NaN and no infinity."""
    return [None if type(each) is float and not isfinite(each) else each for each in values]


@cache
def _cast(type_: str, dialect: Dialect) -> str:
    return terms.render(exp.cast(exp.Var(this="{}"), type_), dialect)
