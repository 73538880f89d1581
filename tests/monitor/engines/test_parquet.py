import os
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tablewatch.monitor.engines import hive
from tablewatch.monitor.engines.embedded import batches
from tablewatch.monitor.engines.parquet import footers
from tests import gcs
from tests.contract import outcome
from tests.integration.servers.process import answers, free_port, running
from tests.project import Project

DAYS = {"column": "day", "lookback": 2}
CHECKS = [{"type": "row_count", "min": 1}, "zero_rows", {"type": "duplicates", "key": "id"}]


@pytest.fixture
def lake(tmp_path):
    """Writes `lake/t/PATH`, later than the file before: columns, or else bytes."""
    written = []

    def put(path, content=b"", **columns):
        file = tmp_path / "lake/t" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), file) if columns else file.write_bytes(content)
        written.append(file)
        os.utime(file, (len(written), len(written)))
        return file

    return put


@pytest.fixture
def project(tmp_path):
    return watch(Project(tmp_path, {"type": "parquet", "path": "lake"}))


def watch(project, checks=CHECKS, **partition):
    return project.configure({"name": "t", "partition": DAYS | partition, "checks": checks})


def test_a_table_with_no_rows_anywhere_is_empty(project, lake):
    lake("day=2026-06-29/_SUCCESS")
    lake("day=2026-06-30/000000_0")
    for _ in ("with no data file", "with one that has no rows"):
        report = project.check()
        assert report["zero_rows"]["details"]["empty"] == ["2026-06-29", "2026-06-30"]
        assert (report["duplicates"]["status"], report.exit_code) == ("pass", 1)
        lake("day=2026-06-30/a.parquet", id=pa.array([], pa.int64()))


def test_a_half_written_file_is_named_by_the_checks_that_read_it(project, lake):
    whole = lake("day=2026-06-29/a.parquet", id=[1])
    lake("day=2026-06-30/a.parquet", id=[1])
    lake("day=2026-07-01/a.parquet", whole.read_bytes()[:50])
    assert project.check().exit_code == 0
    for content in (b"", whole.read_bytes()[:50]):
        broken = lake("day=2026-06-30/b.parquet", content)
        result = project.check()["row_count"]
        assert result["status"] == "error"
        assert result["message"].startswith(f"{broken} is half-written")


def test_passes_agree_with_a_rescan_as_columns_change(project, lake):
    watch(project, [*CHECKS, {"type": "not_null", "column": "added"}], lookback=3)
    lake("day=2026-06-28/a.parquet", id=[1.25, 1.0])
    lake("day=2026-06-29/a.parquet", id=[1.0, 1.0], added=["a", None])
    project.check()
    lake("day=2026-06-30/a.parquet", ID=pa.array([1, 2], pa.int32()), added=[1, 2])
    lake("day=2026-06-29/a.parquet", id=[1, 1], added=[1, None])
    report = project.check()
    assert outcome(report["duplicates"]) == ("fail", 1, ["2026-06-29"])
    assert outcome(report["not_null"]) == ("fail", 3, ["2026-06-28", "2026-06-29"])
    assert project.check("--rescan").results == report.results


@pytest.mark.parametrize("column", ["id", "meta.id"])
def test_no_number_is_rounded_to_the_newest_files_type(project, lake, column):
    checks = [{"type": "duplicates", "key": column}, {"type": "range", "column": column, "max": 2}]
    watch(project, checks, lookback=3)
    for day, ids in ((28, [1]), (29, [1.2, 1.4, 2.4]), (30, [1])):
        lake(f"day=2026-06-{day}/a.parquet", id=ids, meta=[{"id": each} for each in ids])
        lake(f"../u/day=2026-06-{day}/a.parquet", id=[round(each) for each in ids])
    report = project.check()
    assert outcome(report["duplicates"]) == ("pass", 0, [])
    assert outcome(report["range"]) == ("fail", 1, ["2026-06-29"])
    assert project.invoke("diff", "t", "u", "--ignore", "meta").exit_code == 1


