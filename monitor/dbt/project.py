"""A dbt project as table entries, with a list of what could not be kept."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tablewatch.checks.check import Check
from tablewatch.checks.periods import Period
from tablewatch.checks.table import MAX_MORE_CHECKS, Table, default_checks
from tablewatch.checks.types.duplicates import Duplicates
from tablewatch.checks.types.registry import parse_check
from tablewatch.monitor.dbt import table_keys
from tablewatch.monitor.dbt.graph import Address, Graph
from tablewatch.monitor.dbt.manifest import Node
from tablewatch.monitor.dbt.manifest_reader import ManifestReader
from tablewatch.monitor.dbt.report import LeftOut, Replaced, Report
from tablewatch.monitor.dbt.settings import DbtSettings
from tablewatch.monitor.dbt.translation.call import Keys, Untranslatable, column_name, listed
from tablewatch.monitor.dbt.translation.translator import TestTranslator
from tablewatch.monitor.engines.source import Source
from tablewatch.monitor.model.validation import first_fault
from tablewatch.monitor.sql import user
from tablewatch.monitor.sql.stability import is_stable

_NOT_FOR_META = {"name", "source", "exclude", "traits", "vanished", "from_dbt"}
_DEFAULT_NAMES = {*default_checks(True), "duplicates"}
_LISTS = ("owners", "tags", "upstream", "exposures")
_PARSERS = {"where": user.condition, "query": user.query, "expression": user.aggregate}


@dataclass
class Entry:
    """What dbt says of one table."""

    keys: Keys = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    read_as_sources: set[str] = field(default_factory=set)
    """Those of `upstream` that it reads through `source`, by which a cycle can get past dbt."""
    is_read_at_every_pass: bool = False
    """Some of its SQL reads the clock or another table, so that no result can be reused."""

    def add_keys(self, keys: Keys) -> None:
        """Lists are joined. Of two other values, the earlier stays."""
        for key, value in keys.items():
            known = self.keys.get(key)
            if key == "hide_values":
                self.keys[key] = hidden_by_either(known, value)
            elif key in _LISTS:
                self.keys[key] = list(dict.fromkeys([*listed(known), *listed(value)]))
            else:
                self.keys.setdefault(key, value)


class Project:
    """All that one manifest gives. Making one raises `UserError` if that cannot be read."""

    def __init__(
        self,
        settings: DbtSettings,
        source: str,
        sources: Mapping[str, Source],
        reader: ManifestReader,
    ) -> None:
        manifest, version = reader.read(settings)
        self.entries: dict[Address, Entry] = {}
        self.report = Report(version, manifest.metadata.adapter_type)
        self._graph, self._sources = Graph(manifest, settings, source, sources), sources
        self._groups = {group.name: group for group in manifest.groups.values()}
        self._translator = TestTranslator(manifest, self._graph, sources)
        self._read()
        self.report.tables = len(self.entries)

    def _read(self) -> None:
        graph = self._graph
        self.report.left_out += (LeftOut(*each) for each in graph.unreachable.items())
        for unique_id, address in graph.addresses.items():
            self._add_table(graph.nodes[unique_id], address)
        for node in graph.nodes.values():
            if node.resource_type == "test":
                self._add_test(node)
        for unique_id, address in graph.addresses.items():
            self._add_key(graph.nodes[unique_id], address)
            with self._listing_faults(f"meta.tablewatch of {unique_id}"):
                self._add_meta(graph.nodes[unique_id], address)

    @contextmanager
    def _listing_faults(self, what: str) -> Iterator[None]:
        """One odd test or model must not stop the watch on all the others."""
        try:
            yield
        except (Untranslatable, ValueError) as error:
            self.report.left_out.append(LeftOut(what, first_fault(error)))

    def _add_table(self, node: Node, address: Address) -> None:
        """A source may describe a seed, or another project's model, so two nodes may be one."""
        upstream = _references(self._graph.upstream(node), address)
        described = table_keys.descriptive_keys(node, self._groups)
        described |= {"upstream": upstream, "exposures": self._graph.exposures.get(node.unique_id)}
        entry = self.entries.setdefault(address, Entry())
        entry.add_keys(described)
        entry.read_as_sources.update(_references(self._graph.upstream(node, ("source",)), address))
        with self._listing_faults(f"freshness of {node.unique_id}"):
            kind = self._sources[address.source].type
            self._add_checks(address, table_keys.freshness_checks(node, kind))

    def _add_test(self, test: Node) -> None:
        subject = self._translator.subject(test)
        if subject and subject.unique_id in self._graph.excluded:
            return
        self.report.tests += 1
        with self._listing_faults(f"test {test.name}"):
            if subject is None or not (address := self._host(subject)):
                raise Untranslatable("it reads no watched table")
            checks = self._translator.checks(test, subject, address)
            entry = self.entries[address]
            for check in checks:
                # A name is unique only within a package, and must not displace a default check.
                if check["name"] in entry.checks or check["name"] in _DEFAULT_NAMES:
                    check["name"] += f"_{test.unique_id.rpartition('.')[2]}"
            if test.test_metadata and test.test_metadata.namespace == "elementary":
                _fit_learned(entry, checks[0], test.test_metadata.arguments)
                self._add_checks(address, checks)
                self.report.replaced.append(Replaced(test.name, checks[0]["type"]))
            else:
                self._add_checks(address, checks)
                self.report.tests_kept += 1

    def _host(self, subject: Node) -> Address | None:
        """An ephemeral model's tests go to the table that it reads."""
        if subject.is_ephemeral:
            return next(iter(self._graph.upstream(subject)), None)
        return self._graph.addresses.get(subject.unique_id)

    def _add_key(self, node: Node, address: Address) -> None:
        tested = [
            check.key
            for check in self.entries[address].checks.values()
            if isinstance(check, Duplicates) and check.key and not check.where
        ]
        is_billed = not self._sources[address.source].traits.reads.unbilled
        with self._listing_faults(f"unique_key of {node.unique_id}"):
            checks = table_keys.key_check(node, is_billed)
            self._add_checks(address, [c for c in checks if tuple(c["key"]) not in tested])

    def _add_meta(self, node: Node, address: Address) -> None:
        meta = node.all_meta.get("tablewatch")
        if meta is None or meta is True:
            return
        if not isinstance(meta, dict) or meta.keys() & _NOT_FOR_META:
            raise ValueError('expected false, or table keys other than "name" and "source"')
        entry = self.entries[address]
        keys = dict(meta)
        if isinstance(own := keys.get("partition"), dict) and "columns" not in own:
            keys["partition"] = entry.keys.get("partition", {}) | own
        # As a glob, whose partition may leave the column to be inferred.
        table = Table.model_validate({**keys, "name": "*", "source": address.source})
        self._parse_sql(address, [table, *(table.listed_checks or ()), *table.more_checks])
        hidden = hidden_by_either(entry.keys.get("hide_values", False), table.hide_values)
        entry.checks |= {check.name: check for check in table.more_checks}
        entry.keys |= {**keys, "hide_values": hidden}
        entry.keys.pop("more_checks", None)

    def _add_checks(self, address: Address, written: Iterable[Keys]) -> None:
        known, checks = self.entries[address].checks, list(map(parse_check, written))
        self._parse_sql(address, checks)
        if len(known) + len(checks) > MAX_MORE_CHECKS:
            raise Untranslatable(f"its table already has {len(known):,} checks")
        known |= {check.name: check for check in checks}

    def _parse_sql(self, address: Address, holders: Iterable[Table | Check]) -> None:
        entry, dialect = self.entries[address], self._sources[address.source].dialect.name
        for holder in holders:
            for key, parse in _PARSERS.items():
                if text := vars(holder).get(key):
                    entry.is_read_at_every_pass |= not is_stable(parse(text, dialect))


def _references(tables: Iterable[Address], near: Address) -> list[str]:
    """As the entry of `near` names the others."""
    return [
        table.name if table.source == near.source else f"{table.source}:{table.name}"
        for table in tables
        if table != near
    ]


def hidden_by_either(one: Any, other: Any) -> bool | list[str]:
    """Two settings of `hide_values`. Neither may reveal what the other hides."""
    return one is True or other is True or list(dict.fromkeys([*(one or ()), *(other or ())]))


def _fit_learned(entry: Entry, check: Keys, arguments: Keys) -> None:
    """Elementary's time buckets are our partitions. A plain check takes its default's place."""
    if column := column_name(str(arguments.get("timestamp_column") or "")):
        bucket = {"period": "day", "count": 1} | (arguments.get("time_bucket") or {})
        if bucket["count"] != 1:
            raise Untranslatable('a partition is one period long, and its "time_bucket" is not')
        entry.add_keys({"partition": {"column": column, "every": Period(str(bucket["period"]))}})
    if check.keys() == {"type", "name", "severity"} and check["type"] not in entry.checks:
        check["name"] = check["type"]
