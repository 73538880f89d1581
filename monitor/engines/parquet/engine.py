"""The Parquet engine. A folder's listing is its fingerprint."""

import glob as globs
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from heapq import nlargest
from itertools import chain
from math import inf
from pathlib import Path, PurePosixPath
from typing import Any

import duckdb

from checks import names
from checks.partitioning import Partitioning
from checks.periods import Span, to_millis
from checks.schema import Schema
from checks.table import Table
from checks.window import Facts
from checks.wording import suggestion
from monitor.engines import hive
from monitor.engines.embedded import Connection, EmbeddedEngine
from monitor.engines.layout import Layout, Piece, digest
from monitor.engines.parquet import ParquetSource, footers
from monitor.engines.parquet.reading import Columns, Reading, key_types, quoted
from monitor.engines.parquet.storage import SUFFIXES, Children, Disk, File, Storage, Tree, is_data
from monitor.engines.scan import Scan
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
        self._columns: dict[str, tuple[str, Columns]] = {}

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
        setting = hive.setting_for([each for each in keys.values() if each])
        finished = {path: keys[path] for path in ready if tree[path].files}
        stored = self._columns_of(root, _newest(tree, finished or keys, setting)) if files else ()
        reading = Reading(stored, key_types(keys.values()))
        pieces = [
            Piece(
                hive.span_of(keys[path], table),
                digest(sorted(tree[path].files)),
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
                terms.schema_of(reading.columns if files else (), "duckdb"),
                datetime.fromtimestamp(newest.modified, UTC) if newest else None,
            ),
            pieces,
            size=sum(file.size for file in files) // _BYTES_PER_ROW,
            partition=setting,
            reading=reading,
        )

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        assert isinstance(layout, _Layout)
        files = [(keys, self._storage.pattern(file)) for keys, file in _files_in(layout, spans)]
        return layout.reading.sql(files) if files else _no_rows(layout.facts.schema)

    def measure(self, scans: Sequence[Scan], advance: Callable[[float], None]) -> None:
        with self.connected():
            rest = [left for scan in scans if (left := self._prepare(scan)).needs]
            advance(len(scans) - len(rest))
            super().measure(rest, advance)

    def _prepare(self, scan: Scan) -> Scan:
        """Learns what footers can tell, and returns what is left to measure."""
        assert isinstance(scan.layout, _Layout)
        reading = scan.layout.reading
        # Widening opens each file once more, so it is left to the scans that it can change.
        if reading.may_round(" ".join(branch.sql for branch in scan.branches())):
            scan.layout = self.widened(scan.layout, sorted({*chain(*scan.needs.values())}))
        return footers.skim(scan, reading.keys, self._storage, self.fetch)

    def widened(self, layout: Layout, spans: Sequence[Span]) -> Layout:
        assert isinstance(layout, _Layout)
        files = [file for _, file in _files_in(layout, spans)]
        with self.connected(), suppress(BadQuery):  # reading them will name the file at fault
            if files:
                reading = layout.reading.widened(self._describe(*files))
                facts = replace(layout.facts, schema=terms.schema_of(reading.columns, "duckdb"))
                return replace(layout, facts=facts, reading=reading)
        return layout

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

    def _columns_of(self, root: str, newest: list[File]) -> Columns:
        mark, key = digest(newest), f"columns {digest(root)}"
        if root not in self._columns and (noted := self.notes.get([key]).get(key)):
            self._columns[root] = noted[0], tuple(map(tuple, noted[1]))
        if self._columns.get(root, [None])[0] != mark:
            with self.connected():
                self._columns[root] = mark, self._first_readable(newest)
            self.notes.put({key: self._columns[root]})
        return self._columns[root][1]

    def _first_readable(self, files: list[File]) -> Columns:
        # A file that is still being written is an error only for the checks that read it.
        for file in files:
            with suppress(BadQuery):
                return self._describe(file)
        return self._describe(files[0])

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
            if any(_is_partition(each) if nested else is_data(each) for each, nested in inside):
                yield names.join(*parents, name)
            elif not parents:
                yield from _tables_in(children, f"{folder}/{name}", name)


def _is_partition(folder: str) -> bool:
    """Hive's `day=2024-01-22`, or a bare `2024` or `2024-01-22`."""
    return bool(re.fullmatch(r".*=.*|\d[\d-]*", folder))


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


def _newest(tree: Tree, keys: dict[str, hive.Keys], setting: dict[str, Any]) -> list[File]:
    """The last files of the last partitions, so that a backfill does not bring old columns back."""
    time = Partitioning.model_validate(setting).time

    def ranked(path: str) -> Iterator[tuple[float, float, str, File]]:
        span = hive.span_on(keys[path], time)
        dated = to_millis(span.start) / 1_000 if setting else inf
        return ((min(dated, f.modified), f.modified, f.path, f) for f in tree[path].files)

    return [each[-1] for each in nlargest(_MOST_UNFINISHED, chain(*map(ranked, keys)))]


def _files_in(layout: Layout, spans: Sequence[Span]) -> list[tuple[tuple[str, ...], File]]:
    pieces = {id(piece): piece for span in spans for piece in layout.touching(span)}
    return [file for piece in pieces.values() for file in piece.files]


def _no_rows(schema: Schema) -> str:
    nulls = (
        f"CAST(NULL AS {field.type}) AS {terms.quote(ParquetSource.dialect, field.name)}"
        for field in schema.fields
    )
    return f"(SELECT {', '.join(nulls) or 'NULL'} LIMIT 0)"
