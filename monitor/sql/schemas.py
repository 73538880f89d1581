"""A table's schema, from the types of its columns as a dialect writes them."""

from functools import lru_cache

from tablewatch.checks.schema import Field, Kind, Schema
from tablewatch.monitor.sql.dialects.registry import DIALECTS


def kind_of(written: str, dialect: str) -> Kind:
    return _type(written, dialect)[0]


@lru_cache(maxsize=4_096)
def schema_of(columns: tuple[tuple[str, str], ...], dialect: str) -> Schema:
    """From names and types. Equal columns share one schema."""
    return Schema(tuple(_field(name, type_, dialect) for name, type_ in columns))


@lru_cache(maxsize=16_384)
def _field(name: str, written: str, dialect: str) -> Field:
    kind, members = _type(written, dialect)
    return Field(name, kind, written, members)


@lru_cache(maxsize=4_096)
def _type(written: str, dialect: str) -> tuple[Kind, tuple[Field, ...]]:
    own = DIALECTS[dialect]
    if not written.endswith("]") and (kind := own.kinds.get(own.type_name(written))):
        return kind, ()
    from tablewatch.monitor.sql.type_parser import parse_type  # it imports sqlglot

    kind, members = parse_type(written, own)
    return kind, tuple(_field(name, type_, dialect) for name, type_ in members)
