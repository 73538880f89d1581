"""Iceberg tables for tests, in a SQL catalog on local disk."""

import uuid
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
)
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.typedef import Record


class IcebergWarehouse:
    def __init__(self, folder, **properties):
        properties = {
            "uri": f"sqlite:///{folder}/catalog.db",
            "warehouse": f"file://{folder}/iceberg",
            **properties,
        }
        self.source = {"type": "iceberg", "catalog": "lake", "properties": properties}
        self.catalog = load_catalog("lake", **properties)
        self.catalog.create_namespace_if_not_exists("db")

    def create(self, name, schema, partition_by=None, transform="identity", **properties):
        with suppress(NoSuchTableError):
            self.catalog.drop_table(f"db.{name}")
        table = self.catalog.create_table(f"db.{name}", schema, properties=properties)
        if partition_by:
            with table.update_spec() as spec:
                spec.add_field(partition_by, transform)
        return table

    def write(self, name, data, partition_by=None):
        self.create(name, data.schema, partition_by).append(data)
        return f"db.{name}"


class _DeleteManifest(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return {**super()._meta, "content": "deletes"}


def delete_equal(table, rows, partition):
    """Commits an equality delete file, as Flink does. pyiceberg itself writes none."""
    schema = table.schema().select(*rows[0])
    data = pa.Table.from_pylist(rows, schema_to_pyarrow(schema))
    ids = [field.field_id for field in schema.fields]
    _commit_deletes(table, data, partition, DataFileContent.EQUALITY_DELETES, ids)


def delete_at(table, file, positions):
    """Commits a position delete file for a data file."""
    data = pa.table({"file_path": [file.file_path] * len(positions), "pos": positions})
    _commit_deletes(table, data, file.partition, DataFileContent.POSITION_DELETES, None)


def _commit_deletes(table, data, partition, content, equality_ids):
    path = f"{table.location()}/data/{uuid.uuid4()}-deletes.parquet"
    pq.write_table(data, path.removeprefix("file://"))
    file = DataFile.from_args(
        content=content,
        file_path=path,
        file_format=FileFormat.PARQUET,
        partition=Record(*partition),
        record_count=len(data),
        file_size_in_bytes=1,
        equality_ids=equality_ids,
    )

    class Commit(_FastAppendFiles):
        def _manifests(self):
            output, status = self.new_manifest_output(), ManifestEntryStatus.ADDED
            with _DeleteManifest(
                table.spec(), table.schema(), output, self.snapshot_id, "null"
            ) as writer:
                writer.add(ManifestEntry.from_args(status=status, data_file=file))
            return [writer.to_manifest_file(), *self._existing_manifests()]

    with table.transaction() as transaction:
        Commit(Operation.DELETE, transaction, table.io).commit()
