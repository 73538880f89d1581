"""A call of a generic test, and the rule that it comes to."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tablewatch.checks import names
from tablewatch.monitor.dbt.manifest import Node

Keys = dict[str, Any]
TABLE = "{{ table }}"
_PLAIN_COLUMN = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*)*")
_QUOTED_COLUMN = re.compile(r'"([^"]+)"|`([^`.]+)`')
_JINJA = re.compile(r"\{\{|\{%|^\s*(env_var|var|doc)\s*\(")
_REQUIRED: Any = object()


class Untranslatable(Exception):
    """The reason that something of dbt's cannot be kept as it is."""


class Rule(NamedTuple):
    """What a test comes to."""

    query: str | None
    """It returns as many rows as dbt's does. None if the test is a learned one."""
    check: Keys | None = None
    """A check of ours that fails just when the query returns a row, and says more."""
    counts_alike: bool = True
    """Whether that check's `max_rows` counts what the query returns."""
    where: str | None = None


class OtherTable(NamedTuple):
    """A second table that a test reads."""

    relation: str
    name: str | None
    """None unless it is watched, and in the same source."""


@dataclass(frozen=True)
class Call:
    """A generic test's arguments. Asking for one that only dbt can render is `Untranslatable`."""

    arguments: Keys
    macro_sql: str
    source_type: str
    resolve: Callable[[str], OtherTable]

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        value = self.arguments.get(name)
        if value is None and default is _REQUIRED:
            raise Untranslatable(f'it has no "{name}"')
        if any(isinstance(each, str) and _JINJA.search(each) for each in listed(value)):
            raise Untranslatable(f'"{name}" is Jinja, which only dbt can render')
        return default if value is None else value

    @property
    def column(self) -> str:
        return str(self.get("column_name"))

    def other(self, name: str) -> OtherTable:
        return self.resolve(str(self.arguments.get(name)))

    def columns(self, name: str) -> list[str]:
        columns = list(map(str, listed(self.get(name))))
        if not self.get("quote_columns", False):
            return columns
        mark = "`" if self.source_type in ("bigquery", "databricks", "mysql") else '"'
        return [f"{mark}{column}{mark}" for column in columns]

    def groups(self, name: str) -> list[str]:
        return list(map(str, listed(self.get(name, None))))

    def literals(self, name: str, quote: str) -> str:
        """dbt puts a value between quotes without escaping it."""
        mark = "'" if self.get(quote, True) else ""
        return ", ".join(f"{mark}{value}{mark}" for value in listed(self.get(name)))


def listed(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None or value == {} else [value]


def column_name(sql: str) -> str | None:
    """Our spelling of a column that is written in SQL. None for any other expression."""
    if quoted := _QUOTED_COLUMN.fullmatch(sql.strip()):
        return names.join(quoted[1] or quoted[2])
    return sql.strip() if _PLAIN_COLUMN.fullmatch(sql.strip()) else None


def node_named(reference: str, candidates: list[Node]) -> Node | None:
    """The node that `ref(...)` or `source(...)` means, among those that a test depends on."""
    call = re.search(r"\b(ref|source)\s*\(([^()]*)\)", reference)
    if not call:
        return None
    positional, *version = re.split(r"\b(?:v|version)\s*=", call[2])
    *qualifier, name = re.findall(r"""['"]([^'"]+)['"]""", positional) or [""]
    suffix = ".v" + version[0].strip("'\" ") if version else ""
    found = [
        node
        for node in candidates
        if node.name == name and node.unique_id.endswith(suffix)
        if (node.resource_type == "source") == (call[1] == "source")
        if qualifier in ([], [node.source_name or node.package_name])
    ]
    return found[0] if len(found) == 1 else None


def bracketed(sql: str) -> str:
    """SQL may end in a comment."""
    return f"({sql}\n)" if "--" in sql else f"({sql})"


def rows_where(condition: str) -> str:
    return f"SELECT * FROM {TABLE} WHERE {condition}"


def rows_unless(condition: str) -> str:
    """A row for which the condition is NULL is not returned."""
    return rows_where(f"NOT {bracketed(condition)}")


def groups_where(condition: str, groups: list[str]) -> str:
    """With no groups, the whole table is one, even if it is empty."""
    grouping = f" GROUP BY {', '.join(groups)}" if groups else ""
    columns = ", ".join([*groups, "COUNT(*) AS n_rows"])
    return f"SELECT {columns} FROM {TABLE}{grouping} HAVING {condition}"


def between(value: str, call: Call, strictly: bool) -> str:
    equal = "" if strictly else "="
    ends = {f">{equal}": call.get("min_value", None), f"<{equal}": call.get("max_value", None)}
    limits = [f"{value} {operator} {end}" for operator, end in ends.items() if end is not None]
    return " AND ".join(limits) or "1 = 1"


def on_columns(kind: str, key: str, columns: list[str], **keys: Any) -> Keys | None:
    """A check of the whole table, unless one of the columns is an expression."""
    spelt = list(map(column_name, columns))
    return {"type": kind, key: spelt, "scope": "table", **keys} if all(spelt) else None
