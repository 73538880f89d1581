"""A Delta table's columns: their types in DuckDB, and their names in the files."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tablewatch.monitor.engines.parquet.columns import INSTANT, TEXT
from tablewatch.monitor.sql.dialects.duckdb import identifier

_TYPES = {
    "string": TEXT,
    "void": TEXT,
    "long": "BIGINT",
    "short": "SMALLINT",
    "byte": "TINYINT",
    "binary": "BLOB",
    "timestamp": INSTANT,
    "timestamp_ntz": "TIMESTAMP",
}
"""DuckDB has the other types under the same names."""


class DeltaColumn(NamedTuple):
    """A column, a member of a struct, or what a list or a map holds."""

    name: str
    physical: str
    """Its name in the files and in the log. Column mapping keeps it when `name` changes."""
    kind: str
    """As Delta writes it: "long", "decimal(9,2)", "struct"."""
    members: tuple["DeltaColumn", ...] = ()

    def type(self, physical: bool = False) -> str:
        types = [member.type(physical) for member in self.members]
        match self.kind:
            case "struct":
                names = (identifier(m.physical if physical else m.name) for m in self.members)
                return f"STRUCT({', '.join(map('{} {}'.format, names, types))})"
            case "array":
                return f"{types[0]}[]"
            case "map":
                return f"MAP({', '.join(types)})"
        return _TYPES.get(self.kind, self.kind.upper())

    def renamed(self, value: str) -> str:
        """SQL for `value`, as a file has it, with the members' names as users know them."""
        if self.type() == self.type(physical=True):
            return value
        if self.kind == "array":
            return f"list_transform({value}, lambda e: {self.members[0].renamed('e')})"
        if self.kind == "map":
            key, held = (member.renamed(f"e.{member.name}") for member in self.members)
            entries = f"list_transform(map_entries({value}), lambda e: ({key}, {held}))"
            return f"map_from_entries({entries})"
        members = (
            f"{identifier(member.name)} := "
            + member.renamed(f"({value}).{identifier(member.physical)}")
            for member in self.members
        )
        return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({', '.join(members)}) END"


def columns_of(schema: str, is_mapped: bool) -> tuple[DeltaColumn, ...]:
    """From the JSON in the log."""

    def column(name: str, type_: Any, physical: str | None = None) -> DeltaColumn:
        physical = physical if is_mapped and physical else name
        if isinstance(type_, str):
            return DeltaColumn(name, physical, type_)
        if type_["type"] == "struct":
            members = tuple(
                column(f["name"], f["type"], f["metadata"].get("delta.columnMapping.physicalName"))
                for f in type_["fields"]
            )
        else:
            parts = ("key", "value") if type_["type"] == "map" else ("element",)
            members = tuple(column(part, type_[f"{part}Type"]) for part in parts)
        return DeltaColumn(name, physical, type_["type"], members)

    return column("", json.loads(schema)).members


def path_to(columns: Sequence[DeltaColumn], names: Sequence[str]) -> list[DeltaColumn]:
    """The structs that hold a column, and then the column. Empty if there is none."""
    path = []
    for name in names:
        found = next((each for each in columns if each.name.lower() == name.lower()), None)
        if found is None:
            return []
        path.append(found)
        columns = found.members if found.kind == "struct" else ()
    return path
