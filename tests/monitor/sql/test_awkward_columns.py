"""Columns as pandas and other writers really make them, through the command line."""

import pyarrow as pa
import pytest

from tests.project import Project
from tests.warehouses import DuckDBWarehouse, ParquetWarehouse

LAST_INSTANTS = """
SELECT day || ' 23:59:59.9999996' AS written, 'secret@example.com' AS email
FROM unnest(['2026-06-28', '2026-06-29', '2026-06-30']) days(day)
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, DuckDBWarehouse(tmp_path).source)


def create(project, time):
    with DuckDBWarehouse(project.folder).connect() as connection:
        connection.execute(f"CREATE TABLE t AS SELECT {time} AS ts, email FROM ({LAST_INSTANTS})")
        connection.execute("CREATE TABLE whole AS FROM t")


@pytest.mark.parametrize(
    ("time", "format"),
    [
        ("written::TIMESTAMP_NS", None),
        ("(written || 'Z')::TIMESTAMPTZ_NS", None),
        ("written[:26]::TIMESTAMP", None),
        ("(written[:26] || 'Z')::TIMESTAMPTZ", None),
        ("written[:23]::TIMESTAMP_MS", None),
        ("written[:19]::TIMESTAMP_S", None),
        ("written[:26]", None),
        ("epoch(written[:26]::TIMESTAMP)", "epoch_seconds"),
        ("replace(written[:10], '-', '')::DOUBLE", "%Y%m%d"),
    ],
)
def test_the_last_instant_of_a_day_is_in_that_day(project, time, format):
    create(project, time)
    partition = {"column": "ts", "format": format, "lookback": 3}
    checks = [{"type": "row_count", "min": 1, "max": 1}, {"type": "freshness", "max_age": "13h"}]
    report = project.configure({"name": "t", "partition": partition, "checks": checks}).check()
    assert report.exit_code == 0, report.results
    assert report["freshness"]["value"] == pytest.approx(43_200, abs=1)
    assert project.invoke("diff", "t", "whole").exit_code == 0


@pytest.mark.parametrize("where", ["timezone(email, ts) > ts", "regexp_matches('', email || '(')"])
def test_an_error_about_a_row_does_not_quote_it(project, where):
    create(project, "written::TIMESTAMP")
    report = project.configure({"name": "t", "where": where, "checks": ["zero_rows"]}).check()
    assert report["zero_rows"]["status"] == "error"
    assert "secret" not in report["zero_rows"]["message"]


def test_an_error_about_a_file_names_it_and_quotes_no_row(tmp_path):
    lake = ParquetWarehouse(tmp_path)
    lake.write("t", pa.table({"email": pa.array([b"secr\xe9t@example.com"]).view(pa.string())}))
    table = {"name": "t", "checks": [{"type": "duplicates", "key": "email"}]}
    message = Project(tmp_path, lake.source).configure(table).check()["duplicates"]["message"]
    assert ("part-0.parquet" in message, "example" in message) == (True, False)


def test_a_check_that_needs_an_absent_partition_setting_errs_alone(project):
    create(project, "written::TIMESTAMP")
    reconcile = {"type": "reconcile", "table": "whole"}
    report = project.configure(
        {"name": "t", "partition": {"column": "ts"}, "checks": [reconcile, "freshness"]},
        {"name": "whole", "checks": [{"type": "sql", "query": "SELECT {{ start }}"}, "zero_rows"]},
    ).check()
    assert report["freshness"]["status"] == report["zero_rows"]["status"] == "pass"
    for name in ("reconcile", "sql"):
        assert report[name]["status"] == "error"
        assert 'has no "partition"' in report[name]["message"]


@pytest.mark.parametrize("column", ["ts", "meta.ts"])
def test_a_parquet_file_with_zoned_nanoseconds(tmp_path, column):
    ts = pa.array([1_782_863_999_999_999_600], pa.timestamp("ns", "UTC"))
    lake = ParquetWarehouse(tmp_path)
    lake.write("t", pa.table({"ts": ts, "meta": pa.StructArray.from_arrays([ts], ["ts"])}))
    table = {"name": "t", "partition": {"column": column, "lookback": 1}}
    report = Project(tmp_path, lake.source).configure(table).check()
    assert report.exit_code == 0, report.results
    assert report["freshness"]["value"] == 43_200


def test_hours_cannot_be_reconciled_with_a_table_of_dates(project):
    create(project, "written::TIMESTAMP")
    with DuckDBWarehouse(project.folder).connect() as connection:
        connection.execute("ALTER TABLE whole ALTER ts TYPE DATE")
    checks = [{"type": "reconcile", "table": "whole"}]
    result = project.configure(
        {"name": "t", "partition": {"column": "ts", "every": "hour"}, "checks": checks},
        {"name": "whole", "partition": {"column": "ts"}},
    ).check()["reconcile"]
    assert (result["status"], "only tells the day" in result["message"]) == ("error", True)
