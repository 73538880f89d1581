"""The SQL that reads some of a Delta table's files, less their deleted rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from tablewatch.monitor.engines.delta.columns import DeltaColumn
from tablewatch.monitor.engines.delta.files import LiveFile
from tablewatch.monitor.engines.embedded.engine import Connection
from tablewatch.monitor.engines.layout import digest
from tablewatch.monitor.engines.parquet.columns import Column
from tablewatch.monitor.engines.parquet.reading import ROW_NUMBER, DataFile, Reading
from tablewatch.monitor.engines.parquet.storage import File, Storage
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.sql.dialects.duckdb import identifier

_FILE_NUMBER = "tablewatch_file"


@dataclass(frozen=True)
class LiveRows:
    """The rows of one version of a table. DuckDB reads the files, and delta-rs their vectors."""

    table: DeltaTable
    columns: Sequence[DeltaColumn]
    keys: Sequence[DeltaColumn]
    storage: Storage

    def sql(self, files: Sequence[LiveFile], connection: Connection) -> str:
        whole = [self._data_file(file) for file in files if not file.has_vector]
        holed = [file for file in files if file.has_vector]
        reads = []
        if whole or not holed:
            reads.append(self._select(self._reading().sql(whole, self.storage.pattern)))
        if holed:
            reads.append(self._without_deleted(holed, connection))
        return f"({' UNION ALL '.join(reads)})"

    def _without_deleted(self, files: Sequence[LiveFile], connection: Connection) -> str:
        numbered, deleted = [], []
        for number, file in enumerate(files):
            each = self._data_file(file)
            numbered.append(each._replace(keys={**each.keys, _FILE_NUMBER: str(number)}))
            rows = pc.indices_nonzero(pc.invert(self._kept[each.file.path]))
            deleted.append(pa.table({_FILE_NUMBER: pa.repeat(number, len(rows)), ROW_NUMBER: rows}))
        view = f"deleted_{digest(self._root, self.table.version(), files)}"
        with connection.cursor() as cursor:
            cursor.from_arrow(pa.concat_tables(deleted)).create_view(view)
        read = self._reading(numbered=True).sql(numbered, self.storage.pattern)
        return f"{self._select(read)} ANTI JOIN {view} USING ({_FILE_NUMBER}, {ROW_NUMBER})"

    def _select(self, read: str) -> str:
        values = (
            f"{c.renamed(f'f.{identifier(c.physical)}')} AS {identifier(c.name)}"
            for c in self.columns
        )
        return f"SELECT {', '.join(values)} FROM {read} AS f"

    def _reading(self, numbered: bool = False) -> Reading:
        stored = tuple(_as_stored(each) for each in self.columns if each not in self.keys)
        keys = tuple(map(_as_stored, self.keys))
        if numbered:
            keys += (Column(_FILE_NUMBER, "BIGINT", "BIGINT"),)
        return Reading(stored, keys, "UTC", numbered)

    def _data_file(self, file: LiveFile) -> DataFile:
        path = f"{self._root}/{file.path}"
        if re.match(r"\w+:/", file.path):  # as in a shallow clone
            path = _located(file.path)
            if _scheme(path) != _scheme(self._root):
                raise SourceError(f"{self._root} has a file in another kind of storage: {path}")
        return DataFile(File(path, file.size, 0), file.keys, None)

    @cached_property
    def _root(self) -> str:
        return _located(unquote(self.table.table_uri)).rstrip("/")

    @cached_property
    def _kept(self) -> dict[str, pa.BooleanArray]:
        """For each file with a vector, a bit for each of its rows."""
        return {
            _located(unquote(path.as_py())): mask.values
            for batch in pa.RecordBatchReader.from_stream(self.table.deletion_vectors())
            for path, mask in zip(batch["filepath"], batch["selection_vector"], strict=True)
        }


def _as_stored(column: DeltaColumn) -> Column:
    type_ = column.type(physical=True)
    return Column(column.physical, type_, type_)


def _located(url: str) -> str:
    """As a `Storage` writes it."""
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^file:/+", "/", url))


def _scheme(path: str) -> str:
    return path.partition("/")[0]
