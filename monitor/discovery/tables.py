"""Completes the configured tables from their sources: expands globs, and fills in blanks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from tablewatch.checks import names
from tablewatch.checks.table import Table, TableId
from tablewatch.monitor.discovery import naming
from tablewatch.monitor.discovery.entries import (
    Entry,
    applicable,
    completed,
    first_hour,
    has_blanks,
    started,
)
from tablewatch.monitor.discovery.found import Found
from tablewatch.monitor.discovery.inferred import Settings
from tablewatch.monitor.discovery.inspector import Inspector
from tablewatch.monitor.discovery.references import linked
from tablewatch.monitor.engines.engine import Advance, Engine
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.model.errors import PartialListing, SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.store import accepted
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.engine_state import StoredEngineState


class Discovery:
    """The search for one source's tables.

    What it finds is stored, and a table that it has once found stays watched until someone accepts
    that it is gone. So no outage, partial listing or restart can drop one.
    """

    def __init__(self, configured: Sequence[Table], store: Store) -> None:
        self._store, self._source = store, configured[0].source
        self._traits = configured[0].traits
        self.listed = {table.name: table for table in configured if not names.is_glob(table.name)}
        self._globs = [table for table in configured if table.name not in self.listed]
        self._state = StoredEngineState(store, self._source)
        self.needed = bool(self._globs) or any(map(has_blanks, self.listed.values()))
        self._found = Found.load(self._state) if self.needed else Found()
        self.inspector = Inspector(self._found.inferred())
        self._entries = self._entries_for(self._found.matches, self._found.has_matched)
        self._globbed = self._listed_among(self._found.matches)
        self.tables = self._build({})

    def refresh(self, engine: Engine[Any], at: datetime, advance: Advance = lambda _: None) -> None:
        """Looks for new tables, and infers what their entries leave out."""
        before, (matches, vanished) = self._found, self._list(engine)
        has_matched = {g: True for g in matches if matches[g] or before.matches.get(g)}
        has_matched |= before.has_matched
        self._entries = self._entries_for(matches, has_matched)
        self._globbed = self._listed_among(matches)
        blank = {
            name: Entry(entry, self._is_globbed(name))
            for name, entry in self._entries.items()
            if name not in vanished and (self._is_globbed(name) or self._has_blanks(name))
        }
        with suppress(SourceError):
            self.inspector.inspect(engine, blank, self._entries.keys(), at, advance)
        inferences = {name: each.as_json() for name, each in self.inspector.inferred.items()}
        self._keep(Found(matches, has_matched, inferences, self._starts(matches), vanished))

    def forget_inferences(self, globs: Sequence[str]) -> None:
        """The next refresh infers these tables anew."""
        for name in list(self.inspector.inferred):
            if any(self._traits.matches(name, glob) for glob in globs):
                del self.inspector.inferred[name]

    def forget_matches(self) -> None:
        """For a source that may now be another, whose old tables are then not missed."""
        self._found = Found(inferences=self._found.inferences)

    def inferred_settings(self, name: str) -> Settings:
        """Those that are in force for a table: what its entry sets is left out."""
        inferred, is_globbed = self.inspector.inferred.get(name), self._is_globbed(name)
        if not inferred or not (is_globbed or self._has_blanks(name)):
            return {}
        return applicable(self._entries[name], inferred.settings, is_globbed)

    def entry(self, name: str) -> Table:
        """What the configuration says of a table: its own entry, or its glob's."""
        return self._entries[name]

    def find_starts(self, engine: Engine[Any], at: datetime) -> None:
        """A table that has just appeared is not missing the partitions before its first.

        Unlike `refresh`, this may pay for a listing, so only the daemon does it.
        """
        starts = dict(self._found.starts)
        unknown = {
            n for n, start in starts.items() if start is None and n in self.inspector.inspected
        }
        new = [table for name, table in self.tables.items() if name in unknown]
        with suppress(SourceError):
            layouts = engine.describe(new, at, defaultdict(Cost)) if new else {}
            for name, layout in layouts.items():
                if isinstance(layout, Layout) and layout.pieces:
                    starts[name] = first_hour(self.tables[name], layout, at)
        self._keep(replace(self._found, starts=starts))

    def _list(self, engine: Engine[Any]) -> tuple[dict[str, list[str]], dict[str, bool]]:
        """Each glob's tables, old and new, and those of them that the source no longer lists."""
        matches: dict[str, set[str]] = {}
        present: set[str] = set()
        vanished: set[str] = set()
        for glob in self._globs:
            known = set(self._found.matches.get(glob.name, ()))
            try:
                found, doubted = engine.names(glob.name), known
            except SourceError as error:  # what was not listed is as it was
                found = error.found if isinstance(error, PartialListing) else []
                doubted = known & self._found.vanished.keys()
            listed = {name for name in found if takes_in(glob, name)}
            known = {name for name in known if not _is_left_out(glob, name)}
            # A table that was made again in other letter case is not gone.
            identities = set(map(glob.traits.identity, listed))
            unlisted = {name for name in known if glob.traits.identity(name) not in identities}
            matches[glob.name] = listed | unlisted
            present |= listed
            vanished |= unlisted & doubted
        dismissed = self._dismissed(present)
        return (
            {glob: sorted(each - dismissed) for glob, each in matches.items()},
            dict.fromkeys(vanished - dismissed, True),
        )

    def _dismissed(self, present: set[str]) -> set[str]:
        """The tables that are accepted as gone. One that is back must be accepted afresh."""
        prefix = f"{self._source}:"
        gone = {
            table_id.removeprefix(prefix)
            for table_id, acceptances in accepted.load(self._store).items()
            if table_id.startswith(prefix) and any(each.of_vanishing for each in acceptances)
        }
        for name in gone & present:
            accepted.remove(self._store, TableId(prefix + name), "")
        for name in gone - present:  # another table may take its name
            self.inspector.inferred.pop(name, None)
            self.inspector.inspected.pop(name, None)
        return gone - present

    def _starts(self, matches: dict[str, list[str]]) -> dict[str, str | None]:
        """With the tables that have appeared since their glob was last listed."""
        starts = dict(self._found.starts)
        for glob, old in self._found.matches.items():
            for name in set(matches.get(glob, ())).difference(old):
                starts.setdefault(name, None)
        return {
            n: start for n, start in starts.items() if n in self._entries and n not in self.listed
        }

    def _keep(self, found: Found) -> None:
        before = self._found
        if found == before:
            return
        found.save(self._state)
        self._found = found
        unchanged = {
            name: table
            for name, table in self.tables.items()
            if found.about(name) == before.about(name)
            and name not in self.listed  # a glob may have begun to take it in
        }
        self.tables = self._build(unchanged)

    def _entries_for(
        self, matches: dict[str, list[str]], has_matched: dict[str, bool]
    ) -> dict[str, Table]:
        """Each table's entry: its own, or else the first glob that matches it.

        A glob that has never matched stays, so that its checks give `error`.
        """
        written = dict(self.listed)
        taken = {t.traits.identity(name) for name, t in written.items()} if self._globs else set()
        for glob in self._globs:
            stand_in = [] if glob.name in has_matched else [glob.name]
            for name in matches.get(glob.name) or stand_in:
                if glob.traits.identity(name) not in taken and not _is_left_out(glob, name):
                    written.setdefault(name, glob)
        return written

    def _listed_among(self, matches: dict[str, list[str]]) -> set[str]:
        """The tables that have an entry of their own, and that a glob takes in too."""
        if not (self.listed and self._globs):
            return set()
        identity = self._traits.identity
        matched = {identity(name) for glob in self._globs for name in matches.get(glob.name, ())}
        return {name for name in self.listed if identity(name) in matched}

    def _is_globbed(self, name: str) -> bool:
        """Giving one of a glob's tables an owner must not cost it its partition and its key."""
        if name in self.listed:
            table = self.listed[name]
            return table.from_dbt or (name in self._globbed and not table.listed_checks)
        return name != self._entries[name].name

    def _has_blanks(self, name: str) -> bool:
        return name in self.listed and has_blanks(self.listed[name])

    def _build(self, kept: dict[str, Table]) -> dict[str, Table]:
        return {name: kept.get(name) or self._table(name) for name in self._entries}

    def _table(self, name: str) -> Table:
        table = completed(self._entries[name], name, self.inferred_settings(name))
        table = started(table, self._found.starts.get(name))
        vanished = name in self._found.vanished and name not in self.listed
        return table.replace(vanished=True) if vanished else table


def takes_in(glob: Table, name: str) -> bool:
    return glob.traits.matches(name, glob.name) and not _is_left_out(glob, name)


def _is_left_out(glob: Table, name: str) -> bool:
    if naming.is_scratch(name) and "dbt_" not in glob.name:
        return True
    return any(glob.traits.matches(name, each) for each in glob.exclude)


def discoveries(tables: Sequence[Table], store: Store) -> dict[str, Discovery]:
    by_source = defaultdict(list)
    for table in tables:
        by_source[table.source].append(table)
    return {name: Discovery(group, store) for name, group in by_source.items()}


def watched(found: Mapping[str, Discovery]) -> dict[str, Table]:
    """Every source's tables, by their unique names."""
    return linked(table for discovery in found.values() for table in discovery.tables.values())
