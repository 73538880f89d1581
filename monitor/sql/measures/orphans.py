"""Rows whose key is not in another table."""

from collections.abc import Sequence

from sqlglot import exp

from tablewatch.checks.periods import ALL, Span
from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.schema import NUMBERS, ColumnError, Kind
from tablewatch.monitor.sql import terms
from tablewatch.monitor.sql.measures.base import MOST_SHOWN, QuerySql, Value, count
from tablewatch.monitor.sql.table_sql import RELATION, TableSql

_LOOKUP = "tablewatch_lookup"
"""Stands for the other table's keys, as `OrphansSql.lookup` selects them."""
_KEY, _FOUND = "tablewatch_key", "tablewatch_found"


class OrphansSql(QuerySql[Orphans]):
    """An outer join with the other table's distinct keys, of rows that are already pruned."""

    def query(self, spans: Sequence[Span]) -> tuple[exp.Select, list[Value]]:
        keys = [key.as_(f"k{number}") for number, key in enumerate(self._keys())]
        own = self.rows(spans).select(self.table_sql.index(spans).as_("span"), *keys, copy=False)
        orphans = _unmatched(own, [exp.column(key.alias, "t") for key in keys])
        return orphans.select("t.span", copy=False).group_by("1", copy=False), [Value(count())]

    def verify(self) -> None:
        self._keys()

    def closer_look(self, spans: Sequence[Span]) -> exp.Query:
        orphans = _unmatched(self.rows(spans).select("*"), self._keys())
        return orphans.select("t.*").limit(MOST_SHOWN)

    def lookup(self, parent: TableSql, filters: Sequence[str]) -> exp.Select:
        """The other table's keys, in types that this table's can be compared with."""
        pairs = zip(self.measure.key, self.measure.parent_key, strict=True)
        keys = (
            self._like_own(own, parent, name).as_(f"{_KEY}_{number}")
            for number, (own, name) in enumerate(pairs)
        )
        return parent.rows([ALL], filters).select(*keys, f"1 AS {_FOUND}").distinct()

    def _keys(self) -> list[exp.Expr]:
        return [_comparable(self.table_sql, name) for name in self.measure.key]

    def _like_own(self, own: str, parent: TableSql, name: str) -> exp.Expr:
        dialect, kind = parent.dialect, self.table_sql.schema.find(own)[-1].kind
        value, (column, field) = _comparable(parent, name), terms.column(parent.schema, name)
        if kind is Kind.TEXT:
            return terms.exact_text(dialect, column, field)
        if kind in NUMBERS and field.kind is Kind.TEXT:
            return terms.try_cast(dialect, value, dialect.decimal_type(9))
        return value


def with_lookup(sql: str, keys: str, relation: str) -> str:
    """A query of `OrphansSql`, with its rendered `lookup` of the other table's relation."""
    return sql.replace(_LOOKUP, f"({keys.replace(RELATION, relation)})")


def _unmatched(rows: exp.Select, keys: Sequence[exp.Expr]) -> exp.Select:
    """Those of some rows, as `t`, whose whole keys are not in the lookup, with nothing selected."""
    pairs = (key.eq(exp.column(f"{_KEY}_{number}", "p")) for number, key in enumerate(keys))
    select = exp.Select().from_(rows.subquery("t", copy=False), copy=False)
    select.join(exp.table_(_LOOKUP, alias="p"), on=exp.and_(*pairs), join_type="left", copy=False)
    present = (key.is_(exp.Null()).not_() for key in keys)
    # Some engines fill the unmatched side of a join with zeros, and not with NULL.
    return select.where(*present, f"COALESCE(p.{_FOUND}, 0) = 0", copy=False)


def _comparable(table_sql: TableSql, name: str) -> exp.Expr:
    column, field = terms.column(table_sql.schema, name)
    if field.fields:
        raise ColumnError(f"{name} is a struct: list its fields as the key")
    return terms.exact_text(table_sql.dialect, column, field) if field.kind is Kind.TEXT else column
