"""What every measure's SQL states. It is an aggregate, a query of its own, or a listing."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from sqlglot import exp

from tablewatch.checks.measures import Cells, Measure
from tablewatch.checks.periods import ALL, EPOCH, Span
from tablewatch.monitor.sql import user
from tablewatch.monitor.sql.table_sql import TableSql

M = TypeVar("M", bound=Measure[Any])
ValueType = type[int] | type[float] | type[str]
MOST_SHOWN = 100
"""Rows in a closer look."""


class Value(NamedTuple):
    """One column of a result. The engine casts it to `type`; NaN and infinity arrive as None."""

    sql: exp.Expr
    type: ValueType = int


class Statistics(Protocol):
    """What metadata says exactly about some rows of a table."""

    @property
    def rows(self) -> int | None: ...

    @property
    def newest(self) -> Mapping[tuple[str, ...], Span] | None: ...


@dataclass(frozen=True)
class MeasureSql(ABC, Generic[M]):
    """A measure on one table. Its methods raise ValueError if the table's columns do not suit."""

    measure: M
    table_sql: TableSql
    at: datetime = EPOCH

    @staticmethod
    def answer(measure: M, pieces: Sequence[Statistics], at: datetime) -> Cells | None:
        """The cells from metadata alone. `pieces` are exactly a span's rows, and are counted."""
        return None

    @abstractmethod
    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        """A query for a person to paste, which shows what was measured."""

    @abstractmethod
    def verify(self) -> None:
        """Raises ValueError unless its SQL can be written."""

    def cheapest(self) -> "MeasureSql[M]":
        """The same measure in the form that costs least to take."""
        return self

    def user_sql(self) -> list[exp.Expr]:
        """What users wrote. If it reads the clock or another table, no measurement is reused."""
        written = (each for each in self.measure.filters if isinstance(each, str))
        return [user.condition(each, self.table_sql.dialect.name) for each in written]

    def revision(self) -> str:
        """Joins the fingerprint where cells stored by earlier SQL were wrong, on this table."""
        table_sql = self.table_sql
        is_rezoned = any(table_sql.in_zone(tree) != tree for tree in self.user_sql())
        return "+zone" if is_rezoned or table_sql.overrides_zone(table_sql.time) else ""

    def rows(self, spans: Sequence[Span]) -> exp.Select:
        """FROM and WHERE for the rows that are measured, with nothing selected."""
        return self.table_sql.rows(spans, self.measure.filters)

    def latest_rows(self, spans: Sequence[Span], *times: exp.Expr) -> exp.Select:
        """A few whole rows, the newest by `times` first."""
        order = (exp.Ordered(this=time.copy(), desc=True, nulls_first=False) for time in times)
        return self.rows(spans).select("*").order_by(*order).limit(MOST_SHOWN)

    def by_span(self, spans: Sequence[Span]) -> exp.Select:
        """Those rows, grouped by `span`, an index into `spans`, which is all that is selected."""
        select = self.rows(spans).select(self.table_sql.index(spans).as_("span"), copy=False)
        return (
            select.group_by(self.table_sql.group(spans), copy=False) if len(spans) > 1 else select
        )


class AggregateSql(MeasureSql[M]):
    """A measure that is plain aggregates, which share one read of the rows with others."""

    reads_columns: ClassVar[bool] = True
    """If False, taking it over more spans than were asked for costs nothing."""

    @abstractmethod
    def aggregates(self) -> list[Value]: ...

    def verify(self) -> None:
        self.aggregates()

    def cells(self, values: Cells) -> Cells:
        return list(values)

    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        return self.rows(spans[-1:]).select(*(value.sql for value in self.aggregates()))


class QuerySql(MeasureSql[M]):
    """A measure that needs a SELECT of its own, with at most one row for a span."""

    one_span_at_a_time: ClassVar[bool] = False

    @abstractmethod
    def query(self, spans: Sequence[Span]) -> tuple[exp.Select, list[Value]]:
        """A query that selects only `span`, an index into `spans`, and the values to add to it."""

    def verify(self) -> None:
        self.query([ALL])


class ListingSql(MeasureSql[M]):
    """A measure with several rows for a span. Those of one class share a SELECT."""

    @property
    def sharing(self) -> Hashable:
        """What else must be equal, besides their filters and spans, for two to share."""
        return None

    @classmethod
    @abstractmethod
    def query(
        cls, members: Sequence[Self], spans: Sequence[Span]
    ) -> tuple[exp.Select, list[Value]]:
        """As `QuerySql.query`. The first value is an index into `members`."""

    @abstractmethod
    def cells(self, rows: Sequence[Cells]) -> Cells:
        """From its own rows in one span: at least one, in any order, without that first value."""

    def verify(self) -> None:
        self.query([self], [ALL])


def count(condition: exp.Expr | None = None) -> exp.Expr:
    """The number of rows, or of those that meet a condition."""
    counted = exp.Star() if condition is None else when(condition, exp.Literal.number(1))
    return exp.Count(this=counted)


def when(condition: exp.Expr, value: exp.Expr) -> exp.Expr:
    return exp.Case().when(condition, value)
