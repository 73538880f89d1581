"""Makes a user's SQL tell days and hours in the table's zone.

Engines' sessions are in UTC, since one statement may serve tables in several zones. So wherever
the SQL turns an instant into a date or a wall time, or back, the zone is written in. SQL that
names a zone of its own is left as it is.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from zoneinfo import ZoneInfo

from sqlglot import exp

from tablewatch.checks import names
from tablewatch.checks.schema import ColumnError, Field, Kind, Schema
from tablewatch.monitor.sql import schemas, terms
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.user import PARAMETERS

_TO_WALL_TIME = (exp.Date, exp.Datetime, exp.TsOrDsToDate, exp.TsOrDsToDatetime, exp.LastDay)
_CALENDAR_FIELDS = (
    *(exp.Year, exp.Quarter, exp.Month, exp.Monthname, exp.Week, exp.WeekOfYear, exp.YearOfWeek),
    *(exp.Day, exp.DayOfMonth, exp.DayOfWeek, exp.DayOfWeekIso, exp.DayOfYear, exp.Dayname),
    *(exp.Hour, exp.Minute, exp.Time, exp.TsOrDsToTime, exp.TimeToStr, exp.ToChar),
)
_CALENDAR_NAMES = ("date_part", "datepart", "isodow", "isoyear", "weekday", "yearweek")
_CLICKHOUSE_FIELDS = re.compile(
    r"to(Date(32)?|Year|Quarter|Month|Monday|DayOf\w+|Hour|Minute|YYYYMM(DD)?|ISO\w+)"
)
"""With a second argument, they may name a zone."""
_DAYS_OR_LONGER = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_SAME_AS_ARGUMENT = (
    *(exp.Paren, exp.Alias, exp.Window, exp.Min, exp.Max, exp.Lag, exp.Lead, exp.Nullif),
    *(exp.Coalesce, exp.Greatest, exp.Least, exp.TsOrDsToTimestamp, *_TRUNCATIONS),
    *(exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub),
    *(exp.TimestampAdd, exp.TimestampSub),
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_CLOCK_NAMES = ("now", "get_current_timestamp", "transaction_timestamp")
_WALL_TEXT = re.compile(r"\d{4}-\d\d?-\d\d?([T ][\d:.]+)?")
_WALL, _INSTANT = Kind.WALL_TIME, Kind.INSTANT


class TableZone:
    """Rewrites conditions and queries on one table. `parameters` are the kinds of their values."""

    def __init__(
        self, dialect: Dialect, schema: Schema, zone: ZoneInfo, parameters: Mapping[str, Kind]
    ) -> None:
        self.dialect, self.schema, self.zone = dialect, schema, zone
        self.parameters = parameters

    def apply(self, tree: exp.Expr) -> exp.Expr:
        root = exp.Paren(this=tree.copy())
        nodes = list(root.this.dfs())
        # Types are told from the tree as it was written, before anything in it changes.
        steps = [(node, [*self._own_steps(node), *self._steps_for_parent(node)]) for node in nodes]
        for node, templates in reversed(steps):
            changed = node
            for template in templates:
                changed = terms.in_zone(self.dialect, template, changed, self.zone)
            if templates:
                node.replace(terms.grouped(changed))
        rewritten: exp.Expr = root.this
        return rewritten

    def _own_steps(self, node: exp.Expr) -> list[str]:
        """Templates that put right what a node gives."""
        if isinstance(node, exp.CurrentDate) and not node.this:
            return ["CURRENT_TIMESTAMP", self.dialect.wall_clock, "CAST(x AS DATE)"]
        if isinstance(node, exp.CurrentDatetime | exp.Localtimestamp) and not node.this:
            return ["CURRENT_TIMESTAMP", self.dialect.wall_clock]
        if isinstance(node, _TRUNCATIONS) and self._reads_calendar(node, node.this):
            return self._to_instant()
        return []

    def _steps_for_parent(self, node: exp.Expr) -> list[str]:
        """Templates that give a node's parent the kind of time that it would convert it to."""
        parent = node.parent
        assert parent is not None
        if self._reads_calendar(parent, node):
            return self._to_wall_time(node)
        if isinstance(parent, _COMPARISONS):
            meets_instant = any(self._kind(side) is _INSTANT for side in parent.iter_expressions())
        else:
            meets_instant = self._makes_instant(parent) and node is parent.this
        return self._to_instant() if meets_instant and self._kind(node) is _WALL else []

    def _to_wall_time(self, node: exp.Expr) -> list[str]:
        if isinstance(node, exp.UnixToTime):  # some engines give it in UTC, with no zone
            instant = f"CAST(x AS {self.dialect.time_type(_INSTANT, 6)})"
        else:
            field = self._field(node)
            instant = self.dialect.as_timestamp(field.type if field else "")
        return [instant, self.dialect.wall_clock]

    def _to_instant(self) -> list[str]:
        return [f"CAST(x AS {self.dialect.time_type(_WALL, 6)})", self.dialect.localize]

    def _reads_calendar(self, call: exp.Expr, argument: exp.Expr) -> bool:
        """Whether `call` takes the date or the time of day from an instant, in no stated zone."""
        if isinstance(call, exp.Cast):
            reads = self._kind(call) is _WALL or call.to.is_type("time")
        elif isinstance(call, exp.Extract):
            reads = not _is_absolute(call.name)
        elif isinstance(call, exp.Anonymous) and _CLICKHOUSE_FIELDS.fullmatch(call.name):
            reads = len(call.expressions) == 1
        elif isinstance(call, exp.Anonymous):
            reads = call.name.lower() in _CALENDAR_NAMES and not _is_absolute(
                call.expressions[0].name
            )
        elif isinstance(call, exp.DateDiff):  # it counts the midnights between two times
            is_in_days = call.text("unit").upper().removesuffix("S") in _DAYS_OR_LONGER
            reads = is_in_days and bool(call.args.get("date_part_boundary"))
        elif isinstance(call, exp.TimeToStr):
            reads = not re.search("%E?[zZs]", call.text("format"))
        else:
            reads = isinstance(call, (*_TO_WALL_TIME, *_CALENDAR_FIELDS, *_TRUNCATIONS))
        return reads and not _names_zone(call) and self._kind(argument) is _INSTANT

    def _makes_instant(self, node: exp.Expr) -> bool:
        converts = isinstance(node, exp.Cast | exp.Timestamp) and not _names_zone(node)
        return converts and self._kind(node) is _INSTANT

    def _kind(self, node: exp.Expr) -> Kind | None:
        """An instant, or a wall time, which a date is too; None if it is neither or unknown."""
        kind = self._exact_kind(node)
        return _WALL if kind is Kind.DATE else kind if kind in (_WALL, _INSTANT) else None

    def _exact_kind(self, node: exp.Expr) -> Kind | None:
        if isinstance(node, exp.Column | exp.Dot):
            return self._kind_of_name(node)
        if isinstance(node, exp.Cast):
            return schemas.kind_of(node.to.sql(self.dialect.name), self.dialect.name)
        if isinstance(node, exp.Literal):
            return _WALL if _WALL_TEXT.fullmatch(node.name) else None
        if isinstance(node, exp.Add | exp.Sub):
            is_difference = self._kind(node.left) and self._kind(node.right)
            return None if is_difference else self._kind(node.left) or self._kind(node.right)
        if isinstance(node, exp.Subquery) and len(node.selects) == 1:
            return self._kind(node.selects[0])
        if isinstance(node, _SAME_AS_ARGUMENT):
            return self._kind(node.this)
        if isinstance(node, exp.Anonymous):
            return _INSTANT if node.name.lower() in _CLOCK_NAMES else None
        if isinstance(node, exp.Timestamp):
            return _INSTANT if node.args.get("with_tz") else _WALL
        if isinstance(node, exp.CurrentTimestamp | exp.UnixToTime):
            return _INSTANT
        clocks = (exp.CurrentDate, exp.CurrentDatetime, exp.Localtimestamp)
        return _WALL if isinstance(node, (*clocks, *_TO_WALL_TIME, exp.DateFromParts)) else None

    def _kind_of_name(self, node: exp.Expr) -> Kind | None:
        if node.name in self.parameters:
            return self.parameters[node.name]
        # A subquery's or a CTE's column has the kind of what it was selected from.
        for alias in _selected_below(node):
            if alias.alias.casefold() == node.name.casefold():
                return self._kind(alias)
        field = self._field(node)
        return field.kind if field else None

    def _field(self, node: exp.Expr) -> Field | None:
        """The table's column that a name stands for, unless it is another table's."""
        if not isinstance(node, exp.Column) or _is_foreign(node):
            return None
        path = [part.name for part in node.parts]
        for steps in (path, path[1:]):  # the first may be the table's alias
            with suppress(ColumnError):
                if steps:
                    return self.schema.find(names.join(*steps))[-1]
        return None


