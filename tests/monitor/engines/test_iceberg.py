import shutil
import socket
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.manifest import ManifestFile
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _OverwriteFiles
from pyiceberg.types import StringType

from tablewatch.checks.periods import from_millis
from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.engines.embedded import batches, large_keys
from tablewatch.monitor.engines.snapshots import Snapshot, loads
from tests.contract import DAILY, EVENTS, FOUR_CHECKS, NOW, EngineContract, events, outcome
from tests.inferring import inferred_in, init
from tests.lakehouses import IcebergWarehouse, delete_at, delete_equal
from tests.project import Project

FREE = {"queries": 0, "partitions_scanned": 0, "bytes_billed": 0}
COUNTS = FOUR_CHECKS[:3]
BY_TS = {"column": "ts", "lookback": 3}


@pytest.fixture
def warehouse(tmp_path):
    return IcebergWarehouse(tmp_path)


@pytest.fixture
def project(warehouse, tmp_path):
    return Project(tmp_path, warehouse.source)


def rows(days, ids="abc"):
    return pa.Table.from_pylist(events(days, ids), EVENTS)


def files(table):
    return sorted((task.file for task in table.scan().plan_files()), key=lambda f: f.file_path)


def watch(project, partition=BY_TS, checks=COUNTS, **settings):
    return project.configure({"name": "db.t", "partition": partition, "checks": checks, **settings})


def test_rows_are_timed_by_the_commit_that_added_them(project, warehouse):
    warehouse.write("t", rows([29, 30]), "day")
    with open_session(watch(project, DAILY).path, NOW) as session:
        (table,) = session.select([])
        layout = session.runner.engines.get("main").describe([table], NOW)[table.name]
    committed = layout.table.current_snapshot().timestamp_ms // 1_000
    assert [list(piece.written) for piece in layout.pieces] == [[(committed, 3)]] * 2


class TestContract(EngineContract):
    seeds = 1


@pytest.mark.parametrize(
    ("column", "transform", "metrics"),
    [("day", "identity", "full"), ("ts", "day", "full"), ("ts", "hour", "none")],
)
def test_counts_and_gaps_open_no_data_file(project, warehouse, column, transform, metrics):
    properties = {"write.metadata.metrics.default": metrics}
    table = warehouse.create("t", EVENTS, column, transform, **properties)
    table.append(rows([28, 30]))
    shutil.rmtree(f"{table.location()}/data".removeprefix("file://"))
    report = watch(project, {**BY_TS, "column": column}).check()
    assert outcome(report["row_count"]) == ("fail", 3, ["2026-06-29"])
    assert report["zero_rows"]["details"] == {"missing": ["2026-06-29"], "empty": []}
    if metrics == "full":
        assert (report["freshness"]["value"], report.cost) == (86_400, FREE)
    else:  # without bounds, only a file can tell its newest row
        assert report["freshness"]["message"].startswith("cannot read the data file file://")


def test_evolved_specs_and_columns(project, warehouse):
    table = warehouse.create("t", EVENTS)
    table.append(rows([28, 29]))
    with table.update_spec() as spec:
        spec.add_field("ts", "month")
    table.append(rows([29, 30], "d"))
    with table.update_spec() as spec:
        spec.remove_field("ts_month")
        spec.add_field("ts", "day")
        spec.add_field("id", "bucket[2]")
    table.append(rows([30], "def"))
    with table.update_schema() as schema:
        schema.rename_column("id", "key")
        schema.add_column("added", StringType())
    checks = [
        {"type": "row_count", "min": 4, "max": 4},
        {"type": "duplicates", "key": "key"},
        {"type": "not_null", "column": "added"},
    ]
    report = watch(project, checks=checks).check()
    assert outcome(report["row_count"]) == ("fail", 4, ["2026-06-28"])
    assert outcome(report["duplicates"]) == ("fail", 1, ["2026-06-30"])
    assert report["not_null"]["value"] == 11


