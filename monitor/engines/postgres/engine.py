"""The PostgreSQL engine. Its signal is each relation's identity and counts of written rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from tablewatch.checks.evidence import Facts, Refresh
from tablewatch.checks.table import TableKind
from tablewatch.monitor.engines.engine import Row
from tablewatch.monitor.engines.postgres import catalog
from tablewatch.monitor.engines.postgres.catalog import Member, Status
from tablewatch.monitor.engines.postgres.driver import PostgresDriver
from tablewatch.monitor.engines.postgres.settings import PostgresSource
from tablewatch.monitor.engines.server.catalog import CatalogColumn, FoundTable, TablePath
from tablewatch.monitor.engines.server.refreshes import observe_refreshes
from tablewatch.monitor.engines.server.surveyed import SurveyedEngine, Surveys
from tablewatch.monitor.engines.server.trust import Signal, Survey
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.model.errors import SourceError

_KINDS: dict[str, TableKind] = {"v": "view", "m": "materialized_view"}
_STORED = ("r", "m")
_BOUND = r"FOR VALUES (?:FROM \((.*)\) TO \((.*)\)|IN \(('[^']*')\))"


class PostgresEngine(SurveyedEngine[PostgresSource], ShowsViews):
    """The engine for one database."""

    driver_type = PostgresDriver
    row_store = screens_keys = True

    @property
    def place(self) -> str:
        return f"database {self.source.database}" if self.source.database else "the database"

    def list_tables(self, schema: str | None) -> Iterable[Row]:
        return self.fetch(catalog.TABLES)

    def list_columns(self, paths: Sequence[TablePath]) -> Iterator[CatalogColumn]:
        # Only ASCII is sure to be folded.
        spellings = sorted({*paths, *map(TablePath.lower, paths)})
        exact = self.among(spellings, "nspname", "relname")
        folded = self.among(spellings, "lower(nspname)", "lower(relname)")
        rows = self.fetch(catalog.COLUMNS.format(wanted=f"({exact} OR {folded})"))
        for schema, table, kind, name, type_, is_key in rows:
            yield CatalogColumn(TablePath(schema, table), _KINDS.get(kind), name, type_, is_key)

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        wanted = self.among_in_any_case(self.paths_of(views), "nspname", "relname")
        return self.fetch_views(catalog.DEFINITIONS.format(wanted=wanted))

    def survey(self, found: Sequence[FoundTable], at: datetime) -> Surveys:
        status = self._status()
        wanted = self.among((each.path for each in found), "nspname", "relname")
        rows = self.fetch_by_table(catalog.MEMBERS.format(wanted=wanted))
        members = {each.path: list(map(Member._make, rows[each.path])) for each in found}
        views = {
            each.table.name: (own[0].version, [member.counts for member in own[1:]])
            for each in found
            if each.kind == "materialized_view" and status.has_counters
            if (own := members[each.path])
        }
        refreshes = observe_refreshes(views, status.era, status.lagging, at, self.state)
        return {
            each.table.name: self._survey(
                each, members[each.path], status, refreshes.get(each.table.name)
            )
            for each in found
        }

    def _status(self) -> Status:
        """A commit that no counter accounts for, as with track_counts off, begins a new era."""
        status = Status._make(self.fetch(catalog.STATUS)[0])
        noted = self.state.get(["counted"]).get("counted")
        commits, rows_written, uncounted = noted or (None, None, "")
        if status.has_counters and status.rows_written is not None:
            if status.commits != commits and status.rows_written == rows_written:
                uncounted = status.commits
            if noted != (note := [status.commits, status.rows_written, uncounted]):
                self.state.put({"counted": note})
        return status._replace(era=f"{status.era} {uncounted}")

    def _survey(
        self, found: FoundTable, members: list[Member], status: Status, refresh: Refresh | None
    ) -> Survey | SourceError:
        if not members:
            return SourceError(f'"{found.table.name}" was dropped while it was being looked up')
        table = members[0]
        if not table.is_granted:
            return SourceError(
                f'permission denied for "{found.table.name}": grant the role SELECT on it,'
                " and USAGE on its schema"
            )
        if table.kind == "m":
            members = [table]
        stored = [member for member in members if member.kind in _STORED]
        sizes = [member.rows for member in stored if member.rows is not None]
        is_volatile = any(member.is_volatile for member in members)
        is_volatile |= table.kind == "v" and not stored
        is_sized = len(sizes) == len(stored) and all(member.kind != "f" for member in members)
        layout = self.outline(found, sum(sizes) if is_sized else None)
        is_counted = status.has_counters and not is_volatile

        def signal(some: list[Member]) -> Signal:
            if not is_counted:
                return Signal(None)
            value = (status.era, table.version, [(each.version, each.counts) for each in some])
            removals = status.era, [(m.oid, m.version, m.updated, m.deleted) for m in some]
            # A row that is added under a view may take one of the view's away.
            return Signal(value, removals=None if table.kind == "v" else removals)

        column = found.time_column
        is_cut_by_time = table.kind == "p" and found.keys == (column,)
        if is_cut_by_time:
            branches = defaultdict(list)
            for member in members[1:]:
                branches[member.branch].append(member)
            signals = {
                str(oid): _placed(signal(branch), found, next(m for m in branch if m.oid == oid))
                for oid, branch in branches.items()
            }
        else:
            signals = {"": signal(members)}
        is_indexed = table.kind != "v" and all(column in member.indexed for member in stored)
        return Survey(
            replace(layout, facts=Facts(found.schema, refresh=refresh)),
            signals,
            commits=None if is_volatile else (status.era, status.commits),
            lagging=status.lagging,
            prunes=is_cut_by_time or is_indexed,
        )


def _placed(signal: Signal, found: FoundTable, partition: Member) -> Signal:
    """A default partition may hold any time. A write to another tells just what to read again."""
    if not (bound := re.fullmatch(_BOUND, partition.bound or "")):
        return signal
    low, high, only = (each and each.strip("'") for each in bound.groups())
    span = found.span_of(only) if only else found.span_between(low, high)
    return Signal(signal.value, span)
