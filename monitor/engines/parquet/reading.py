"""The SQL that reads some of a table's files."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from tablewatch.checks.schema import Kind, Schema
from tablewatch.monitor.engines.hive import Keys
from tablewatch.monitor.engines.parquet import columns as types
from tablewatch.monitor.engines.parquet.columns import Columns
from tablewatch.monitor.engines.parquet.inventory import FileSchema
from tablewatch.monitor.engines.parquet.storage import File
from tablewatch.monitor.sql.dialects.duckdb import identifier, quoted

ROW_NUMBER = "tablewatch_row"
_FILES_PER_READ = 250
"""DuckDB copies a read's folder values for each of its files."""
_MOST_READS = 400
"""DuckDB limits the depth of a statement."""


class DataFile(NamedTuple):
    """A file that has rows, or may have, with the values of its folders."""

    file: File
    keys: Keys
    schema: FileSchema | None


@dataclass(frozen=True)
class Reading:
    """A way to read a table's files, which states every type and every folder's value.

    Left to itself, DuckDB would take the types from the first file, and guess the values from the
    whole path, including the folders above the table.
    """

    stored: Columns
    """A file that lacks one of these has NULL there; one with another type is cast."""
    keys: Columns
    """The columns that folders give."""
    zone: str
    numbered: bool = False
    """Whether each row has its place in its file, from 0, as `ROW_NUMBER`."""

    @cached_property
    def schema(self) -> Schema:
        return types.schema_of((*self.stored, *self.keys))

    def widened(self, files: Sequence[FileSchema]) -> "Reading":
        stored = types.widest(self.stored, [each.columns for each in files])
        return Reading(types.readable(stored), self.keys, self.zone)

    def sql(self, files: Sequence[DataFile], pattern: Callable[[File], str]) -> str:
        if not files:
            nulls = (f"CAST(NULL AS {f.type}) AS {identifier(f.name)}" for f in self.schema.fields)
            return f"(SELECT {', '.join(nulls) or 'NULL'} LIMIT 0)"
        groups, wall_times = defaultdict(list), cache(self._wall_times)
        for each in files:
            groups[wall_times(each.schema)].append(each)
        size = max(_FILES_PER_READ if self.keys else len(files), len(files) // _MOST_READS)
        reads = (
            self._read(group[start : start + size], pattern, walls)
            for walls, group in groups.items()
            for start in range(0, len(group), size)
        )
        return f"({' UNION ALL '.join(reads)})"

    def _wall_times(self, schema: FileSchema | None) -> frozenset[str]:
        """The columns that are read as instants, and that these files have with no zone."""
        instants = {f.name.lower() for f in self.schema.fields if f.kind is Kind.INSTANT}
        own = types.schema_of(schema.columns).fields if schema else ()
        return frozenset(
            instants & {f.name.lower() for f in own if f.kind in (Kind.DATE, Kind.WALL_TIME)}
        )

    def _read(
        self, files: list[DataFile], pattern: Callable[[File], str], walls: frozenset[str]
    ) -> str:
        selected, schema = [], []
        # Numbered, so that no column hides DuckDB's own `file_index`.
        for number, (name, type_, *_) in enumerate(self.stored):
            value = f"c{number}"
            if name.lower() in walls:
                value = f"timezone({quoted(self.zone)}, {value})"
                type_ = "TIMESTAMP_NS" if type_.endswith("_NS") else "TIMESTAMP"
            selected.append(f"{value} AS {identifier(name)}")
            schema.append(
                f"{quoted(name)}: {{name: 'c{number}', type: {quoted(type_)}, default_value: NULL}}"
            )
        for key, type_, *_ in self.keys:
            values = quoted(json.dumps([each.keys.get(key) for each in files]))
            listed = f"{values}::JSON::VARCHAR[]::{type_}[]"
            selected.append(f"({listed})[file_index::BIGINT + 1] AS {identifier(key)}")
        if self.numbered:
            selected.append(f"file_row_number AS {ROW_NUMBER}")
        patterns = ", ".join(quoted(pattern(each.file)) for each in files)
        options = f"schema = MAP {{{', '.join(schema)}}}, " if schema else ""
        return (
            f"SELECT {', '.join(selected)}"
            f" FROM read_parquet([{patterns}], {options}hive_partitioning = false)"
        )
