"""The smallest pieces of SQL: names, columns, and a dialect's templates."""

from functools import cache, lru_cache
from zoneinfo import ZoneInfo

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel

from tablewatch.checks.schema import TIMES, Field, Kind, Schema
from tablewatch.monitor.sql.dialect import Dialect
from tablewatch.monitor.sql.posix_regex import as_posix


def render(tree: exp.Expr, dialect: Dialect, pretty: bool = False) -> str:
    if dialect.rewrites:
        tree = _rewritten(tree, dialect)
    if dialect.casts:
        tree = tree.transform(_retyped, dialect)
    if dialect.posix_regex:
        tree = as_posix(tree)
    return tree.sql(dialect.name, pretty=pretty, comments=False, unsupported_level=ErrorLevel.RAISE)


def finished(sql: str) -> exp.Expr:
    """SQL that is rendered already. Unlike its tree, it costs next to nothing to copy or render.

    It must need no parentheses where it is put.
    """
    return exp.Var(this=sql)


def _rewritten(tree: exp.Expr, dialect: Dialect) -> exp.Expr:
    def is_miswritten(node: exp.Expr) -> bool:
        return type(node).__name__ in dialect.rewrites and not node.args.get("flag")

    if not any(map(is_miswritten, tree.walk())):
        return tree
    root = exp.Paren(this=tree.copy())
    for node in reversed(list(filter(is_miswritten, root.walk()))):  # the innermost first
        template = dialect.rewrites[type(node).__name__]
        node.replace(fill(template, dialect, x=node.this, y=node.expression))
    rewritten: exp.Expr = root.this
    return rewritten


def _retyped(node: exp.Expr, dialect: Dialect) -> exp.Expr:
    type_ = isinstance(node, exp.DataType) and dialect.casts.get(node.this.name)
    return exp.DataType.build(type_, dialect.name) if type_ else node


def quote(dialect: Dialect, *parts: str) -> str:
    return ".".join(_quote(dialect.name, part) for part in parts)


@lru_cache(maxsize=1_024)
def _quote(dialect: str, name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


def text(dialect: Dialect, value: str) -> str:
    return exp.Literal.string(value).sql(dialect.name)


def fill(template: str, dialect: Dialect, **arguments: exp.Expr) -> exp.Expr:
    def substitute(node: exp.Expr) -> exp.Expr:
        is_argument = isinstance(node, exp.Column) and node.name in arguments
        return grouped(arguments[node.name].copy()) if is_argument else node

    return _template(template, dialect.name).transform(substitute)


@cache
def _template(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, dialect)


def grouped(tree: exp.Expr) -> exp.Expr:
    needs_parentheses = isinstance(tree, exp.Binary | exp.AtTimeZone) and not isinstance(
        tree, exp.Dot
    )
    return exp.Paren(this=tree) if needs_parentheses else tree


def column(schema: Schema, name: str) -> tuple[exp.Expr, Field]:
    """Qualified by the alias `t`, so that no name of ours or of the table can shadow it."""
    path = schema.find(name)
    first, *nested = (exp.to_identifier(field.name, quoted=not field.hidden) for field in path)
    top = exp.Column(this=first, table=exp.to_identifier("t"))
    return (exp.Dot.build([top, *nested]) if nested else top), path[-1]


def is_null(dialect: Dialect, column: exp.Expr, field: Field) -> exp.Expr:
    null = column.is_(exp.Null())
    if dialect.zero_date and field.kind in TIMES:
        return exp.paren(null.or_(fill(dialect.zero_date, dialect, x=column)))
    return null


def try_cast(dialect: Dialect, value: exp.Expr, type_: str) -> exp.Expr:
    return fill(dialect.try_cast_to(type_), dialect, x=value)


def in_zone(dialect: Dialect, template: str, time: exp.Expr, zone: ZoneInfo) -> exp.Expr:
    """Fills a template in which `y` is a zone."""
    return fill(dialect.in_zone(template, zone), dialect, x=time, y=exp.Literal.string(zone.key))


def exact_text(dialect: Dialect, value: exp.Expr, field: Field) -> exp.Expr:
    """A column as text that compares letter for letter, whatever its type or collation."""
    text = exp.cast(value, "text")
    return text if field.plain else grouped(fill(dialect.exact_text, dialect, x=text))


def may_have_collation(dialect: Dialect, field: Field) -> bool:
    is_free_text = field.kind is Kind.TEXT and dialect.type_name(field.type) not in ("ENUM", "UUID")
    return is_free_text and not field.plain
