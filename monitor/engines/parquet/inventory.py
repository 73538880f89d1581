"""What each of a table's files holds. A file's footer is read once, and then remembered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from tablewatch.checks.schema import Kind
from tablewatch.monitor.engines.embedded.engine import Connection, EmbeddedEngine
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.parquet import columns as types
from tablewatch.monitor.engines.parquet.columns import UNTYPED, Column, Columns, Path
from tablewatch.monitor.engines.parquet.storage import File, Storage
from tablewatch.monitor.engines.parquet.thrift import FooterReader
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.sql.dialects.duckdb import quoted

_STATISTICS = """
    SELECT file_name,
        list(name ORDER BY name) FILTER (blank),
        list(name ORDER BY name) FILTER (large)
    FROM (
        SELECT file_name, lower(path_in_schema) AS name,
            bool_and(stats_null_count IS NOT DISTINCT FROM num_values) AS blank,
            max(greatest(
                abs(TRY_CAST(replace(stats_min_value, '.', '') AS HUGEINT)),
                abs(TRY_CAST(replace(stats_max_value, '.', '') AS HUGEINT))
            )) > (1::BIGINT << 53) AS large
        FROM parquet_metadata([{files}]) GROUP BY ALL
    ) GROUP BY ALL
"""
"""Each file's columns that are all NULL, and those with more digits than a float's 53 bits."""


@dataclass(frozen=True, eq=False)
class FileSchema:
    """The columns that some files share. It is compared by identity, which is quick."""

    columns: Columns


class Contents(NamedTuple):
    """What a Parquet file holds."""

    rows: int | None
    """None if the file cannot be read. That is an error only for the checks that need it."""
    schema: FileSchema | None = None


_UNREADABLE = Contents(None)


class Inventory:
    """The contents of one table's files, kept in the source's state."""

    def __init__(self, root: str, storage: Storage, engine: EmbeddedEngine[Any]) -> None:
        self._storage, self._engine = storage, engine
        self._key = f"files {digest(root)}"
        note = engine.state.get([self._key]).get(self._key, {})
        schemas = [FileSchema(_from_json(each)) for each in note.get("schemas", ())]
        self._schemas = {schema.columns: schema for schema in schemas}
        self._known: dict[str, Contents | None] = {
            mark: entry and Contents(entry[0], None if entry[1] is None else schemas[entry[1]])
            for mark, entry in note.get("files", {}).items()
        }
        self._disputed: set[Path] = set(map(tuple, note.get("disputed", ())))
        self.columns = _from_json(note.get("columns", ()))
        """The table's columns when its files last changed."""
        self._unsaved = False

    def take(self, files: Sequence[File], on_change: Callable[[], None]) -> dict[File, Contents]:
        """The Parquet files among `files`. `on_change` is called before any footer is read."""
        marks = {file: digest(*file) for file in files}
        found = {file: self._known[mark] for file, mark in marks.items() if mark in self._known}
        new = [file for file in files if file not in found]
        if new or len(found) < len(self._known):
            on_change()
            found |= self._read(new)
            disputed = _disputed(self.columns, filter(None, found.values()))
            if disputed:
                uninspected = new if disputed <= self._disputed else files
                with suppress(BadQuery):  # the checks that read the file at fault will name it
                    found |= self._inspect(uninspected, found, disputed)
            # A file may be unreadable only for now.
            known = {marks[file]: each for file, each in found.items() if each != _UNREADABLE}
            self._unsaved |= known != self._known
            self._known, self._disputed = known, disputed
        return {file: contents for file, contents in found.items() if contents}

    def save(self, columns: Columns) -> None:
        if not self._unsaved:
            return
        schemas = dict.fromkeys(each.schema for each in self._known.values() if each)
        numbers = {schema: number for number, schema in enumerate(filter(None, schemas))}
        note = {
            "schemas": [schema.columns for schema in numbers],
            "files": {
                mark: each and [each.rows, each.schema and numbers[each.schema]]
                for mark, each in self._known.items()
            },
            "disputed": sorted(self._disputed),
            "columns": columns,
        }
        self._engine.state.put({self._key: note})
        self._schemas = {schema.columns: schema for schema in numbers}
        self.columns, self._unsaved = columns, False

    def describe(self, file: File) -> FileSchema:
        """Raises SourceError, with the reason, if the file cannot be read."""
        with self._engine.connected():
            pattern = quoted(self._storage.pattern(file))
            read = f"FROM read_parquet({pattern}, hive_partitioning = false"
            declared = apart = self._engine.fetch(f"{read})", _types)
            if any("TIMESTAMP" in str(type_) for type_ in declared.values()):
                apart = self._engine.fetch(f"{read}, int96_as = 'struct')", _types)
        return self._shared(tuple(Column.of(n, declared[n], apart[n]) for n in declared))

    def _shared(self, columns: Columns) -> FileSchema:
        return self._schemas.setdefault(columns, FileSchema(columns))

    def _read(self, files: list[File]) -> dict[File, Contents | None]:
        reader, described = FooterReader(), dict[bytes, FileSchema]()
        found: dict[File, Contents | None] = {}
        for file, footer in zip(files, self._storage.footers(files), strict=True):
            found[file] = None if footer is None else _UNREADABLE
            with suppress(ValueError, SourceError):
                if footer:
                    encoded, rows = reader.read(footer)
                    if not rows:  # it may have no columns either, which DuckDB refuses
                        found[file] = Contents(0)
                    if encoded not in described:
                        described[encoded] = self.describe(file)
                    found[file] = Contents(rows, described[encoded])
        return found

    def _inspect(
        self, files: Sequence[File], found: dict[File, Contents | None], disputed: set[Path]
    ) -> dict[File, Contents]:
        """Marks, from their statistics, the disputed columns with no value or with large ones."""
        filled = {f.path: (f, each) for f in files if (each := found[f]) and each.rows}
        if not filled:
            return {}
        with self._engine.connected():
            patterns = [self._storage.pattern(file) for file, _ in filled.values()]
            rows = self._engine.fetch(_STATISTICS.format(files=", ".join(map(quoted, patterns))))
        inspected, marked = {}, {}
        for path, blank, large in rows:
            file, (count, schema) = filled[path]
            assert schema, "a file with rows has columns"
            key = schema, tuple(blank or ()), tuple(large or ())
            if key not in marked:
                mark = partial(_marked, disputed, *key[1:])
                marked[key] = self._shared(types.changed(schema.columns, mark))
            inspected[file] = Contents(count, marked[key])
        return inspected


def _types(cursor: Connection, sql: str) -> dict[str, Any]:
    relation = cursor.sql(sql)
    return dict(zip(relation.columns, relation.types, strict=True))


def _from_json(columns: Iterable[list[Any]]) -> Columns:
    return tuple(map(Column.from_json, columns))


def _disputed(former: Columns, files: Iterable[Contents]) -> set[Path]:
    """The columns on whose type the files disagree, with each other or with the table's past."""
    schemas = {each.schema for each in files if each.schema and each.rows}
    seen = defaultdict(set)
    for columns in (former, *(schema.columns for schema in schemas)):
        for path, column in types.paths(columns):
            seen[path].add(column.declared)
            for depth in range(1, len(path)):
                seen[path[:depth]].add("STRUCT")
    return {path for path, declared in seen.items() if len(declared - {UNTYPED}) > 1}


def _marked(
    disputed: set[Path], blank: Sequence[str], large: Sequence[str], path: Path, column: Column
) -> Column:
    if path not in disputed:
        return column
    name = ", ".join(path)
    if name in blank:
        return column._replace(type=UNTYPED, members=())
    return column._replace(large=name in large and column.kind in (Kind.INTEGER, Kind.DECIMAL))
