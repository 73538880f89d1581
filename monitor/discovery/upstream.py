"""Finds the tables that a table is built from: in a view's SQL, or by their rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.layers import layer as layer_of
from tablewatch.monitor.discovery import naming
from tablewatch.monitor.discovery.inferred import Inferred
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.views import ShowsViews


def linked_views(
    engine: Engine[Any], views: Mapping[str, Inferred], watched: Collection[str]
) -> Iterator[tuple[str, Inferred]]:
    """The views whose SQL is new, each with the watched tables that it reads."""
    if not isinstance(engine, ShowsViews):
        return
    traits, everything = engine.source.traits, digest(sorted(watched))
    by_identity = {traits.identity(name): name for name in watched}
    for name, sql in engine.view_definitions(list(views)).items():
        view = by_identity.get(traits.identity(name), name)
        if view not in views or not sql:
            continue
        inferred, definition = views[view], digest(sql, everything)
        if inferred.definition == definition:
            continue
        found = set()
        for path in _paths_in(sql, engine.source.dialect.name):
            spellings = _spellings(path, view, engine.database)
            meant = {by_identity.get(traits.identity(each), view) for each in spellings} - {view}
            if len(meant) == 1:
                found |= meant
        linked = inferred.with_setting("upstream", sorted(found), "the view's SQL reads it")
        yield view, replace(linked, definition=definition)


def linked_by_rows(tables: Mapping[str, Inferred]) -> Iterator[tuple[str, Inferred]]:
    """The tables that are a copy or a summary of one in an earlier layer of the warehouse.

    Nothing in a catalog says how a table was made. A wrong link would file its fault under
    another's, so names alone are never enough: the rows must agree too.
    """
    layers = {name: n for name in tables if (n := layer_of(name)) is not None}
    alike = defaultdict(list)
    for name in layers:
        for mark in tables[name].likeness.values():
            alike[mark].append(name)
    for name, layer in layers.items():
        inferred = tables[name]
        if not layer or "upstream" in inferred.settings:
            continue
        twins = {other for mark in inferred.likeness.values() for other in alike[mark]}
        copied = [o for o in twins if layers[o] < layer and _is_origin(o, name, tables)]
        counted = {other for mark in inferred.tallies for other in alike[mark]} - twins - {name}
        if origin := _nearest(copied, layers):
            reason = "it is in an earlier layer, and has the same key and the same rows"
        elif origin := _nearest([other for other in counted if layers[other] <= layer], layers):
            reason = "a column adds up to its rows, day for day"
        else:
            continue
        yield name, inferred.with_setting("upstream", [origin], reason)


def _nearest(tables: Collection[str], layers: Mapping[str, int]) -> str | None:
    """The one in the latest layer. A layer that has several is passed over."""
    for layer in sorted({layers[name] for name in tables}, reverse=True):
        first, *others = (name for name in tables if layers[name] == layer)
        if not others:
            return first
    return None


def _is_origin(other: str, name: str, tables: Mapping[str, Inferred]) -> bool:
    key, other_key = ((tables[n].check("duplicates") or {}).get("key") for n in (name, other))
    if not key or key != other_key:
        return False
    owns_key = any(naming.is_named_after(column, other) for column in key)
    return owns_key or naming.noun(other) == naming.noun(name)


def _paths_in(sql: str, dialect: str) -> Iterator[tuple[str, ...]]:
    """The tables that a query, or a CREATE VIEW, reads. None if it cannot be parsed."""
    from sqlglot import exp, parse_one
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.scope import traverse_scope

    try:
        tree = parse_one(sql, dialect=dialect)
        scopes = traverse_scope(tree.expression if isinstance(tree, exp.Create) else tree)
    except (SqlglotError, RecursionError):
        return
    for scope in scopes:
        for table in scope.tables:
            is_cte = not table.db and table.name.casefold() in map(str.casefold, scope.cte_sources)
            if isinstance(table.this, exp.Identifier) and not is_cte:
                yield tuple(part.name for part in table.parts)


def _spellings(path: tuple[str, ...], view: str, database: str | None) -> list[str]:
    """The names that a path in a view's SQL may stand for."""
    if not all(path):
        return []
    if len(path) == 1:
        return [names.join(*names.split(view)[:-1], *path), names.join(*path)]
    is_local = database is not None and path[0].casefold() == database.casefold()
    return [names.join(*path), *([names.join(*path[1:])] if is_local else [])]
