"""The SQL that reads some of a table's files as the whole table would be read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from checks.schema import NUMBERS, Field
from monitor.engines.hive import Keys
from monitor.sql import terms

Columns = tuple[tuple[str, str], ...]
"""Names, and types as DuckDB writes them."""

_KEY_TYPES = {"DATE": r"\d{4}-\d\d-\d\d", "BIGINT": r"-?\d{1,18}"}


@dataclass(frozen=True)
class Reading:
    """States every type. Left to itself, DuckDB would take them from whichever files it is given,
    or open all their footers an extra time to reconcile them.
    """

    stored: Columns
    """A file that lacks one of these has NULL there; one with another type is cast."""
    keys: Mapping[str, str]

    @property
    def columns(self) -> Columns:
        folded = {key.casefold() for key in self.keys}
        return (*(c for c in self.stored if c[0].casefold() not in folded), *self.keys.items())

    def may_round(self, sql: str) -> bool:
        """Whether `sql` can read a column whose type would round a wider number."""
        words = _words(sql)
        return any(
            _holds_numbers(field) and field.type != "DOUBLE"
            for field in _fields(self.stored)
            if "SELECT *" in sql or _words(field.name) <= words
        )

    def widened(self, found: Columns) -> "Reading":
        """Takes its types of numbers from `found`: a cast of 1.5 to an integer would round it."""
        wide = {f.name.casefold(): f.type for f in _fields(found) if _holds_numbers(f)}
        stored = tuple(
            (f.name, wide.get(f.name.casefold(), f.type) if _holds_numbers(f) else f.type)
            for f in _fields(self.stored)
        )
        return Reading(stored, self.keys)

    def sql(self, files: Iterable[tuple[tuple[str, ...], str]]) -> str:
        """From each file's key names and its pattern."""
        groups = defaultdict(list)
        for keys, pattern in files:
            groups[keys].append(pattern)
        reads = [self._read(patterns, keys) for keys, patterns in groups.items()]
        if len(reads) == 1:
            return reads[0]
        return f"({' UNION ALL BY NAME '.join(f'FROM {read}' for read in reads)})"

    def _read(self, patterns: list[str], keys: tuple[str, ...]) -> str:
        schema = ", ".join(
            f"{quoted(name)}: {{name: {quoted(name)}, type: {quoted(type_)}, default_value: NULL}}"
            for name, type_ in self.columns
        )
        files = ", ".join(map(quoted, patterns))
        return f"read_parquet([{files}], schema = MAP {{{schema}}}, {self.options(keys)})"

    def options(self, keys: Iterable[str]) -> str:
        types = ", ".join(f"{quoted(key)}: {self.keys[key]}" for key in keys)
        return "hive_partitioning = " + (f"true, hive_types = {{{types}}}" if types else "false")


def _fields(columns: Columns) -> tuple[Field, ...]:
    return terms.schema_of(columns, "duckdb").fields


def _holds_numbers(field: Field) -> bool:
    return field.kind in NUMBERS or any(map(_holds_numbers, field.fields))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def key_types(partitions: Iterable[Keys]) -> dict[str, str]:
    values = defaultdict(set)
    for keys in partitions:
        for key, value in keys.items():
            values[key].add(value)
    return {key: _type_of(list(filter(None, seen))) for key, seen in values.items()}


def _type_of(values: list[str]) -> str:
    fitting = (t for t, shape in _KEY_TYPES.items() if all(re.fullmatch(shape, v) for v in values))
    return next(fitting, "VARCHAR")


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