def _is_absolute(part: str) -> bool:
    """Whether a part of an instant would be lost with its zone."""
    return part.lower().startswith(("epoch", "timezone"))


def _names_zone(call: exp.Expr) -> bool:
    second = call.expression if isinstance(call, exp.Datetime) else None
    return bool(call.args.get("zone") or second)


def _selected_below(node: exp.Expr) -> Iterator[exp.Alias]:
    """The named columns of the subqueries and CTEs that a node's SELECT can read, latest first."""
    select = node.parent_select
    if select is None:
        return
    own_cte = node.find_ancestor(exp.CTE)
    ctes = takewhile(lambda cte: cte is not own_cte, node.root().find_all(exp.CTE, bfs=False))
    earlier = [cte for cte in ctes if all(inner is not select for inner in cte.walk())]
    for source in (*_sources(select), *reversed(earlier)):
        yield from source.find_all(exp.Alias)


def _sources(select: exp.Select) -> list[exp.Expr]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or [])]
    return [clause.this for clause in clauses if clause]


def _is_foreign(column: exp.Column) -> bool:
    select = column.parent_select
    if select is None:
        return False
    own = {cte.alias for cte in column.root().find_all(exp.CTE)} | {PARAMETERS["table"]}
    sources = _sources(select)
    named = [source for source in sources if source.alias_or_name == column.table]
    if column.table and not named:  # a struct, or a table of an outer query
        return False
    candidates = named or sources
    return bool(candidates) and all(
        isinstance(s, exp.Table) and s.name not in own for s in candidates
    )