def test_each_partition_keeps_its_own_types(project, lake):
    large = [2**60, 2**60 + 1]
    checks = [CHECKS[2], {"type": "not_null", "column": "meta.added"}]
    watch(project, [*checks, {"type": "range", "column": "meta.n", "max": 2}], lookback=3)
    lake("day=2026-06-28/a.parquet", id=large, meta=[{"n": "1"}] * 2)
    lake("day=2026-06-29/a.parquet", id=large, meta=[{"n": 2.4}] * 2)
    lake("day=2026-06-30/a.parquet", id=[1.0], meta=[{"n": 1, "added": 1}])
    report = project.check()
    assert [outcome(result)[:2] for result in report.results] == [
        ("pass", 0),
        ("fail", 4),
        ("fail", 2),
    ]


@pytest.mark.parametrize("statistics", [True, False])
def test_large_files_give_the_newest_time_that_a_scan_does(project, lake, monkeypatch, statistics):
    watch(project, [{"type": "freshness", "column": "ts", "max_age": "1d"}], lookback=4)
    for path, times in {
        "day=2026-06-29/a": [datetime(2099, 1, 1), datetime(2099, 1, 2), datetime(2026, 6, 29)],
        "day=2026-06-30/a": [datetime(2026, 6, 30, 5), None],
        "day=2026-06-30/b": [datetime(2026, 6, 30, 12), datetime(2026, 6, 30, 1)],
    }.items():
        pq.write_table(pa.table({"ts": times}), lake(path), write_statistics=statistics)
    for _ in ("as they are", "beside a file that lacks the column"):
        scanned = project.check("--rescan")["freshness"]
        assert scanned["details"] == {"newest": "2026-06-30T12:00:00Z", "future_rows": 2}
        with monkeypatch.context() as patch:
            patch.setattr(footers, "_LEAST_BYTES", 0)
            assert project.check("--rescan")["freshness"] == scanned
        os.utime(lake("day=2026-06-28/a", id=[1]), (0, 0))


def test_a_backfill_or_a_mistyped_date_does_not_set_the_columns(project, lake):
    watch(project, [{"type": "not_null", "column": "added"}], lookback=1)
    files = [
        lake("day=2099-01-01/a.parquet", id=[1]),
        lake("day=2026-06-30/a.parquet", id=[1], added=[1]),
        lake("day=2026-06-01/a.parquet", id=[1]),
    ]
    for file, written in zip(files, ("2026-06-15", "2026-07-01", "2026-07-02"), strict=True):
        os.utime(file, (0, datetime.fromisoformat(written).timestamp()))
    assert project.check()["not_null"]["status"] == "pass"


def test_a_glob_finds_sparks_files_in_folders_with_bare_dates(project, lake):
    lake("2026/06/30/part-00000-ab12.c000", id=[1, 1])
    report = project.configure({"name": "*", "checks": CHECKS}).check()
    assert outcome(report["t", "duplicates"]) == ("fail", 1, ["all"])


def test_odd_names_stray_files_and_keys_inside_files(project, lake):
    lake("stray.parquet", id=[1])
    lake("day=2026-06-29/it's [a]*.parquet", id=[1, 2], day=["2026-06-29"] * 2)
    lake("day=2026-06-30/x=1/a", id=[1, 1], day=["2026-06-30"] * 2)
    lake("day=2026-06-30/_temporary/a.parquet", b"junk")
    report = project.check()
    assert outcome(report["row_count"]) == ("pass", 2, []), report.results
    assert outcome(report["duplicates"]) == ("fail", 1, ["2026-06-30"])


