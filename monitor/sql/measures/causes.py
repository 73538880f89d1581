"""The measures of follow-ups."""

from collections.abc import Sequence
from datetime import timedelta
from typing import cast

from sqlglot import exp

from tablewatch.checks.causes.measures import Differences, Slots
from tablewatch.checks.periods import Span
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.base import QuerySql, Value, count
from tablewatch.monitor.sql.measures.repeats import RepeatsSql
from tablewatch.monitor.sql.measures.segments import SegmentsSql

_MILLISECOND = timedelta(milliseconds=1)


class SlotsSql(SegmentsSql):
    """Segments by a division of the time."""

    def key(self) -> exp.Expr:
        measure, dialect = cast(Slots, self.measure), self.table_sql.dialect
        millis = self.table_sql.time_column(measure.time).utc_millis(latest=False)
        passed = millis - measure.offset // _MILLISECOND
        length = exp.Literal.number(measure.length // _MILLISECOND)
        return terms.fill(dialect.divide, dialect, x=passed, y=length)


class DifferencesSql(QuerySql[Differences]):
    """Distinct counts by key, of only the rows that a window shows to have copies."""

    def query(self, spans: Sequence[Span]) -> tuple[exp.Select, list[Value]]:
        repeats, table_sql = self._repeats(), self.table_sql
        keys = {f"k{n}": key for n, key in enumerate(repeats.key())}
        columns = {f"x{n}": table_sql.groupable(c) for n, c in enumerate(self.measure.columns)}
        rows = repeats.rows(spans).select(
            table_sql.index(spans).as_("span"),
            repeats.copies(spans).as_("copies"),
            *(value.as_(name) for name, value in (keys | columns).items()),
            copy=False,
        )
        varies = (self._varies(name).as_(f"{name}_varies", copy=False) for name in columns)
        groups = exp.select("span", *varies, copy=False)
        groups = groups.from_(rows.subquery("r", copy=False), copy=False)
        groups = groups.where("copies > 1", copy=False).group_by("span", *keys, copy=False)
        select = exp.select("span").from_(groups.subquery("g", copy=False), copy=False)
        flags = [exp.column(f"{name}_varies") for name in columns]
        is_identical = exp.and_(exp.true(), *(flag.is_(exp.Null()) for flag in flags))
        values = [count(), count(is_identical), *(exp.Count(this=flag) for flag in flags)]
        return select.group_by("1", copy=False), list(map(Value, values))

    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        return self._repeats().closer_look(spans)

    def _varies(self, column: str) -> exp.Expr:
        """1 if the copies differ in a column, in which NULL is a value too."""
        dialect = self.table_sql.dialect
        template = f"CASE WHEN {dialect.several_values} OR COUNT(x) NOT IN (0, COUNT(*)) THEN 1 END"
        return terms.fill(template, dialect, x=exp.column(column))

    def _repeats(self) -> RepeatsSql:
        return RepeatsSql(self.measure.repeats, self.table_sql)
