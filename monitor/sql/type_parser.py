"""Reads a column's type with sqlglot."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from tablewatch.checks.schema import Kind
from tablewatch.monitor.sql.dialect import Dialect

_Type = exp.DataType.Type
_KINDS = {
    **dict.fromkeys(exp.DataType.REAL_TYPES, Kind.DECIMAL),
    **dict.fromkeys(exp.DataType.FLOAT_TYPES, Kind.FLOAT),
    **dict.fromkeys(exp.DataType.INTEGER_TYPES, Kind.INTEGER),
    **dict.fromkeys((*exp.DataType.TEXT_TYPES, _Type.ENUM, _Type.UUID), Kind.TEXT),
    **dict.fromkeys((_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ), Kind.INSTANT),
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME), Kind.WALL_TIME),
    **dict.fromkeys((_Type.TIMESTAMP_S, _Type.TIMESTAMP_MS, _Type.TIMESTAMP_NS), Kind.WALL_TIME),
    _Type.DATE: Kind.DATE,
    _Type.BOOLEAN: Kind.BOOLEAN,
}


def parse_type(written: str, dialect: Dialect) -> tuple[Kind, list[tuple[str, str]]]:
    """Its kind and, if it is a struct, the name and the type of each member."""
    try:
        parsed = exp.DataType.build(written, dialect.name)
    except (SqlglotError, ValueError):
        return Kind.OTHER, []
    if not isinstance(parsed.this, _Type):  # such as PostgreSQL's oid, or an interval with a unit
        return Kind.OTHER, []
    while parsed.this.name in dialect.wrappers:
        (parsed,) = parsed.expressions
    members = parsed.expressions if parsed.this is _Type.STRUCT else []
    return _KINDS.get(parsed.this, Kind.OTHER), [
        (member.name, member.args["kind"].sql(dialect.name))
        for member in members
        if isinstance(member, exp.ColumnDef)
    ]
