"""Lays out Delta tables from their logs, which delta-rs replays."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
from deltalake import DeltaTable

from tablewatch.checks.evidence import Facts
from tablewatch.checks.periods import Span
from tablewatch.checks.table import Table
from tablewatch.monitor.engines import hive
from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.engines.bounds import TimeColumns
from tablewatch.monitor.engines.delta.columns import DeltaColumn, columns_of
from tablewatch.monitor.engines.delta.commits import Commits
from tablewatch.monitor.engines.delta.files import AddActions
from tablewatch.monitor.engines.delta.rows import LiveRows
from tablewatch.monitor.engines.embedded.engine import Connection
from tablewatch.monitor.engines.layout import Layout, digest
from tablewatch.monitor.engines.parallel import detached
from tablewatch.monitor.engines.parquet.commit_logs import DELTA
from tablewatch.monitor.engines.parquet.settings import ParquetSource
from tablewatch.monitor.engines.parquet.storage import File, Storage
from tablewatch.monitor.model.errors import SourceError, without_google_key
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.sql.dialects.duckdb import quoted

T = TypeVar("T")

_READABLE = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"}
_READABLE |= {"vacuumProtocolCheck", "variantType"}
"""The reader features that are understood. Any other could change what the files mean."""


@dataclass(frozen=True, kw_only=True)
class _Layout(Layout):
    root: str
    rows: LiveRows


class _Known(NamedTuple):
    basis: object
    """All that the layout depends on."""
    commits: Commits
    layout: _Layout


class DeltaLogs:
    """The logs of a source's Delta tables. One is replayed only after its listing has changed."""

    def __init__(self, source: ParquetSource, storage: Storage) -> None:
        self._source, self._storage = source, storage
        self._known: dict[str, _Known] = {}

    def layout(self, table: Table, root: str) -> Layout | None:
        """None if the folder `root` has no log."""
        tree = self._storage.walk(f"{root}/{DELTA.folder}", None)
        if not tree or not (log := sorted(tree[""].files)):
            return None
        if table.partition and table.partition.ready_flag:
            raise SourceError(f'{root} is a Delta table, which has no flags: remove "ready_flag"')
        times = TimeColumns(table)
        basis = times.identity, log
        known = self._known.get(table.name)
        if not known or known.basis != basis:
            commits = known.commits if known else Commits(self._storage)
            layout = self._call(lambda: self._replay(root, log, commits, times), root)
            known = self._known[table.name] = _Known(basis, commits, layout)
        return known.layout

    def relation(self, layout: Layout, spans: Sequence[Span], connection: Connection) -> str:
        assert isinstance(layout, _Layout)
        return self._call(lambda: layout.rows.sql(layout.files_in(spans), connection), layout.root)

    def _replay(self, root: str, log: list[File], commits: Commits, times: TimeColumns) -> _Layout:
        # Opened anew, since one that is only brought up to date misses a table's re-creation.
        url = root if "://" in root else Path(root).resolve().as_uri()
        table = DeltaTable(url, storage_options=self._storage.options)
        for feature in table.protocol().reader_features or ():
            if feature.removesuffix("-preview") not in _READABLE:
                raise SourceError(f'{root} uses the Delta feature "{feature}", which is not read')
        metadata = table.metadata()
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
        columns = columns_of(table.schema().to_json(), is_mapped=mapping != "none")
        # Only a name that Delta gave is sure to be the same in every file that has the id.
        if mapping == "id" and not all(each.physical.startswith("col-") for each in columns):
            raise SourceError(
                f"{root} was converted from another format, and only ids tell its files' columns:"
                ' watch it through a source of type "trino" or "databricks"'
            )
        by_name = {column.name.lower(): column for column in columns}
        keys = [by_name[name.lower()] for name in metadata.partition_columns]
        # `pa.table` would import pandas, where that is installed.
        added = pa.RecordBatchReader.from_stream(table.get_add_actions()).read_all()
        actions = AddActions(added, columns, keys)
        commits.refresh(log)
        schema = schemas.schema_of(tuple((each.name, each.type()) for each in columns), "duckdb")
        # A column that is dropped and added again looks the same, but for its physical name.
        salt = digest(metadata.id, columns)
        return _Layout(
            f"delta_scan({quoted(root)})",
            Facts(schema, commits.last_load()),
            list(actions.pieces(times, salt, commits.loads())),
            size=actions.rows(),
            partition=_setting(keys, actions.partitions()),
            root=root,
            rows=LiveRows(table, columns, keys, self._storage),
        )

    def _call(self, work: Callable[[], T], root: str) -> T:
        """Within the source's timeout, since delta-rs cannot be interrupted."""

        def explained() -> T:
            try:
                return work()
            except SourceError:
                raise
            except BaseException as error:  # a panic in Rust is no Exception
                # It may go on to quote a line of the log, with the bounds of every column.
                words = re.sub(r"\x1b\[\d+m", "", str(error)).partition("{")[0].split()
                reason = without_google_key(" ".join(words))
                raise SourceError(f"cannot read the Delta log of {root}: {reason}") from None

        try:
            return detached(explained).result(self._source.timeout.total_seconds())
        except TimeoutError:
            raise TimedOut(self._source.timeout_message) from None


def _setting(keys: Sequence[DeltaColumn], partitions: Sequence[hive.Keys]) -> dict[str, object]:
    """The `partition` setting that fits the table's partition columns."""
    distinct = {tuple(each.values()) for each in partitions} or {(None,) * len(keys)}
    names = [key.name for key in keys]
    return hive.setting_for([dict(zip(names, values, strict=True)) for values in distinct])
