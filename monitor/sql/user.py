"""SQL that users wrote. It reaches an engine only after being parsed as what it claims to be."""

import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from tablewatch.checks.wording import suggestion

MAX_LENGTH = 100_000
PARAMETERS = {name: f"tablewatch_{name}" for name in ("table", "partition", "start", "end")}
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.Set)
_AGGREGATES = (exp.AggFunc, exp.Filter, exp.WithinGroup, exp.Anonymous)
"""Only the engine can tell whether a function that is unknown to sqlglot is one."""


@lru_cache(maxsize=4_096)
def condition(text: str, dialect: str) -> exp.Expr:
    """Callers copy the tree before they change it."""
    tree = _parse(text, dialect)
    if not isinstance(tree, exp.Condition | exp.Subquery):
        raise ValueError("expected a condition, as it would follow WHERE")
    return tree


@lru_cache(maxsize=4_096)
def aggregate(text: str, dialect: str) -> exp.Expr:
    """An expression with one value for many rows. Callers copy the tree before they change it."""
    tree = _parse(text, dialect)
    example = "write an aggregate, such as sum(amount) / count(*)"
    if not isinstance(tree, exp.Condition | exp.Filter | exp.WithinGroup | exp.Window):
        raise ValueError(f"expected one expression, with no SELECT and no alias: {example}")
    outer = list(tree.walk(prune=lambda node: isinstance(node, (*_AGGREGATES, exp.Query))))
    if any(isinstance(node, exp.Window) for node in outer):
        raise ValueError(f"a window function has a value for each row: {example}")
    if column := next((node for node in outer if isinstance(node, exp.Column)), None):
        raise ValueError(f"{column.sql(dialect)} is outside any aggregate: {example}")
    if not any(isinstance(node, _AGGREGATES) for node in outer):
        raise ValueError(f"it aggregates nothing: {example}")
    return tree


@lru_cache(maxsize=4_096)
def query(text: str, dialect: str) -> exp.Query:
    """A read-only statement, in which each `{{ parameter }}` has become a name."""

    def name(found: re.Match[str]) -> str:
        if found[2] not in PARAMETERS:
            hint = suggestion(found[2], PARAMETERS) or f": use {', '.join(PARAMETERS)}"
            raise ValueError(f'unknown parameter "{found[2]}"{hint}')
        return f" {PARAMETERS[found[2]]} "

    tree = _parse(re.sub(r"('?)\{\{\s*(\w+)\s*\}\}\1", name, text), dialect)
    if not isinstance(tree, exp.Query):
        raise ValueError("only a SELECT statement is allowed: tablewatch never writes")
    return tree


def query_text(tree: exp.Expr, dialect: str) -> str:
    """The reverse of `query`."""
    parameter = rf"\btablewatch_({'|'.join(PARAMETERS)})\b"
    return re.sub(parameter, r"{{ \1 }}", tree.sql(dialect, comments=False))


def _parse(text: str, dialect: str) -> exp.Expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"longer than the limit of {MAX_LENGTH:,} characters")
    try:
        trees = [t for t in sqlglot.parse(text, dialect) if t and not isinstance(t, exp.Semicolon)]
    except ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else text
        raise ValueError(f'not valid {dialect} SQL near "{near}"') from None
    except SqlglotError:
        raise ValueError(f"not valid {dialect} SQL: is a quote left open?") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if len(trees) != 1:
        raise ValueError("expected exactly one statement")
    if trees[0].find(*_WRITES):
        raise ValueError("only a SELECT statement is allowed: tablewatch never writes")
    return trees[0]
