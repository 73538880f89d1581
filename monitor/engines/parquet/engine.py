"""The Parquet engine. A folder's listing is its fingerprint."""

import glob as globs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from heapq import nlargest
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb

from checks import names
from checks.periods import Span
from checks.schema import NUMBERS, Schema
from checks.table import Table
from checks.window import Facts
from checks.wording import suggestion
from monitor.engines import hive
from monitor.engines.embedded import Connection, EmbeddedEngine
from monitor.engines.layout import Layout, Piece, digest
from monitor.engines.parquet import ParquetSource
from monitor.engines.parquet.reading import Columns, Reading, key_types, quoted
from monitor.engines.parquet.storage import SUFFIXES, Children, Disk, File, Storage, Tree, is_data
from monitor.engines.source import Notes
from monitor.errors import BadQuery, SourceError, missing_extra
from monitor.sql import terms

_BYTES_PER_ROW = 10
_MOST_UNFINISHED = 16
"""How many of the newest files may be unreadable before the table is."""


@dataclass(frozen=True, kw_only=True)
class _Layout(Layout):
    reading: Reading


class ParquetEngine(EmbeddedEngine[ParquetSource]):
    sees_flags = True

    def __init__(self, source: ParquetSource, notes: Notes) -> None:
        super().__init__(source, notes)
        self._root = str(source.path)
        self._storage = _storage_for(source)
        self._columns: dict[str, tuple[str, Columns, Columns]] = {}

    def connect(self, config: dict[str, Any]) -> Connection:
        connection = duckdb.connect(config=config)
        self._storage.attach(connection)
        return connection

    def allow(self, threads: int, memory: int) -> None:
        super().allow(max(threads, self._storage.least_threads), memory)

    def names(self, glob: str = "*") -> list[str]:
        if self._only_file():
            return [names.join(PurePosixPath(self._root).stem)]
        return sorted(_tables_in(self._storage.browse(self._root), self._root))

    def layout(self, table: Table, at: datetime) -> Layout:
        flag = table.partition.ready_flag if table.partition else None
        root, tree = self._locate(table.name, flag)
        parents = {path[: path.rfind("/", 0, -1) + 1] for path in tree if path}
        leaves = [path for path in sorted(tree) if tree[path].files or path not in parents]
        keys = {path: hive.keys_of(path) for path in leaves}
        ready = {path for path in leaves if not flag or _is_flagged(path, tree, flag)}
        files = [file for path in leaves for file in tree[path].files]
        finished = [file for path in leaves if path in ready for file in tree[path].files]

        shown, stored = self._columns_of(root, finished or files) if files else ((), ())
        reading = Reading(stored, key_types(keys.values()))
        folded = {key.casefold() for key in reading.keys}
        columns = (*(c for c in shown if c[0].casefold() not in folded), *reading.keys.items())
        salt = digest(stored)
        pieces = [
            Piece(
                hive.span_of(keys[path], table),
                digest(sorted(tree[path].files), salt),
                rows=None if tree[path].files else 0,
                ready=path in ready,
                files=[(tuple(keys[path]), file) for file in tree[path].files],
            )
            for path in leaves
        ]
        newest = max(files, key=lambda file: file.modified, default=None)
        pattern = globs.escape(root)
        if newest and newest.path != root:
            pattern += f"/**/*{PurePosixPath(newest.path).suffix}"
        return _Layout(
            f"read_parquet({quoted(pattern)}, union_by_name = true,"
            f" {reading.options(reading.keys)})",
            Facts(
                terms.schema_of(columns if files else (), "duckdb"),
                datetime.fromtimestamp(newest.modified, UTC) if newest else None,
            ),
            pieces,
            size=sum(file.size for file in files) // _BYTES_PER_ROW,
            partition=hive.setting_for([each for each in keys.values() if each]),
            reading=reading,
        )

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        assert isinstance(layout, _Layout)
        pieces = {id(piece): piece for span in spans for piece in layout.touching(span)}
        files = [(k, self._storage.pattern(f)) for p in pieces.values() for k, f in p.files]
        return layout.reading.sql(files) if files else _no_rows(layout.facts.schema)

    def _explain(self, error: duckdb.Error) -> SourceError:
        cast = r'file "(.+?)": failed to cast column "(.+?)" from type (.+?) to (.+?):'
        if found := re.search(cast, str(error)):
            path, column, was, now = found.groups()
            return BadQuery(f"{column} is {was} in {path}, and cannot be read as {now}")
        if found := re.search(r"No magic bytes.* file '(.+)'|File '(.+)' too small", str(error)):
            return BadQuery(f"{found[1] or found[2]} is half-written, or is not a Parquet file")
        if found := re.search(r"OSError: (.+)", str(error)):  # a traceback follows
            return SourceError(found[1])
        return super()._explain(error)

    def _columns_of(self, root: str, files: list[File]) -> tuple[Columns, Columns]:
        """The columns of the newest file, and the same with the types to read them as."""
        newest = nlargest(_MOST_UNFINISHED, files, key=lambda file: (file.modified, file.path))
        mark, key = digest(newest, files[0]), f"columns {digest(root)}"
        if root not in self._columns and (noted := self.notes.get([key]).get(key)):
            self._columns[root] = noted[0], tuple(map(tuple, noted[1])), tuple(map(tuple, noted[2]))
        if self._columns.get(root, [None])[0] != mark:
            with self.connected():
                self._columns[root] = mark, *self._read_columns(newest, files[0])
            self.notes.put({key: self._columns[root]})
        return self._columns[root][1:]

    def _read_columns(self, newest: list[File], first: File) -> tuple[Columns, Columns]:
        # A file that is still being written is an error only for the checks that read it.
        for file in newest:
            with suppress(BadQuery):
                shown = both = self._describe(file)
                with suppress(BadQuery):
                    both = self._describe(file, first)
                return shown, _widened(shown, both)
        return (shown := self._describe(newest[0])), shown

    def _describe(self, *files: File) -> Columns:
        listed = ", ".join(quoted(self._storage.pattern(file)) for file in files)
        options = "union_by_name = true, hive_partitioning = false"
        return tuple(
            r[:2] for r in self.fetch(f"DESCRIBE FROM read_parquet([{listed}], {options})")
        )

    def _only_file(self) -> File | None:
        is_named_so = self._root.lower().endswith(SUFFIXES) or isinstance(self.source.path, Path)
        return self._storage.file(self._root) if is_named_so else None

    def _locate(self, name: str, flag: str | None) -> tuple[str, Tree]:
        parts = names.split(name)
        if (file := self._only_file()) and name in self.names():
            return file.path, file.as_tree()
        if not any("/" in part or part == ".." for part in parts):
            for path in dict.fromkeys(f"{self._root}/{joint.join(parts)}" for joint in "/."):
                if tree := self._storage.walk(path, flag):
                    return path, tree
                for suffix in (*SUFFIXES, ""):
                    if file := self._storage.file(path + suffix):
                        return file.path, file.as_tree()
                    if suffix and (tree := self._storage.walk(path + suffix, flag)):
                        return path + suffix, tree
        raise SourceError(f'no table "{name}" in {self._root}{suggestion(name, self.names())}')


