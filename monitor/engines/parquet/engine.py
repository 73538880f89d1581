"""The Parquet engine. A folder's listing is its fingerprint."""

import glob as globs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from checks import names
from checks.periods import Span
from checks.schema import Schema
from checks.table import Table
from checks.window import Facts
from checks.wording import suggestion
from monitor.engines import hive
from monitor.engines.embedded import Connection, EmbeddedEngine
from monitor.engines.layout import Layout, Piece, digest
from monitor.engines.parquet import ParquetSource, folders
from monitor.engines.parquet.folders import SUFFIXES, File, Folder
from monitor.engines.source import Notes
from monitor.errors import SourceError
from monitor.sql import terms

_BYTES_PER_ROW = 10
_KEY_TYPES = {"DATE": r"\d{4}-\d\d-\d\d", "BIGINT": r"-?\d{1,18}"}


@dataclass(frozen=True, kw_only=True)
class _Layout(Layout):
    newest: File
    options: str


class ParquetEngine(EmbeddedEngine[ParquetSource]):
    def __init__(self, source: ParquetSource, notes: Notes) -> None:
        super().__init__(source, notes)
        self._schemas: dict[Path, tuple[str, Schema]] = {}

    def connect(self, config: dict[str, Any]) -> Connection:
        return duckdb.connect(config=config)

    def names(self, glob: str = "*") -> list[str]:
        root = self.source.path
        return [names.join(root.stem)] if root.is_file() else sorted(self._tables_in(root))

    def layout(self, table: Table, at: datetime) -> Layout:
        root = self._locate(table.name)
        tree = folders.walk(root)
        parents = {path[: path.rfind("/", 0, -1) + 1] for path in tree if path}
        leaves = {
            path: tree[path] for path in sorted(tree) if tree[path].files or path not in parents
        }
        keys = {path: hive.keys_of(path) for path in leaves}
        files = [file for folder in leaves.values() for file in folder.files]
        if not files:
            raise SourceError(f"no Parquet files in {root}")
        newest = max(files, key=lambda file: (file.modified, file.path))
        options = _options([keys[path] for path in leaves if leaves[path].files])
        flag = table.partition and table.partition.ready_flag
        pieces = [
            Piece(
                hive.span_of(keys[path], table),
                digest(sorted(folder.files)),
                rows=None if folder.files else 0,
                ready=not flag or _is_flagged(path, tree, flag),
                files=folder.files,
            )
            for path, folder in leaves.items()
        ]
        suffix = Path(newest.path).suffix
        pattern = globs.escape(str(root)) + ("" if root.is_file() else f"/**/*{suffix}")
        loaded = datetime.fromtimestamp(newest.modified, UTC)
        return _Layout(
            f"read_parquet({_quoted(pattern)}, {options})",
            Facts(self._schema(root, newest, options), loaded),
            pieces,
            size=sum(file.size for file in files) // _BYTES_PER_ROW,
            partition=hive.setting_for(list(keys.values())),
            newest=newest,
            options=options,
        )

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        assert isinstance(layout, _Layout)
        pieces = {id(piece): piece for span in spans for piece in layout.touching(span)}
        files = [file for piece in pieces.values() for file in piece.files]
        # The newest file gives older partitions the columns added since. Filters skip its rows.
        return _read(list(dict.fromkeys([layout.newest, *files])), layout.options)

    def _schema(self, root: Path, newest: File, options: str) -> Schema:
        """That of the file written last."""
        mark = digest(newest, options)
        if self._schemas.get(root, (None,))[0] != mark:
            with self.connected():
                rows = self.fetch(f"DESCRIBE FROM {_read([newest], options)}")
            self._schemas[root] = mark, terms.schema_of(tuple(row[:2] for row in rows), "duckdb")
        return self._schemas[root][1]

    def _locate(self, name: str) -> Path:
        root, parts = self.source.path, names.split(name)
        if root.is_file() and name in self.names():
            return root
        if not any("/" in part or part == ".." for part in parts):
            for path in (root.joinpath(*parts), root / ".".join(parts)):
                for candidate in (path, *(Path(f"{path}{suffix}") for suffix in SUFFIXES)):
                    if candidate.exists():
                        return candidate
        raise SourceError(f'no table "{name}" in {root}{suggestion(name, self.names())}')

    def _tables_in(self, folder: Path, *parents: str) -> Iterator[str]:
        """A folder of data files or of partitions is a table; one of other folders is a schema."""
        for name, is_folder in folders.children(folder):
            if not is_folder and name.lower().endswith(SUFFIXES):
                yield names.join(*parents, Path(name).stem)
            elif is_folder and "=" not in name:
                inside = folders.children(folder / name)
                if any("=" in each if nested else folders.is_data(each) for each, nested in inside):
                    yield names.join(*parents, name)
                elif not parents:
                    yield from self._tables_in(folder / name, name)


def _is_flagged(path: str, tree: dict[str, Folder], flag: str) -> bool:
    """The flag may be in the folder itself, or in a partition folder that holds it."""
    ancestors = (path[: found.end()] for found in re.finditer("/", path))
    return any(flag in tree[folder].others for folder in (path, *ancestors))


def _options(partitions: list[hive.Keys]) -> str:
    """Types the keys from all partitions: DuckDB would guess afresh from each subset of files."""
    types = []
    for key in partitions[0]:
        values = {value for keys in partitions if (value := keys.get(key))}
        fitting = (
            t for t, shape in _KEY_TYPES.items() if all(re.fullmatch(shape, v) for v in values)
        )
        types.append(f"{_quoted(key)}: {next(fitting, 'VARCHAR')}")
    hive_types = f"true, hive_types = {{{', '.join(types)}}}" if types else "false"
    return f"union_by_name = true, hive_partitioning = {hive_types}"


def _read(files: list[File], options: str) -> str:
    return f"read_parquet([{', '.join(_quoted(globs.escape(f.path)) for f in files)}], {options})"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
