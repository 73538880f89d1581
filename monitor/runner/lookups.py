"""The SQL that reads a parent's keys, for `references`."""

from functools import lru_cache
from typing import Any

from tablewatch.checks.periods import ALL
from tablewatch.checks.rule_measures import Orphans
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.scan import Lookup
from tablewatch.monitor.runner.parents import Parent
from tablewatch.monitor.sql import terms, user
from tablewatch.monitor.sql.measures.orphans import OrphansSql
from tablewatch.monitor.sql.stability import is_stable
from tablewatch.monitor.sql.table_sql import TableSql


def lookup_in(parent: Parent, measure: Orphans, child: TableSql, engine: Engine[Any]) -> Lookup:
    """Raises ValueError if the parent's columns do not suit."""
    where = parent.table.where
    try:
        sql = _keys(measure, child, engine.table_sql(parent.table, parent.layout), where)
    except ValueError as error:
        raise ValueError(f"{measure.parent}: {error}") from None
    is_lasting = not where or is_stable(user.condition(where, child.dialect.name))
    mark = parent.fingerprint if is_lasting else None
    return Lookup(engine.widened(parent.layout, [ALL]), sql, mark)


@lru_cache(maxsize=4_096)
def _keys(measure: Orphans, child: TableSql, parent: TableSql, where: str | None) -> str:
    select = OrphansSql(measure, child).lookup(parent, [where] if where else [])
    return terms.render(select, parent.dialect)