def _tables_in(children: Children, folder: str, *parents: str) -> Iterator[str]:
    """A folder of data files or of partitions is a table; one of other folders is a schema."""
    for name, is_folder in children(folder):
        if not is_folder and name.lower().endswith(SUFFIXES):
            yield names.join(*parents, PurePosixPath(name).stem)
        elif is_folder and "=" not in name:
            inside = children(f"{folder}/{name}")
            if any("=" in each if nested else is_data(each) for each, nested in inside):
                yield names.join(*parents, name)
            elif not parents:
                yield from _tables_in(children, f"{folder}/{name}", name)


def _storage_for(source: ParquetSource) -> Storage:
    if isinstance(source.path, Path):
        return Disk()
    with missing_extra("cloud"):
        from monitor.engines.parquet.bucket import Bucket
    return Bucket(source)


def _is_flagged(path: str, tree: Tree, flag: str) -> bool:
    """The flag may be in the folder itself, or in a partition folder that holds it."""
    ancestors = (path[: found.end()] for found in re.finditer("/", path))
    return any(flag in tree[folder].others for folder in (path, *ancestors))


def _widened(shown: Columns, both: Columns) -> Columns:
    """Keeps a number as wide as it used to be: casting 1.5 to an integer would round it."""
    now, wide = (terms.schema_of(columns, "duckdb").fields for columns in (shown, both))
    return tuple(
        (a.name, b.type if a.kind in NUMBERS and b.kind in NUMBERS else a.type)
        for a, b in zip(now, wide, strict=False)
    )


def _no_rows(schema: Schema) -> str:
    nulls = (
        f"CAST(NULL AS {field.type}) AS {terms.quote(ParquetSource.dialect, field.name)}"
        for field in schema.fields
    )
    return f"(SELECT {', '.join(nulls) or 'NULL'} LIMIT 0)"
