"""A Parquet table's layout, from its folders and the contents of its files."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePosixPath

from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.evidence import Facts
from tablewatch.checks.partitioning import TimeColumn
from tablewatch.checks.periods import ALL, UNDATED, Span
from tablewatch.checks.schema import NUMBERS
from tablewatch.checks.table import Table
from tablewatch.monitor.engines import hive
from tablewatch.monitor.engines.bounds import TimeColumns
from tablewatch.monitor.engines.layout import Layout, Piece, digest
from tablewatch.monitor.engines.parquet import columns as types
from tablewatch.monitor.engines.parquet.columns import UNTYPED, Columns
from tablewatch.monitor.engines.parquet.history import History
from tablewatch.monitor.engines.parquet.inventory import Contents, FileSchema, Inventory
from tablewatch.monitor.engines.parquet.partitions import Partition, key_columns, partitions_of
from tablewatch.monitor.engines.parquet.reading import DataFile, Reading
from tablewatch.monitor.engines.parquet.storage import File, Tree
from tablewatch.monitor.sql.dialects.duckdb import quoted

_BYTES_PER_ROW = 10


@dataclass(frozen=True, kw_only=True)
class ParquetLayout(Layout):
    """A layout whose pieces hold `DataFile`s."""

    reading: Reading
    retyped: frozenset[str]
    """The columns that some file has with another type than the table's, numbers apart."""
    salt: str
    """Every fingerprint changes with it."""

    def read_as(self, reading: Reading) -> "ParquetLayout":
        if reading == self.reading:
            return self
        return replace(self, facts=replace(self.facts, schema=reading.schema), reading=reading)

    def only(self, spans: Sequence[Span]) -> "ParquetLayout":
        """As if the table had no other files than those that `spans` touch."""
        files = (each.file for each in self.files_in(spans))
        return replace(self, pieces=self.pieces_in(spans), size=_rough_rows(files))

    def schemas_in(self, spans: Sequence[Span]) -> tuple[FileSchema, ...]:
        return tuple(dict.fromkeys(each.schema for each in self.files_in(spans) if each.schema))

    @cached_property
    def _salt(self) -> str:
        return self.salt


def layout_of(
    table: Table, root: str, tree: Tree, contents: dict[File, Contents], inventory: Inventory
) -> ParquetLayout:
    partitions = partitions_of(table, tree, contents)
    setting = hive.setting_for([each.keys for each in partitions if each.keys])
    history = History(partitions, contents, setting)
    schemas = history.newest_first or [_columns_with_no_rows(contents, inventory)]
    columns = types.filled(types.latest(schemas), inventory.columns)
    inventory.save(columns)

    keys = key_columns(table, partitions) if contents else ()
    folded = {key.name.lower() for key in keys}
    stored = tuple(each for each in columns if each.name.lower() not in folded)
    reading = Reading(types.readable(stored), keys, table.timezone.key)
    present = {each.schema for each in contents.values() if each.schema}
    retyped = {schema: _retyped(schema.columns, stored) for schema in present}
    asked = TimeColumns(table)
    told = asked.partition if asked.partition in asked.times else None
    pieces = [_piece(partition, contents, retyped, told) for partition in partitions]

    filled = (file for file, each in contents.items() if each.rows)
    newest = max(filled, key=lambda file: file.modified, default=None)
    unreadable = (piece for piece, p in zip(pieces, partitions, strict=True) if p.unreadable)
    facts = Facts(
        reading.schema,
        datetime.fromtimestamp(newest.modified, UTC) if newest else None,
        eras=history.eras(stored, keys),
        unreadable_rows=sum(piece.rows or 0 for piece in unreadable),
    )
    return ParquetLayout(
        _relation(root, newest, keys),
        facts,
        pieces,
        size=_rough_rows(contents),
        partition=setting,
        reading=reading,
        retyped=frozenset().union(*retyped.values()),
        salt=_salt(root, stored, schemas[0], keys),
    )


def _rough_rows(files: Iterable[File]) -> int:
    return sum(file.size for file in files) // _BYTES_PER_ROW


def _columns_with_no_rows(contents: dict[File, Contents], inventory: Inventory) -> Columns:
    """Those that the table had before, or else those of its newest empty file."""
    if not contents or inventory.columns:
        return inventory.columns if contents else ()
    newest = max(contents, key=lambda file: (contents[file].schema is not None, file.modified))
    rows, schema = contents[newest]
    if rows is None:
        schema = inventory.describe(newest)  # which says why it cannot be read
    return schema.columns if schema else ()


def _retyped(own: Columns, table: Columns) -> frozenset[str]:
    expected = dict(types.paths(table))
    return frozenset(
        path[0]
        for path, column in types.paths(own)
        if (other := expected.get(path))
        and column.type not in (other.type, UNTYPED)
        and not (column.kind in NUMBERS and other.kind in NUMBERS)
    )


def _piece(
    partition: Partition,
    contents: dict[File, Contents],
    retyped: dict[FileSchema, frozenset[str]],
    time: TimeColumn | None,
) -> Piece:
    """`time` is the partition's, if a check asks for its newest value."""
    files, counts, differing = [], [], set[str]()
    for file in partition.files:
        rows, schema = contents[file]
        if rows != 0:
            files.append(DataFile(file, partition.keys, schema))
            counts.append(rows)
            differing.update(retyped[schema] if schema else ())
    mark = digest(partition.files, sorted(differing)) if differing else digest(partition.files)
    rows = None if None in counts else sum(filter(None, counts))
    is_dated = partition.span not in (ALL, UNDATED)
    newest = {time.columns: partition.span} if time and is_dated else None
    written = [Load(int(file.modified), contents[file].rows or 0) for file in partition.files]
    return Piece(partition.span, mark, rows, newest, partition.ready, files, written=written)


def _salt(root: str, stored: Columns, newest: Columns, keys: Columns) -> str:
    """Stored measurements are marked with the newest file's columns, and the keys as spelt."""
    current = {each.name.lower() for each in newest}
    columns = [each for each in stored if each.name.lower() in current]
    fields = types.schema_of([*columns, *types.as_declared(keys)]).fields
    # What was measured while a folder above the table could replace a column must not be reused.
    return digest(fields, root) if "=" in root else digest(fields)


def _relation(root: str, newest: File | None, keys: Columns) -> str:
    """Short enough for a person to run."""
    pattern = glob.escape(root)
    if newest and newest.path != root:
        pattern += f"/**/*{PurePosixPath(newest.path).suffix}"
    typed = ", ".join(f"{quoted(key.name)}: {key.type}" for key in keys)
    folders = f"true, hive_types = {{{typed}}}" if keys else "false"
    return f"read_parquet({quoted(pattern)}, union_by_name = true, hive_partitioning = {folders})"
