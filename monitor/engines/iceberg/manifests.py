"""Turns a snapshot's manifests into pieces, one for each data file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from pyiceberg import transforms, types
from pyiceberg.conversions import from_bytes
from pyiceberg.manifest import DataFile, DataFileContent, ManifestEntry, ManifestFile
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.table import Table
from pyiceberg.table.delete_file_index import DeleteFileIndex
from pyiceberg.utils.concurrent import ExecutorFactory

from tablewatch.checks import names
from tablewatch.checks.arrival.measures import Load
from tablewatch.checks.periods import Period
from tablewatch.monitor.engines import hive
from tablewatch.monitor.engines.bounds import Bounds, Placement, TimeColumns
from tablewatch.monitor.engines.layout import Piece

_EPOCH = datetime(1970, 1, 1)
_PERIODS = {"hour": Period.HOUR, "day": Period.DAY, "month": Period.MONTH, "year": Period.MONTH}
_TIMES = (types.DateType, types.TimestampType, types.TimestamptzType)
_PLACED = (*_TIMES, types.StringType, types.IntegerType, types.LongType)


class Task(NamedTuple):
    """A data file, and the delete files that apply to it."""

    file: DataFile
    by_position: set[DataFile]
    by_equality: Sequence[DataFile]


class _Placed(NamedTuple):
    file: DataFile
    sequence: int
    placement: Placement
    snapshot: int | None
    """The one that added it."""


class _Manifest(NamedTuple):
    data: list[_Placed]
    deletes: list[ManifestEntry]


class Manifests:
    """One table's manifests. They never change, so each is read once while the table lists it."""

    def __init__(self, table: Table, times: TimeColumns) -> None:
        self._times = times
        # A column that is dropped and added again looks the same, but is NULL in every old file.
        self._schema_id = str(table.schema().schema_id)
        self._fields = {column: _find(table, column) for column in times.columns}
        self._read: dict[str, _Manifest] = {}
        self._partitions: dict[tuple[Any, ...], list[int]] = {}

    def __len__(self) -> int:
        return len(self._read)

    def refresh(self, table: Table) -> None:
        snapshot = table.current_snapshot()
        listed = snapshot.manifests(table.io) if snapshot else []
        specs = table.specs()

        def read(manifest: ManifestFile) -> tuple[str, _Manifest]:
            path, spec = manifest.manifest_path, specs[manifest.partition_spec_id]
            known = self._read.get(path)
            return path, known or self._parse(manifest.fetch_manifest_entry(table.io), spec)

        self._read = dict(ExecutorFactory.get_or_create().map(read, listed))
        self._partitions = defaultdict(list)
        for file, *_ in self._data():
            self._partitions[_partition(file)].append(file.file_size_in_bytes)

    def pieces(self, loads: Mapping[int, datetime]) -> list[Piece]:
        """`loads` has the time of each snapshot that brought rows."""
        seconds: dict[int | None, int] = {id: int(at.timestamp()) for id, at in loads.items()}
        positions, equalities = DeleteFileIndex(), defaultdict(list)
        for entry in self._deletes():
            file = entry.data_file
            if file.content is DataFileContent.POSITION_DELETES:
                positions.add_delete_file(entry, file.partition)
            else:  # one with no partition applies to every data file
                equalities[_partition(file) if len(file.partition) else None].append(entry)
        pieces = []
        by_path = sorted(self._data(), key=lambda each: each.file.file_path)
        for file, sequence, placement, snapshot in by_path:
            near = (*equalities[None], *equalities[_partition(file)]) if equalities else ()
            task = Task(
                file,
                positions.for_data_file(sequence, file, file.partition),
                [entry.data_file for entry in near if (entry.sequence_number or 0) > sequence],
            )
            deletes = sorted(each.file_path for each in (*task.by_position, *task.by_equality))
            pieces.append(
                Piece(
                    placement.span,
                    " ".join([self._schema_id, file.file_path, *deletes]),
                    rows=file.record_count if placement.whole and not deletes else None,
                    newest=None if deletes else placement.newest,
                    files=[task],
                    whole=placement.whole,
                    written=[Load(seconds.get(snapshot), file.record_count)],
                )
            )
        return pieces

    def partitions(self) -> list[tuple[int, int]]:
        """Each one's number of data files and their bytes."""
        return [(len(sizes), sum(sizes)) for sizes in self._partitions.values()]

    def delete_files(self) -> int:
        return sum(1 for _ in self._deletes())

    def rows(self) -> int:
        return sum(file.record_count for file, *_ in self._data())

    def setting(self, table: Table) -> dict[str, Any]:
        """The `partition` setting that fits the current partition spec."""
        spec, schema = table.spec(), table.schema()
        rows = [key[1:] for key in self._partitions if key[0] == spec.spec_id]
        keys: list[dict[str, str | None]] = [{} for _ in rows] or [{}]
        for position, field in enumerate(spec.fields):
            if (column := schema.find_column_name(field.source_id)) is None:
                continue
            transform, type_ = str(field.transform), schema.find_type(field.source_id)
            if transform in _PERIODS:
                return {"column": column, "every": _PERIODS[transform].value}
            if transform == "identity":
                for each, row in zip(keys, rows, strict=False):
                    value = row[position]
                    each[column] = None if value is None else str(_typed(value, type_))
        return hive.setting_for(keys)

    def _data(self) -> Iterator[_Placed]:
        return (file for manifest in self._read.values() for file in manifest.data)

    def _deletes(self) -> Iterator[ManifestEntry]:
        return (entry for manifest in self._read.values() for entry in manifest.deletes)

    def _parse(self, entries: list[ManifestEntry], spec: PartitionSpec) -> _Manifest:
        manifest = _Manifest([], [])
        for entry in entries:
            file = entry.data_file
            if file.content is not DataFileContent.DATA:
                manifest.deletes.append(entry)
            elif file.record_count:
                placement = self._place(file, spec)
                sequence = entry.sequence_number or 0
                manifest.data.append(_Placed(_slim(file), sequence, placement, entry.snapshot_id))
        return manifest

    def _place(self, file: DataFile, spec: PartitionSpec) -> Placement:
        return self._times.place({c: _bounds(file, spec, f) for c, f in self._fields.items()})