def test_every_type_is_read_in_a_large_table_too(project, warehouse, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL_ROWS", 0)
    monkeypatch.setattr(large_keys, "_CHUNK_ROWS", 2)
    monkeypatch.setattr(large_keys, "_ROWS_PER_OPENING", 0)
    columns = {
        "uuid": pa.array([b"0123456789abcdef"] * 4, pa.uuid()),
        "price": [Decimal("1.50")] * 4,
        "blob": [b"\xff"] * 4,
        "map": pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int32())),
        "list": [[{"a": 1}]] * 4,
        "meta": [{"dt": datetime(2026, 6, day, 12)} for day in (29, 29, 30, 30)],
    }
    warehouse.create("t", pa.table(columns).schema, "meta.dt", "day").append(pa.table(columns))
    checks = [{"type": "freshness"}, {"type": "duplicates", "ignore_columns": "meta.dt"}]
    report = watch(project, {"column": "meta.dt"}, checks).check()
    assert [result["value"] for result in report.results] == [86_400, 2], report.results


def test_a_zone_cuts_across_days_and_undated_rows_are_in_none(project, warehouse):
    late = {"ts": datetime(2026, 6, 29, 23, tzinfo=UTC)}
    data = pa.Table.from_pylist([*events([29, 30]), late, {"id": "undated"}], EVENTS)
    warehouse.create("t", EVENTS, "ts", "day").append(data)
    assert watch(project, timezone="Europe/Paris").check()["row_count"]["value"] == 4
    warehouse.create("t", EVENTS).append(data.slice(3).filter([True, True, True, False, True]))
    assert watch(project).check()["row_count"]["value"] == 3
    assert watch(project, None).check()["row_count"]["value"] == 4


def test_deleted_rows_do_not_count_until_a_rollback(project, warehouse):
    table = warehouse.create("t", EVENTS, "day")
    table.append(rows([28, 29, 30], "aab"))
    before = table.current_snapshot().snapshot_id
    watch(project, {**DAILY, "lookback": 3}, FOUR_CHECKS)
    assert project.check()["duplicates"]["value"] == 3
    first, second, third = files(table)
    delete_at(table, first, [0])
    delete_at(table, third, [0, 1, 2])
    delete_equal(table, [{"id": "a"}], second.partition)
    table.append(rows([29], "a"))  # newer than the delete, so it stays
    report = project.check()
    assert outcome(report["duplicates"]) == ("pass", 0, [])
    assert outcome(report["row_count"]) == ("fail", 0, ["2026-06-30"])
    assert report["zero_rows"]["details"] == {"missing": [], "empty": ["2026-06-30"]}
    assert report["freshness"]["value"] == 2 * 86_400
    table.manage_snapshots().rollback_to_snapshot(before).commit()
    report = project.check()
    assert (report["row_count"]["value"], report["duplicates"]["value"]) == (3, 3)


def test_only_changed_partitions_and_needed_columns_are_read(project, warehouse, monkeypatch):
    table = warehouse.create("t", EVENTS, "day")
    table.append(rows([28, 29, 30]))
    watch(project, {**DAILY, "lookback": 3}, FOUR_CHECKS).check()
    table.append(rows([29], "a"))
    reads, read = [], ArrowScan.to_record_batches

    def spy(scan, tasks):
        reads.append(
            (Path(tasks[0].file.file_path).parent.name, scan._projected_schema.column_names)
        )
        return read(scan, tasks)

    monkeypatch.setattr(ArrowScan, "to_record_batches", spy)
    assert outcome(project.check()["duplicates"]) == ("fail", 1, ["2026-06-29"])
    follow_up = [("day=2026-06-29", EVENTS.names)] * 2  # it compares the copies
    assert reads == [("day=2026-06-29", ["day", "id"])] * 2 + follow_up


