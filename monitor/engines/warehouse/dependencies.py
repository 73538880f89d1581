"""Finds the tables on which a view's rows depend, so that it is read only when they change."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from tablewatch.checks.evidence import Refresh
from tablewatch.monitor.engines.server.catalog import TablePath
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.sql.stability import is_stable
from tablewatch.monitor.sql.user import PARAMETERS

_DEEPEST = 20


@dataclass(frozen=True)
class SchemaEntry:
    """A table or a view, as its schema's listing has it."""

    path: TablePath
    identity: object
    """Differs once another table has taken the name."""
    versioned: bool = False
    """Whether it has a version that moves with each write."""
    view_sql: str | None = None
    """Empty for a view whose SQL is hidden."""
    rows: int | None = None
    refresh: Refresh | None = None
    masked: tuple[str, ...] = ()
    """The columns that have a mask."""


@dataclass(frozen=True)
class Dependencies:
    """The views and tables of one database, as far as one pass has needed them."""

    database: str
    dialect: str
    listing: Callable[[str], Mapping[str, SchemaEntry]]
    """A schema's entries, by name."""

    def of(self, entry: SchemaEntry, depth: int = 0) -> list[SchemaEntry] | None:
        """The entry and all that it reads. None if its rows can change while those do not."""
        if entry.view_sql is None:
            return [entry] if entry.versioned else None
        named = _tables_in(entry.view_sql, self.dialect)
        if named is None or depth > _DEEPEST:
            return None
        found = [entry]
        for parts in named:
            base = self._find(*parts)
            below = base and self.of(base, depth + 1)
            if not below:
                return None
            found += below
        return list(dict.fromkeys(found))

    def _find(self, database: str, schema: str, name: str) -> SchemaEntry | None:
        """A bare name may stand for a table in any schema of its author's search path."""
        if database not in ("", self.database) or not schema:
            return None
        try:
            return self.listing(schema).get(name)
        except SourceError:  # a role may see a view, and not what is behind it
            return None


@lru_cache(maxsize=4_096)
def _tables_in(sql: str, dialect: str) -> tuple[tuple[str, str, str], ...] | None:
    """None if the SQL is not understood, or may read the clock or anything but tables."""
    try:
        tree = normalize_identifiers(sqlglot.parse_one(sql, dialect), dialect)
        query = tree.expression if isinstance(tree, exp.Create) else tree
        if not isinstance(query, exp.Query):
            return None
        sources = (s for scope in traverse_scope(query) for s in scope.sources.values())
        tables = [source for source in sources if isinstance(source, exp.Table)]
    except (SqlglotError, RecursionError):
        return None
    named = sorted({(table.catalog, table.db, table.name) for table in tables})
    if any(table.args.get("when") or table.args.get("version") for table in tables):
        return None  # time travel
    for table in tables:  # `is_stable` trusts only the table of a user's own query
        table.set("this", exp.to_identifier(PARAMETERS["table"]))
        table.set("db", None)
    return tuple(named) if is_stable(query) else None