def _find(table: Table, column: str) -> types.NestedField | None:
    try:
        field = table.schema().find_field(".".join(names.split(column)), case_sensitive=False)
    except ValueError:
        return None
    return field if isinstance(field.field_type, _PLACED) else None


def _bounds(file: DataFile, spec: PartitionSpec, field: types.NestedField | None) -> Bounds | None:
    """From the file's partition or its statistics, whichever says more."""
    if field is None:
        return None
    type_, rough = field.field_type, None
    for position, part in enumerate(spec.fields):
        if part.source_id == field.field_id:
            value = file.partition[position]
            if isinstance(part.transform, transforms.IdentityTransform):
                value = None if value is None else _typed(value, type_)
                return Bounds(value, value)
            if isinstance(part.transform, transforms.TimeTransform):
                rough = _period(value, str(part.transform), type_)
    low, high = _bound(file.lower_bounds, field), _bound(file.upper_bounds, field)
    nulls = 0 if field.required or rough else (file.null_value_counts or {}).get(field.field_id)
    bounds = Bounds.of(low, high, nulls, file.record_count)
    if bounds and file.file_format != "PARQUET" and isinstance(low, datetime):
        return rough  # ORC rounds the bounds of a timestamp
    return bounds or rough


def _bound(by_id: Mapping[int, bytes] | None, field: types.NestedField) -> Any:
    raw, type_ = (by_id or {}).get(field.field_id), field.field_type
    return None if raw is None else _typed(from_bytes(type_, raw), type_)  # type: ignore[arg-type]


@lru_cache(maxsize=4_096)
def _period(number: int | None, transform: str, type_: types.IcebergType) -> Bounds | None:
    """The times in a partition that is so many hours, days, months or years after 1970."""
    if number is None:
        return Bounds(None, None)
    period, step = _PERIODS[transform], 12 if transform == "year" else 1
    try:
        start, end = (period.shift(_EPOCH, n * step) for n in (number, number + 1))
    except (ValueError, OverflowError):
        return None
    last = end - timedelta(microseconds=1)
    return Bounds(_as(type_, start), _as(type_, last), tight=False)


def _typed(value: Any, type_: types.IcebergType) -> Any:
    """Iceberg stores a date as days since 1970, and a timestamp as microseconds."""
    if not isinstance(type_, _TIMES):
        return value
    unit = "days" if isinstance(type_, types.DateType) else "microseconds"
    try:
        return _as(type_, _EPOCH + timedelta(**{unit: value}))
    except OverflowError:
        return _as(type_, datetime.max if value > 0 else datetime.min)


def _as(type_: types.IcebergType, moment: datetime) -> Any:
    if isinstance(type_, types.DateType):
        return moment.date()
    return moment.replace(tzinfo=UTC) if isinstance(type_, types.TimestamptzType) else moment


def _partition(file: DataFile) -> tuple[Any, ...]:
    return file.spec_id, *file.partition  # type: ignore[misc]


def _slim(file: DataFile) -> DataFile:
    """Without the statistics of every column, which are most of its memory."""
    kept = (file.content, file.file_path, file.file_format, file.partition, file.record_count)
    slim = DataFile(*kept, file.file_size_in_bytes)
    slim.spec_id = file.spec_id
    return slim