def test_a_delete_that_rewrites_files_is_no_load(project, warehouse):
    table = warehouse.create("t", EVENTS)
    table.append(rows([30]))
    loaded = from_millis(table.current_snapshot().timestamp_ms)
    table.delete("id = 'a'")
    assert table.current_snapshot().summary["added-records"] == "2"
    with open_session(watch(project, None).path, NOW) as session:
        layout = session.runner.engines.get("main").layout(session.table("db.t"), NOW)
    assert layout.facts.loaded == loaded
    assert [list(piece.written) for piece in layout.pieces] == [[(None, 2)]]


@pytest.mark.parametrize(
    ("commits", "expected"),
    [
        ([("append", 9, 0), ("overwrite", 8, 9), ("overwrite", 7, 8)], [0]),
        ([("append", 9, 0), ("overwrite", 9, 9), ("overwrite", 8, 9)], [0, 1, 2]),
        ([("overwrite", 9, 5), ("append", 1, 0), ("overwrite", 8, 9)], [0, 1]),
        ([("append", 9, 0), ("overwrite", 8, 9, "true"), ("overwrite", 7, 8)], [0, 1]),
        ([("append", 9, 0), ("replace", 9, 9), ("delete", 0, 9)], [0]),
    ],
)
def test_a_smaller_overwrite_is_a_load_where_loads_replace_rows(commits, expected):
    keys = ("added-records", "deleted-records", "replace-partitions")
    history = [
        Snapshot(id, id - 1, NOW, operation, dict(zip(keys, map(str, summary), strict=False)))
        for id, (operation, *summary) in enumerate(commits)
    ]
    assert list(loads(history[::-1])) == expected


def test_compaction_and_other_branches_are_not_new_data(project, warehouse):
    table = warehouse.create("t", EVENTS)
    table.append(rows([30]))
    loaded = table.current_snapshot()
    (old,) = files(table)
    table.manage_snapshots().create_branch(loaded.snapshot_id, "audit").commit()
    table.append(rows([30]), branch="audit")
    (new,) = {t.file for t in table.scan().use_ref("audit").plan_files()} - {old}
    with table.transaction() as transaction:
        rewrite = _OverwriteFiles(Operation.OVERWRITE, transaction, table.io)
        rewrite.delete_data_file(old).append_data_file(new).commit()
    metadata = Path(table.metadata_location.removeprefix("file://"))
    metadata.write_text(metadata.read_text().replace('"overwrite"', '"replace"'))
    at = datetime.fromtimestamp(loaded.timestamp_ms / 1000, UTC) + timedelta(days=2)
    with open_session(watch(project, None).path, at) as session:
        layout = session.runner.engines.get("main").layout(session.table("db.t"), at)
    assert layout.facts.loaded == at - timedelta(days=2)
    watch(project, None, [{"type": "freshness", "max_age": "1d"}])
    assert outcome(project.check(at=at.isoformat())["freshness"])[0] == "fail"


def test_health_names_cures_and_an_idle_pass_sees_them_work(project, warehouse, monkeypatch):
    table = warehouse.create("t", EVENTS, "day")
    table.append(rows(range(20, 30)))  # partitions that are simply small
    for _ in range(5):
        table.append(rows([30]))
    delete_at(table, files(table)[0], [0])
    limits = {f"max_{n}": 0 for n in ("small_files", "manifests", "delete_files")}
    watch(project, DAILY, [{"type": "iceberg_health", "max_snapshots": 1, **limits}])
    with open_session(project.path, NOW) as session:
        (result,) = session.runner.run(session.select([]), NOW)[0].results
        assert (result.status, result.value) == ("warn", 4)
        assert result.details == {
            "data_files": 15,
            "small_files": 5,
            "snapshots": 7,
            "manifests": 7,
            "delete_files": 1,
        }
        for cure in ("rewrite_data_files", "expire_snapshots", "rewrite_manifests"):
            assert cure in result.message
        table.maintenance.expire_snapshots().older_than(datetime.max).commit()
        monkeypatch.delattr(ManifestFile, "fetch_manifest_entry")  # none is read twice
        (result,) = session.runner.run(session.select([]), NOW)[0].results
        assert (result.value, result.details["snapshots"]) == (3, 1)


