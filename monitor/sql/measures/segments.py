"""An aggregate for each value of a column."""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

from sqlglot import exp

from tablewatch.checks.measures import Cells, Segments
from tablewatch.checks.periods import Span
from tablewatch.checks.schema import ColumnError, Kind
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.base import MOST_SHOWN, AggregateSql, ListingSql, Value

_SEGMENTS = "COUNT(*) OVER (PARTITION BY span, which) AS segments"
_PLACE = "ROW_NUMBER() OVER (PARTITION BY span, which ORDER BY span) AS place"


class SegmentsSql(ListingSql[Segments]):
    """A row for each span and value. Past the cap, one row that has only their number."""

    @property
    def sharing(self) -> Hashable:
        return self.measure.each, self.measure.most

    @classmethod
    def query(
        cls, members: Sequence[Self], spans: Sequence[Span]
    ) -> tuple[exp.Select, list[Value]]:
        first, groups = members[0], cls.groups(members, spans)
        counted = exp.select("g.*", _SEGMENTS, _PLACE).from_(groups.subquery("g", False))
        fits = exp.column("segments") <= first.measure.most
        select = exp.select("span").from_(counted.subquery("c", copy=False), copy=False)
        return select.where(fits.or_("place = 1"), copy=False), [
            Value(exp.column("which")),
            Value(exp.column("segments")),
            Value(exp.Case().when(fits, "segment"), str),
            *(Value(exp.column(f"a{n}"), v.type) for n, v in enumerate(first._each.aggregates())),
        ]

    @classmethod
    def groups(cls, members: Sequence[Self], spans: Sequence[Span]) -> exp.Query:
        """A row for each `span`, member (`which`) and `segment`, with aggregates from `a0` on."""
        first, keys = members[0], [member.key() for member in members]
        if len(keys) == 1:
            return first._grouped(0, keys[0], spans)
        if first.table_sql.dialect.grouping_sets and not first._each.reads_columns:
            return first._grouping_sets(keys, spans)
        each = (first._grouped(which, key, spans) for which, key in enumerate(keys))
        return exp.union(*each, distinct=False, copy=False)

    def cells(self, rows: Sequence[Cells]) -> Cells:
        if (segments := rows[0][0]) > self.measure.most:
            return [segments]
        in_order = sorted(rows, key=lambda row: repr(row[1]))
        return [segments, *([value, *self._each.cells(own)] for _, value, *own in in_order)]

    def key(self) -> exp.Expr:
        """What a row's segment is."""
        name = self.measure.column
        field = terms.column(self.table_sql.schema, name)[1]
        if field.kind is Kind.OTHER:
            raise ColumnError(f"{name} is {field.type}, which cannot be split into segments")
        return self.table_sql.groupable(name)

    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        select = self.rows(spans[-1:]).select(self.key(), *(v.sql for v in self._each.aggregates()))
        return select.group_by("1").order_by("2 DESC").limit(MOST_SHOWN)

    def user_sql(self) -> list[exp.Expr]:
        return [*super().user_sql(), *self._each.user_sql()]

    @cached_property
    def _each(self) -> AggregateSql[Any]:
        from tablewatch.monitor.sql.measures.registry import sql_of  # which lists this class

        each = sql_of(self.measure.each)(self.measure.each, self.table_sql, self.at)
        if not isinstance(each, AggregateSql):
            raise TypeError(f"{self.measure.each.stored_as} is not a plain aggregate")
        return each

    def _aggregates(self) -> list[exp.Expr]:
        return [value.sql.as_(f"a{n}") for n, value in enumerate(self._each.aggregates())]

    def _grouped(self, which: int, key: exp.Expr, spans: Sequence[Span]) -> exp.Select:
        segment = exp.cast(key, "text").as_("segment")
        select = self.by_span(spans).select(segment, f"{which} AS which", *self._aggregates())
        return select.group_by("2", copy=False)

    def _grouping_sets(self, keys: list[exp.Expr], spans: Sequence[Span]) -> exp.Select:
        """Counts every column's values in one read. Trino allows only names in such sets."""
        named = (key.as_(f"k{number}", copy=False) for number, key in enumerate(keys))
        rows = self.rows(spans).select(self.table_sql.index(spans).as_("span"), *named, copy=False)
        select = _by_each_key(len(keys)).select(*self._aggregates())
        return select.from_(rows.subquery("r", copy=False), copy=False)


@lru_cache(maxsize=256)
def _by_each_key(keys: int) -> exp.Select:
    """Groups by `span` with `k0`, then with `k1`, and so on. Callers must copy it."""
    names = [f"k{number}" for number in range(keys)]
    which = " ".join(f"WHEN GROUPING({name}) = 0 THEN {n}" for n, name in enumerate(names))
    segment = ", ".join(f"CAST({name} AS TEXT)" for name in names)
    sets = ", ".join(f"(span, {name})" for name in names)
    select = exp.select("span", f"COALESCE({segment}) AS segment", f"CASE {which} END AS which")
    return select.group_by(f"GROUPING SETS ({sets})", copy=False)
