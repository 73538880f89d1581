"""Translates a hand-written check, which raises an error, into a query that returns rows."""

import re
from typing import Any

from sqlglot import exp

from tablewatch.monitor.commands.importers.bqetl import filters
from tablewatch.monitor.commands.importers.bqetl.filters import DIALECT, CheckedTable
from tablewatch.monitor.sql import user
from tablewatch.monitor.sql.stability import is_stable

_ASSERT = re.compile(r"""(?is)ASSERT\b(.*?)(?:\bAS\s+(?:"[^"]*"|'[^']*'))?""")
_OTHER_FORM = "expected an ASSERT, or a SELECT of one IF(..., ERROR(...), NULL)"


def translate(sql: str, target: CheckedTable) -> dict[str, Any]:
    """Raises ValueError with the reason, if it cannot be done."""
    if asserted := _ASSERT.fullmatch(sql.strip()):
        sql = f"SELECT IF(({asserted[1]}) IS NOT TRUE, ERROR(''), NULL)"
    select = user.query(sql, DIALECT).copy()
    if not isinstance(select, exp.Select) or len(select.selects) != 1:
        raise ValueError(_OTHER_FORM)
    failed = _failure(select.selects[0].unalias())
    select.set("expressions", [exp.alias_(failed, "failed")])
    own = _own_tables(select, target)
    if check := _accepted_values(select, failed, target):
        return check

    for table in own:
        table.replace(exp.table_(user.PARAMETERS["table"], alias=table.alias or None))
    for parameter in list(select.find_all(exp.Parameter)):
        if not target.column or parameter.name not in target.dates:
            raise ValueError(f"it needs the parameter @{parameter.name}")
        if target.period != "day":
            raise ValueError(f"it is about a day, and the partitions are by {target.period}")
        parameter.replace(exp.cast(user.PARAMETERS["start"], "date"))
    if not is_stable(select):
        raise ValueError("it reads the clock or calls a UDF, so every pass would pay for it")
    query = exp.select("failed").from_(select.subquery()).where("failed")
    text = query.sql(DIALECT, pretty=True, comments=False)
    for name, stand_in in user.PARAMETERS.items():
        text = text.replace(stand_in, f"{{{{ {name} }}}}")
    return {"type": "sql", "query": text + "\n"}


def _failure(value: exp.Expr) -> exp.Expr:
    """The condition on which `value` raises its error."""
    if _is_error(value):
        return exp.true()
    if isinstance(value, exp.If) and _is_error(value.args["true"]):
        condition: exp.Expr = value.this
        return condition
    if isinstance(value, exp.If) and _is_error(value.args.get("false")):
        return exp.paren(value.this).is_(exp.true()).not_()
    raise ValueError(_OTHER_FORM)


def _is_error(value: exp.Expr | None) -> bool:
    return isinstance(value, exp.Anonymous) and value.name.upper() == "ERROR"


def _own_tables(select: exp.Select, target: CheckedTable) -> list[exp.Table]:
    ctes = {cte.alias for cte in select.find_all(exp.CTE)}
    tables = [table for table in select.find_all(exp.Table) if table.db or table.name not in ctes]
    if not all(f".{target.name}".endswith(f".{_written(table)}") for table in tables):
        raise ValueError("it reads other tables, so every pass would pay for it")
    for table in tables if target.column else ():
        where = table.parent_select and table.parent_select.args.get("where")
        terms = filters.conjuncts(where.this) if where else []
        sides = filter(None, (filters.dated_side(term, target) for term in terms))
        if target.column not in map(filters.column_of, sides):
            raise ValueError("it reads more than one partition")
    return tables


def _written(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def _accepted_values(
    select: exp.Select, failed: exp.Expr, target: CheckedTable
) -> dict[str, Any] | None:
    """`COUNTIF(column NOT IN (...)) > 0` is common, and as a check it shares the table's query."""
    listed = failed.find(exp.In)
    clauses = {key for key, value in select.args.items() if value} - {"expressions", "where"}
    if not listed or not isinstance(listed.this, exp.Column) or len(clauses) != 1:
        return None
    is_plain = all(isinstance(value, exp.Literal) for value in listed.expressions)
    from_table = isinstance(getattr(select.args.get("from_"), "this", None), exp.Table)
    if failed != (exp.CountIf(this=exp.Not(this=listed.copy())) > 0) or not from_table:
        return None
    if not listed.expressions or not is_plain or listed.this.table:
        return None
    where = select.args.get("where")
    rows = filters.read(where and where.this.sql(DIALECT), target)
    values = [value.name for value in listed.expressions]
    check = {"type": "accepted_values", "column": listed.this.name, "values": values}
    return check | ({"where": rows.rest} if rows.rest else {})