@pytest.mark.parametrize("flag", ["_SUCCESS", "DONE"])
def test_a_partition_is_judged_once_it_is_flagged(project, lake, flag):
    def wait(day):
        return project.invoke("wait", "t", "--partition", day, "--timeout", "0").exit_code

    watch(project, ready_flag=flag, due_after="18h")
    for day in ("2026-06-28", "2026-06-29"):
        lake(f"day={day}/a.parquet", id=[1])
        lake(f"day={day}/{flag}", b"done")
    lake(flag)  # of the table, not of a partition
    lake("copy/a.parquet", id=[1])
    loading = lake("day=2026-06-30/a.parquet", id=[1, 1])
    assert project.check().exit_code == 0
    assert (wait("2026-06-29"), wait("2026-06-30")) == (0, 1)

    late = project.check(at="2026-07-01T19:00Z")
    assert late["zero_rows"]["message"].startswith(f"2026-06-30 is due but not flagged {flag}")
    assert late["duplicates"]["status"] == "pass"

    lake(f"day=2026-06-30/{flag}")
    assert outcome(project.check()["duplicates"]) == ("fail", 1, ["2026-06-30"])
    loading.unlink()
    assert project.check()["zero_rows"]["details"] == {"missing": [], "empty": ["2026-06-30"]}
    assert wait("2026-06-30") == 1


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2024-01-20", "2024-01-21", "2024-01-22"], {"every": "day"}),
        (["2024-01-09", "2024-01-16", "2024-01-30"], {"every": "week", "weekday": "tuesday"}),
        (["20240101", "20240201", "20240301"], {"every": "month", "format": "%Y%m%d"}),
        (["2024-01"], {"every": "month", "format": "%Y-%m"}),
    ],
)
def test_keys_tell_how_often_partitions_come(values, expected):
    assert hive.setting_for([{"snapshot": value} for value in values]).items() >= expected.items()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"path": "ftp://host/lake"}, "s3://bucket/prefix"),
        ({"path": "s3://key:hunter2@bucket"}, "s3://bucket/prefix"),
        ({"path": "lake", "endpoint": "http://127.0.0.1"}, "only when"),
        ({"path": "s3://bucket", "endpoint": "http://me:hunter2@127.0.0.1"}, "a server's URL"),
    ],
)
def test_bad_locations_are_refused(tmp_path, settings, complaint):
    done = watch(Project(tmp_path, {"type": "parquet", **settings})).invoke("validate")
    assert done.exit_code == 2
    assert complaint in done.output
    assert "hunter2" not in done.output


def test_cloud_storage(tmp_path, lake):
    lake("day=2026-06-29/x=1/_SUCCESS")
    lake("day=2026-06-30/x=1/a [1].parquet", id=[1, 1])
    lake("day=2026-06-30/_SUCCESS")
    endpoint = f"http://127.0.0.1:{(port := free_port())}"
    ready = answers(f"{endpoint}/b/b/o")
    with running(
        [sys.executable, gcs.__file__, port], log=tmp_path / "log", ready=ready, cwd=tmp_path
    ):
        source = {"type": "parquet", "path": "gs://b/lake", "endpoint": endpoint, "anonymous": True}
        table = {"name": "*", "partition": {**DAYS, "ready_flag": "_SUCCESS"}, "checks": CHECKS}
        project = Project(tmp_path, source).configure(table)
        first, idle = project.check(), project.check()
    assert outcome(first["duplicates"]) == ("fail", 1, ["2026-06-30"]), first.results
    assert first["zero_rows"]["details"] == {"missing": [], "empty": ["2026-06-29"]}
    assert (idle.results, idle.cost["queries"]) == (first.results, 0)


def test_a_large_table_of_small_files_is_read_once(project, lake, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL_ROWS", 0)
    for day in (29, 30):
        lake(f"day=2026-06-{day}/a.parquet", id=[1, 2])
    assert project.check().cost["queries"] == 1
    lake("day=2026-06-30/b.parquet", id=[2])
    assert outcome(project.check()["duplicates"]) == ("fail", 1, ["2026-06-30"])
