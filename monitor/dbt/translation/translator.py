"""Chooses how each test is kept: as a check of ours, as SQL of ours, or as dbt's own SQL."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from tablewatch.monitor.dbt.graph import Address, Graph
from tablewatch.monitor.dbt.manifest import GenericTest, Macro, Manifest, Node
from tablewatch.monitor.dbt.translation import core, dbt_expectations, dbt_utils, elementary
from tablewatch.monitor.dbt.translation.call import (
    Call,
    Keys,
    OtherTable,
    Rule,
    Untranslatable,
    node_named,
)
from tablewatch.monitor.dbt.translation.compiled import compiled_query
from tablewatch.monitor.dbt.translation.thresholds import checks_of, counts_rows
from tablewatch.monitor.engines.source import Source

_PACKAGES = {
    "dbt": core.TESTS,
    "dbt_expectations": dbt_expectations.TESTS,
    "dbt_utils": dbt_utils.TESTS,
    "elementary": elementary.TESTS,
}


class TestTranslator:
    """The maker of checks from one manifest's tests."""

    def __init__(self, manifest: Manifest, graph: Graph, sources: Mapping[str, Source]) -> None:
        self._graph, self._sources = graph, sources
        self._stock = {"dbt", f"dbt_{manifest.metadata.adapter_type}", "dbt_spark", "spark_utils"}
        self._macros: dict[str, list[Macro]] = defaultdict(list)
        """By name, with each adapter's variant beside the macro that dispatches to it."""
        for macro in manifest.macros.values():
            self._macros[macro.name.rpartition("__")[2]].append(macro)

    def subject(self, test: Node) -> Node | None:
        """The node that a test is about. Of several, a singular test's is the one downstream."""
        read = self._read_by(test) or self._spelt_out_in(test)
        if generic := test.test_metadata:
            attached = self._graph.nodes.get(test.attached_node or "")
            if named := attached or node_named(str(generic.arguments.get("model")), read):
                return named
        inputs = {each for node in read for each in node.depends_on.nodes}
        return next((node for node in read if node.unique_id not in inputs), None)

    def checks(self, test: Node, subject: Node, address: Address) -> list[Keys]:
        """Raises `Untranslatable`."""
        generic, source = test.test_metadata or GenericTest(), self._sources[address.source]
        macros = self._macros.get(f"test_{generic.name}", [])
        macro_sql = "\n".join(macro.macro_sql for macro in macros)
        translate, reason = _PACKAGES.get(generic.namespace or "dbt", {}).get(generic.name), ""
        if translate and subject.unique_id in self._graph.addresses:
            try:
                self._refuse_overrides(test, macros, generic.namespace)
                if not (counts_rows(test.config) or generic.name == "equal_rowcount"):
                    raise Untranslatable('its "fail_calc" reads the columns of dbt\'s own query')
                resolve = partial(self._other, test, address)
                rule = translate(Call(generic.arguments, macro_sql, source.type, resolve))
                if source.type == "mysql" and rule.query:  # dbt's tests there ignore letter case
                    rule = rule._replace(check=None)
                return checks_of(rule, test.name, test.config)
            except Untranslatable as error:
                if generic.namespace == "elementary":
                    raise
                reason = f"{error}, and "
        try:
            query = compiled_query(test, macro_sql, subject, source.dialect.name)
        except Untranslatable as error:
            raise Untranslatable(f"{reason}{error}") from None
        return checks_of(Rule(query), test.name, test.config | {"where": None})  # compiled in

    def _refuse_overrides(self, test: Node, macros: list[Macro], namespace: str | None) -> None:
        """A package's test is overridden only through an adapter's variant of its macro."""
        used = [macro for macro in macros if "__" in macro.name or not namespace]
        if test.config.get("where"):
            used += self._macros.get("get_where_subquery", [])
        for macro in used:
            if macro.package_name not in self._stock and macro.package_name != namespace:
                raise Untranslatable(f"{macro.package_name} has its own {macro.name}")

    def _other(self, test: Node, near: Address, reference: str) -> OtherTable:
        node = node_named(reference, self._read_by(test))
        if node is None or not node.relation_name:
            raise Untranslatable(f"{reference} is no table")
        address = self._graph.addresses.get(node.unique_id)
        is_near = address and address.source == near.source
        return OtherTable(node.relation_name, address.name if address and is_near else None)

    def _read_by(self, test: Node) -> list[Node]:
        nodes = self._graph.nodes
        return [nodes[each] for each in dict.fromkeys(test.depends_on.nodes) if each in nodes]

    def _spelt_out_in(self, test: Node) -> list[Node]:
        """The watched tables whose names, with their schemas, stand in a test that has no `ref`."""
        sql = re.sub(r'["`]', "", test.compiled_code or "").casefold()
        spelt = set(re.findall(r"(?=\b(\w+\.\w+))", sql))
        watched = self._graph.addresses.items()
        return [self._graph.nodes[key] for key, at in watched if at.name.casefold() in spelt]