def test_init_reads_partition_specs(project, warehouse):
    warehouse.create("hourly", EVENTS, "ts", "hour").append(rows([30]))
    weeks = pa.table({"snapshot": ["2024-01-08", "2024-01-15", "2024-01-22"], "n": [1, 2, 3]})
    warehouse.write("weekly", weeks, "snapshot")
    project.path.write_text(yaml.safe_dump({"sources": {"main": warehouse.source}}))
    assert init(project).exit_code == 0
    hourly, weekly = (settings for _, settings in sorted(inferred_in(project).items()))
    assert (hourly["partition"]["column"], hourly["partition"]["every"]) == ("ts", "hour")
    assert (weekly["kind"], weekly["partition"]["every"]) == ("snapshot", "week")


def test_a_ready_flag_is_refused(project, warehouse):
    warehouse.write("t", rows([30]))
    report = watch(project, {**DAILY, "ready_flag": "_SUCCESS"}).check()
    assert 'remove "ready_flag"' in report["zero_rows"]["message"]
    assert report.exit_code == 3


def test_errors_keep_secrets_and_a_silent_catalog_times_out(project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        project.source.update(properties={"uri": f"http://{host}"}, timeout="200ms")
        assert "no answer within" in watch(project).check()["zero_rows"]["message"]
    for uri in (f"http://me:hunter2@{host}/?key=hunter2", f"odd://me:hunter2@{host}"):
        project.source.update(properties={"uri": uri, "token": "hunter2"}, timeout="1m")
        report = watch(project).check()
        assert "cannot open the catalog" in report["zero_rows"]["message"]
        assert "hunter2" not in str(report.results)


@pytest.mark.parametrize(
    ("extra", "library", "module", "source"),
    [
        ("iceberg", "pyiceberg.table", "iceberg.engine", {"type": "iceberg"}),
        ("trino", "trino", "trino.client", {"type": "trino", "host": "127.0.0.1", "catalog": "c"}),
        ("cloud", "fsspec", "parquet.bucket", {"type": "parquet", "path": "s3://bucket"}),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, extra, library, module, source):
    for name in (module, "trino.engine"):
        monkeypatch.delitem(sys.modules, f"tablewatch.monitor.engines.{name}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    report = watch(Project(tmp_path, source)).check()
    assert f'"{extra}" extra' in report["zero_rows"]["message"]


def test_a_column_that_is_dropped_and_added_again_is_measured_again(project, warehouse):
    data = pa.table({"n": [1], "id": ["a"]})
    (table := warehouse.create("t", data.schema)).append(data)
    project.configure({"name": "db.t", "checks": [{"type": "not_null", "column": "id"}]})
    assert project.check().exit_code == 0
    type_ = table.schema().find_type("id")
    table.update_schema().delete_column("id").commit()
    table.update_schema().add_column("id", type_).commit()
    assert outcome(project.check()["not_null"])[:2] == ("fail", 1)


def test_a_commit_with_no_rows_makes_nothing_fresh(project, warehouse):
    table = warehouse.create("t", EVENTS, None)
    table.append(rows([29]))
    project.configure({"name": "db.t", "checks": [{"type": "freshness", "max_age": "1d"}]})
    before = project.check(at="2099-01-01T00:00Z")["freshness"]
    table.append(EVENTS.empty_table())
    with table.update_schema() as update:
        update.add_column("added", StringType())
    load, empty = table.snapshots()
    with open_session(project.path, NOW) as session:
        layout = session.runner.engines.get("main").layout(session.table("db.t"), NOW)
    assert load.timestamp_ms < empty.timestamp_ms
    assert round(layout.facts.loaded.timestamp() * 1_000) == load.timestamp_ms
    assert project.check(at="2099-01-01T00:00Z")["freshness"] == before
