"""The tables and views in a DuckDB file."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tablewatch.checks.schema import Schema
from tablewatch.monitor.sql import schemas

TABLES = """
    SELECT schema_name, table_name, estimated_size, columns, contains(sql, ' COLLATE ')
    FROM (
        SELECT schema_name, table_name, list((column_name, data_type) ORDER BY column_index) columns
        FROM duckdb_columns() WHERE database_name = current_database() AND NOT internal GROUP BY ALL
    )
    LEFT JOIN (FROM duckdb_tables() WHERE database_name = current_database())
    USING (schema_name, table_name)
"""
VIEWS = """
    SELECT schema_name, view_name, sql
    FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
"""
"""Apart from `TABLES`, whose rows are stored: a view's SQL may hold a password."""


class Entry(NamedTuple):
    """A table or a view."""

    path: tuple[str, str]
    size: int | None
    """None for a view."""
    schema: Schema


class Catalog:
    """What one version of the file holds, from the rows of `TABLES`."""

    def __init__(self, fingerprint: str, rows: Iterable[Sequence[Any]]) -> None:
        self.fingerprint = fingerprint
        self.entries = {
            (schema, name): Entry((schema, name), size, _schema(columns, has_collation))
            for schema, name, size, columns, has_collation in rows
        }
        # Two entries may share a key here: to DuckDB, only ASCII letters have a case.
        self._folded = {_folded(*path): entry for path, entry in self.entries.items()}

    def find(self, schema: str, name: str) -> Entry | None:
        return self.entries.get((schema, name)) or self._folded.get(_folded(schema, name))


def _folded(schema: str, name: str) -> tuple[str, str]:
    return schema.casefold(), name.casefold()


def _schema(columns: Iterable[Sequence[str]], has_collation: bool) -> Schema:
    """Tables of one schema are read as one union, in which a collation would spread to all."""
    schema = schemas.schema_of(tuple((name, type_) for name, type_ in columns), "duckdb")
    return Schema(schema.fields) if has_collation else schema
