"""Which of a manifest's nodes are watched tables, and what lies above and below each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tablewatch.checks import names
from tablewatch.monitor.dbt.manifest import Manifest, Node
from tablewatch.monitor.dbt.settings import DbtSettings
from tablewatch.monitor.engines.source import Source

_RELATIONS = ("model", "seed", "snapshot", "source")
_DATABASE_KEYS = {"bigquery": "project", "trino": "catalog", "databricks": "catalog"}
"""The setting that dbt calls a database, where ours has another name."""


class Address(NamedTuple):
    """A table's source, and its name there."""

    source: str
    name: str


class Graph:
    """A manifest's nodes, each with the table that it is, if it is one."""

    def __init__(
        self, manifest: Manifest, settings: DbtSettings, source: str, sources: Mapping[str, Source]
    ) -> None:
        self.nodes = manifest.sources | manifest.nodes
        self.addresses: dict[str, Address] = {}
        self.unreachable: dict[str, str] = {}
        """Why a node that should be watched cannot be."""
        self.excluded: set[str] = set()
        self._source, self._sources = source, sources
        relations = [node for node in self.nodes.values() if _is_relation(node)]
        self._home = self._home_database(relations)
        for node in relations:
            self._place(node, settings.exclude)
        self.exposures = self._exposures(manifest)
        """The exposures that lie downstream of each node, however far."""

    def upstream(self, node: Node, kinds: tuple[str, ...] = _RELATIONS) -> list[Address]:
        """The nearest watched tables that it reads, through ephemeral and unwatched models."""
        nearest = self._above(node.depends_on.nodes, stop_at_tables=True)
        tables = (
            n for n in nearest if n in self.addresses and self.nodes[n].resource_type in kinds
        )
        return list(dict.fromkeys(self.addresses[n] for n in tables))

    def _above(self, start: Iterable[str], stop_at_tables: bool) -> list[str]:
        found = list(dict.fromkeys(start))
        seen = set(found)
        for each in found:
            if each in self.nodes and not (stop_at_tables and each in self.addresses):
                new = [n for n in self.nodes[each].depends_on.nodes if n not in seen]
                seen.update(new)
                found += new
        return found

    def _exposures(self, manifest: Manifest) -> dict[str, list[str]]:
        below = defaultdict(list)
        for exposure in manifest.exposures.values():
            title = f"{exposure.label or exposure.name} ({exposure.type})"
            for each in self._above(exposure.depends_on.nodes, stop_at_tables=False):
                below[each].append(title)
        return dict(below)

    def _home_database(self, relations: list[Node]) -> str:
        """The source stands for the database that dbt builds in, unless it is another of dbt's."""
        own = _database_of(self._sources[self._source])
        if own in {_folded(node.database) for node in relations}:
            return own
        built = [node for node in relations if node.resource_type != "source"] or relations
        databases = Counter(_folded(node.database) for node in built)
        return databases.most_common(1)[0][0] if databases else own

    def _place(self, node: Node, exclude: tuple[str, ...]) -> None:
        name = names.join(*filter(None, (node.schema_name, node.table_name)))
        is_declined = node.all_meta.get("tablewatch") is False or node.package_name == "elementary"
        if is_declined or any(names.fits(name, glob) for glob in exclude):
            self.excluded.add(node.unique_id)
        elif "external_location" in node.all_meta or "external_location" in node.config:
            self.unreachable[node.unique_id] = "it is a file that dbt reads, and not a table"
        elif address := self._address(node, name):
            self.addresses[node.unique_id] = address
        else:
            why = f'it is in the database "{node.database}": add a source for that'
            self.unreachable[node.unique_id] = why

    def _address(self, node: Node, name: str) -> Address | None:
        kind, database = self._sources[self._source].type, _folded(node.database)
        if database == self._home or not node.database or kind in ("mysql", "clickhouse"):
            return Address(self._source, name)
        for other, source in self._sources.items():
            if source.type == kind and _database_of(source) == database:
                return Address(other, name)
        if kind == "bigquery":
            return Address(self._source, f"{names.join(node.database)}.{name}")
        return None


def _is_relation(node: Node) -> bool:
    return node.resource_type in _RELATIONS and not node.is_ephemeral


def _database_of(source: Source) -> str:
    if source.type == "duckdb":
        return _folded(vars(source)["path"].stem)
    return _folded(getattr(source, _DATABASE_KEYS.get(source.type, "database"), None))


def _folded(database: str | None) -> str:
    return (database or "").strip('"`').casefold()
