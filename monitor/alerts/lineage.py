"""The watched tables, and which failing one is the cause of another."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from tablewatch.checks import names
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts import kinship
from tablewatch.monitor.alerts.blame import Root, Suspect, blame
from tablewatch.monitor.alerts.incident import Faults, Incident
from tablewatch.monitor.alerts.kinship import Case
from tablewatch.monitor.model.graph import dependants, reachable


class Lineage:
    """The watched tables, with their links to those upstream."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables = tables

    def table(self, name: str) -> Table | None:
        """While a source cannot be listed, a glob stands in for the tables that it matched."""
        return self._tables.get(name) or next(
            (glob for glob in self._globs if glob.traits.matches(name, glob.name)), None
        )

    def present_name(self, name: str, source: str) -> str:
        """What a table of this source is called, now that its namesakes may have come or gone."""
        bare = name.removeprefix(f"{source}:")
        for each in (bare, f"{source}:{bare}"):
            if each in self._tables and self._tables[each].source == source:
                return each
        return name

    def tables_of(self, incident: Incident) -> dict[str, Table]:
        """The tables that an incident concerns, with its subject first."""
        if incident.of_source:
            return {n: t for n, t in self._tables.items() if t.source == incident.subject}
        found = {name: self.table(name) for name in (incident.subject, *incident.affected)}
        return {name: table for name, table in found.items() if table}

    def above(self, starts: Iterable[str]) -> set[str]:
        """Some tables and everything upstream of them, however far."""
        tables = self._tables
        return reachable(starts, lambda each: tables[each].upstream if each in tables else ())

    def below(self, name: str) -> set[str]:
        """A table and everything downstream of it, however far."""
        return reachable([name], lambda each: self._dependants.get(each, ()))

    def causes(self, failing: Mapping[str, Faults]) -> dict[str, list[str]]:
        """The failing tables, by the table furthest upstream that explains them."""
        roots = {name: Root.of(name, faults) for name, faults in failing.items()}
        passed_on: dict[str, dict[Suspect, Root]] = {}
        for name, upstream in self._upstream.items():
            found = [each for table in upstream for each in passed_on.get(table, {}).items()]
            if faults := failing.get(name):
                roots[name] = blame(faults, _first_roots(found)) or roots[name]
                found += ((Suspect.of(fault), roots[name]) for fault in faults.values())
            passed_on[name] = _first_roots(found)
        groups: dict[str, list[str]] = {}
        for name, root in roots.items():
            groups.setdefault(root.table, []).append(name)
        return kinship.merged(groups, self._cases(failing))

    def is_held_up(self, name: str, faults: Faults, incident: Incident) -> bool:
        """Whether a table may be late because an incident's subject was."""
        cases = self._cases({name: faults, incident.subject: incident.findings})
        own, theirs = cases.get(name), cases.get(incident.subject)
        if not (own and own.expected and theirs and theirs.expected) or own is theirs:
            return False
        return name in self.below(incident.subject) or own.waits_for(theirs)

    def _cases(self, failing: Mapping[str, Faults]) -> dict[str, Case]:
        """A table that lists its checks is linked by `upstream` alone."""
        tables = {name: self._tables.get(name) for name in failing}
        return {
            name: Case.of(table, failing[name])
            for name, table in tables.items()
            if table and not table.listed_checks
            if any(fault.effect or fault.symptoms for fault in failing[name].values())
        }

    @cached_property
    def _dependants(self) -> Mapping[str, list[str]]:
        return dependants(self._tables)

    @cached_property
    def _globs(self) -> list[Table]:
        return [table for name, table in self._tables.items() if names.is_glob(name)]

    @cached_property
    def _upstream(self) -> dict[str, list[str]]:
        """The linked tables, each after those that feed it."""
        # A glob gives its `upstream` to every match, and that may include the upstream itself.
        links = {
            name: [other for other in table.upstream if other != name]
            for name, table in self._tables.items()
            if table.upstream
        }
        sorter = TopologicalSorter(links)
        ordered: dict[str, list[str]] = {}
        with suppress(CycleError):  # only globs can make one; its tables then stand alone
            sorter.prepare()
        while ready := sorter.get_ready():
            ordered |= {name: links.get(name, []) for name in ready}
            sorter.done(*ready)
        return ordered


def _first_roots(found: list[tuple[Suspect, Root]]) -> dict[Suspect, Root]:
    """Faults that are alike explain the same things, so only the first of their roots counts."""
    return dict(sorted(found, key=lambda each: each[1], reverse=True))
