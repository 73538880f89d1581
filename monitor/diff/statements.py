"""The SQL of a diff.

Both tables go into one UNION ALL, in which A's rows count 1 and B's count -1. Grouping it cancels
the rows that are the same, copy for copy; grouping the leftovers by key pairs those that changed.
Unlike a join, that treats NULLs as equal on every engine, and repeated keys cannot multiply.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from sqlglot import exp

from checks.periods import ALL, BEGINNING, END, Span
from checks.schema import Kind
from monitor.diff.columns import Column
from monitor.diff.sides import Side
from monitor.engines.engine import Engine
from monitor.sql import terms
from monitor.sql.axis import Axis
from monitor.sql.shape import RELATION

UNDATED = -1
_SIGNS = (1, -1)


class Tolerance(NamedTuple):
    amount: float
    relative: bool


class Batch(NamedTuple):
    """The rows that one statement compares."""

    reach: Span = ALL
    """Batches tile all time, so that no row is missed. Undated rows go with the first."""
    spans: tuple[Span, ...] = ()
    """The partitions in it that have rows."""
    slice: int = 0
    slices: int = 1
    """DuckDB takes a large partition in slices, by a hash that keeps equal keys together."""


@dataclass(frozen=True)
class Statements:
    engine: Engine[Any]
    sides: Sequence[Side]
    range: Span
    filters: tuple[str, ...]
    key: Sequence[Column]
    values: Sequence[Column]
    tolerance: Tolerance | None

    def census(self, grain: timedelta | None) -> str:
        """Rows of (side, tick, count). A tick is so many `grain`s since the beginning of time."""

        def counts(number: int, side: Side, rows: exp.Select) -> exp.Select:
            rows = rows.select(f"{number} AS side")
            if grain is None:
                return rows.select("0 AS tick", "COUNT(*) AS n")
            axis, dialect = side.shape.partitions(), side.shape.dialect
            since = axis.millis() + -axis.position(BEGINNING)
            step = exp.Literal.number(grain // timedelta(milliseconds=1))
            tick = terms.fill(dialect.divide, dialect, x=since, y=step)
            return rows.select(exp.alias_(tick, "tick"), "COUNT(*) AS n").group_by("2")

        return self._render(self._union(counts), ALL)

    def comparison(self, batch: Batch, ranked: bool) -> str:
        """Rows of (span, ambiguous, only in A, only in B, changed, changes of each value...).

        A key is ambiguous if its leftovers can be paired in more than one way, and the figures
        then need `ranked`, which costs two sorts: it pairs leftovers in the order of their values.
        """
        keys = ["span", *_aliases("k", self.key)]
        values = _aliases("v", self.values)
        rows = _from(self._union(lambda number, side, rows: self._rows(number, side, rows, batch)))
        if batch.slices > 1:
            rows = rows.where(f"hash({', '.join(keys[1:])}) % {batch.slices} = {batch.slice}")
        whole = [*keys, *values]
        if ranked:
            copy = self._rank(["side", "span"], [*self.key, *self.values], whole[1:], [])
            rows, whole = _from(rows.select("*", exp.alias_(copy, "nth"))), [*whole, "nth"]
        leftovers = _from(
            rows.select(*whole, "SUM(side) AS net").group_by(*whole).having("SUM(side) <> 0")
        )
        if ranked:
            sortable = zip(values, self.values, strict=True)
            order = [v for v, c in sorted(sortable, key=self._sorts_last) if not _is_opaque(c)]
            place = self._rank(["net", "span"], self.key, keys[1:], order)
            leftovers = _from(leftovers.select("*", exp.alias_(place, "place")))
            keys.append("place")
        pairs = leftovers.group_by(*keys).select(
            "span",
            "COUNT(*) AS variants",
            "SUM(CASE WHEN net > 0 THEN net ELSE 0 END) AS in_a",
            "SUM(CASE WHEN net < 0 THEN -net ELSE 0 END) AS in_b",
            *(
                f"{'ANY_VALUE' if _is_opaque(column) else 'MAX'}"
                f"(CASE WHEN net {sign} 0 THEN {value} END) AS {side}_{value}"
                for value, column in zip(values, self.values, strict=True)
                for side, sign in (("a", ">"), ("b", "<"))
            ),
        )
        return self._render(self._totals(pairs, values), batch.reach)

    def _rows(self, number: int, side: Side, rows: exp.Select, batch: Batch) -> exp.Select:
        span: exp.Expr = exp.Literal.number(UNDATED)
        if batch.spans:
            axis = side.shape.partitions()
            dated = _between(axis, Span(batch.spans[0].start, batch.spans[-1].end))
            span = exp.Case().when(exp.and_(*dated), axis.index(batch.spans)).else_(span)
            bounds = _between(axis, batch.reach)
            if bounds and batch.reach.start == BEGINNING:
                bounds = [exp.or_(*bounds, axis.ordered(batch.reach.end)[0].is_(exp.Null()))]
            rows = rows.where(*bounds)
        aliases = [*_aliases("k", self.key), *_aliases("v", self.values)]
        columns = (column.value(number, side.shape) for column in (*self.key, *self.values))
        return rows.select(
            f"{_SIGNS[number]} AS side", *map(exp.alias_, (span, *columns), ("span", *aliases))
        )

    def _totals(self, pairs: exp.Select, values: list[str]) -> exp.Select:
        paired = exp.maybe_parse("CASE WHEN in_a < in_b THEN in_a ELSE in_b END")
        changes = list(map(self._differs, values, self.values))
        ambiguous = exp.and_("in_a > 0", "in_b > 0", "variants > 2")
        # Exact leftovers differ somewhere, or they would have cancelled.
        anywhere = _any(changes) if self.tolerance and changes else exp.true()
        sums = [
            exp.Case().when(ambiguous, "1").else_("0"),
            exp.column("in_a") - paired,
            exp.column("in_b") - paired,
            *(exp.Case().when(changed, paired).else_("0") for changed in (anywhere, *changes)),
        ]
        totals = (exp.cast(exp.Sum(this=each), "bigint") for each in sums)
        named = (exp.alias_(total, f"n{number}") for number, total in enumerate(totals))
        return _from(pairs).select("span", *named).group_by("span")

    def _differs(self, value: str, column: Column) -> exp.Expr:
        distinct = f"a_{value} IS DISTINCT FROM b_{value}"
        if not (self.tolerance and column.fractional):
            return exp.condition(distinct)
        a, b = (f"CAST({side}_{value} AS DOUBLE)" for side in "ab")
        amount, relative = self.tolerance
        # Strictly less, since an infinite difference is no more than a share of infinity.
        limit = f"< {amount!r} * ABS({a})" if relative else f"<= {amount!r}"
        return exp.condition(f"{distinct} AND NOT COALESCE(ABS({a} - {b}) {limit}, FALSE)")

    def _sorts_last(self, value: tuple[str, Column]) -> bool:
        """Noise in a number must not upset the order that the other columns give."""
        return bool(self.tolerance) and value[1].fractional

    def _rank(
        self, plain: list[str], columns: Sequence[Column], aliases: list[str], order: list[str]
    ) -> exp.Expr:
        dialect = self.engine.source.dialect
        groups: list[exp.Expr] = list(map(exp.column, plain))
        for alias, column in zip(aliases, columns, strict=True):
            # BigQuery groups by floats but does not partition by them. Adding 0 unsigns a zero.
            template = dialect.groupable if Kind.FLOAT in column.kinds else None
            name = exp.column(alias)
            groups.append(terms.fill(template, dialect, x=name + 0) if template else name)
        ordered = [exp.Ordered(this=exp.column(name), nulls_first=True) for name in order]
        by = exp.Order(expressions=ordered) if ordered else None
        return exp.Window(this=exp.RowNumber(), partition_by=groups, order=by)

    def _union(self, select: Callable[[int, Side, exp.Select], exp.Select]) -> exp.Query:
        selects = []
        for number, side in enumerate(self.sides):
            rows = side.shape.rows([self.range], self.filters)
            rows = rows.from_(exp.table_(f"{RELATION}_{number}", alias="t"))
            selects.append(select(number, side, rows))
        return exp.union(*selects, distinct=False, copy=False)

    def _render(self, query: exp.Query, reach: Span) -> str:
        sql = terms.render(query, self.engine.source.dialect)
        read = Span(max(reach.start, self.range.start), min(reach.end, self.range.end))
        for number, side in enumerate(self.sides):
            relation = self.engine.relation(side.layout, [ALL if read[:2] == ALL[:2] else read])
            sql = sql.replace(f"{RELATION}_{number}", relation)
        return sql


def _between(axis: Axis, span: Span) -> list[exp.Expr]:
    bounds: list[exp.Expr] = []
    if span.start != BEGINNING:
        value, start = axis.ordered(span.start)
        bounds.append(value >= start)
    if span.end != END:
        value, end = axis.ordered(span.end)
        bounds.append(value < end)
    return bounds


def _any(conditions: list[exp.Expr]) -> exp.Expr:
    """A balanced tree: parsers overflow on a chain as long as a wide table."""
    half = len(conditions) // 2
    if not half:
        return conditions[0]
    return exp.or_(_any(conditions[:half]), _any(conditions[half:]))


def _is_opaque(column: Column) -> bool:
    """Arrays, maps and the like, which not every engine can sort."""
    return Kind.OTHER in column.kinds


def _aliases(letter: str, columns: Sequence[Column]) -> list[str]:
    return [f"{letter}{number}" for number in range(len(columns))]


def _from(query: exp.Query) -> exp.Select:
    return exp.Select().from_(query.subquery("q", copy=False), copy=False)
