"""Applies one schema's checks, and what they have learned, to the same tables in another."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache

from sqlglot import exp

from tablewatch.checks import names
from tablewatch.checks.check import Check
from tablewatch.checks.comparison import Comparison
from tablewatch.checks.results import Result, Status
from tablewatch.checks.table import Table
from tablewatch.checks.types.references import References
from tablewatch.checks.types.sql import Sql
from tablewatch.monitor.commands.session import Session
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.sql import user
from tablewatch.monitor.store import scratch


class OtherSchema:
    """A schema, such as a pull request's, whose tables stand in for those of a watched one."""

    def __init__(self, session: Session, watched: str, other: str) -> None:
        """The session must be one that records nothing."""
        for schema in (watched, other):
            if not names.is_valid(schema) or names.is_glob(schema):
                raise UserError(f'"{schema}" is not the name of a schema')
        self._runner, self._watched, self._other = session.runner, watched, other
        self._real_store = session.store
        self._listing = cache(self._list)

    def stand_in_for(
        self, tables: Sequence[Table], at: datetime, now: datetime
    ) -> tuple[list[Table], list[Run]]:
        """The tables to check, and a skipped run for each that the other schema lacks."""
        originals = [table for table in tables if self._renamed(table.name, table)]
        if not originals:
            raise UserError(f'none of the tables to check is in the schema "{self._watched}"')
        present = [table for table in originals if self._in_other(table.name, table)]
        if not present:
            raise UserError(f'the schema "{self._other}" has none of the tables to check')
        self._learn(present, at, now)
        stand_ins = {table.id: self._stand_in(table) for table in self._runner.tables.values()}
        scratch.lend_past(self._runner.store, {stand_ins[t.id].id: t.id for t in present})
        for table in present:
            self._keep_past_under_new_filters(table, stand_ins[table.id])
        moved = {new.unique_name: new for id, new in stand_ins.items() if new.id != id}
        self._runner.watch({**self._runner.tables, **moved})
        absent = [table for table in originals if stand_ins[table.id] is table]
        return [stand_ins[table.id] for table in present], [self._skipped(t, at) for t in absent]

    def _learn(self, tables: Sequence[Table], at: datetime, now: datetime) -> None:
        """A CI job seldom has the daemon's store, and must then read the watched tables first."""
        scratch.copy_past(self._real_store, self._runner.store, [table.id for table in tables])
        seen = scratch.observed(self._runner.store)
        unseen = [
            table
            for table in tables
            if table.id not in seen and any(c.remembers(table.calendar) for c in table.checks)
        ]
        self._runner.run(unseen, min(at, now), now=now)

    def _stand_in(self, table: Table) -> Table:
        """The table itself, if the other schema has none like it."""
        if not (name := self._in_other(table.name, table)):
            return table
        checks = tuple(self._redirected(check, table) for check in table.checks)
        where = table.where and self._redirected_sql(table.where, user.condition, table)
        return table.replace(name=name, where=where, listed_checks=checks, more_checks=())

    def _keep_past_under_new_filters(self, table: Table, stand_in: Table) -> None:
        """Observations are stored under their filters' text, which now names the other schema."""
        for old, new in zip(_filters(table), _filters(stand_in), strict=True):
            if old != new:
                scratch.replace_in_keys(self._runner.store, stand_in.id, old, new)

    def _redirected(self, check: Check, near: Table) -> Check:
        """A table that it reads beside its own is the other schema's too, if that has one."""
        changes = {}
        if check.where:
            changes["where"] = self._redirected_sql(check.where, user.condition, near)
        if isinstance(check, Sql):
            changes["query"] = self._redirected_sql(check.query, user.query, near)
        elif isinstance(check, Comparison | References):
            target = self._runner.tables.get(check.table) or near.replace(name=check.table)
            if name := self._in_other(target.name, target):
                changes["table"] = target.replace(name=name).unique_name
        return check.model_copy(update=changes)

    def _redirected_sql(self, text: str, parse: Callable[[str, str], exp.Expr], near: Table) -> str:
        dialect = self._runner.engines.sources[near.source].dialect.name
        tree = parse(text, dialect).copy()
        for node in tree.find_all(exp.Table, exp.Column):
            old, leaf = node.text("db"), node.text("table") or node.name
            if old and leaf and (name := self._in_other(names.join(old, leaf), near)):
                schema = names.split(name)[-2]
                node.set("db", exp.to_identifier(schema, quoted=node.args["db"].quoted or None))
        return text if tree == parse(text, dialect) else user.query_text(tree, dialect)

    def _renamed(self, name: str, near: Table) -> str | None:
        """None if the name is not in the watched schema."""
        if names.is_glob(name):
            return None
        *schema, leaf = names.split(name)
        if not schema and near.traits.default_schema:
            schema = [near.traits.default_schema]
        wanted, other = names.fold(self._watched), list(names.split(self._other))
        # dbt builds the models of a custom schema, such as "marts", in "prod_marts".
        if near.from_dbt and schema and schema[-1].casefold().startswith(f"{wanted[-1]}_"):
            other[-1] += schema[-1][len(wanted[-1]) :]
            schema[-1] = wanted[-1]
        if tuple(part.casefold() for part in schema[-len(wanted) :]) != wanted:
            return None
        return names.join(*schema[: -len(wanted)], *other, leaf)

    def _in_other(self, name: str, near: Table) -> str | None:
        if not (renamed := self._renamed(name, near)):
            return None
        glob = names.join(*names.split(renamed)[:-1]) + ".*"
        listed = self._listing(near.source, glob)
        return renamed if near.traits.identity(renamed) in listed else None

    def _list(self, source: str, glob: str) -> set[tuple[str, ...]]:
        engine = self._runner.engines.get(source)
        return set(map(engine.source.traits.identity, engine.names(glob)))

    def _skipped(self, table: Table, at: datetime) -> Run:
        message = f'the schema "{self._other}" has no such table'
        results = tuple(
            Result(table.source, table.name, c.name, c.type, Status.SKIPPED, None, (), message, {})
            for c in table.checks
        )
        return Run(table, at, results, Cost())


def _filters(table: Table) -> list[str]:
    """Each `where` of a table and its checks, as a key of the store spells it."""
    return [json.dumps(where) for where in (table.where, *(c.where for c in table.checks))]
