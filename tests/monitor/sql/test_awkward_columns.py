"""Columns as pandas and other writers really make them, through the command line."""

import re

import pyarrow as pa
import pytest

from tablewatch.monitor.runner import planner, stored_results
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


def check_one(project, select, checks, **settings):
    with DuckDBWarehouse(project.folder).connect() as connection:
        connection.execute(f"CREATE OR REPLACE TABLE t AS {select}")
    checks = [{"name": str(number), **check} for number, check in enumerate(checks)]
    report = project.configure({"name": "t", "checks": checks, **settings}).check()
    return [r["message"] if r["value"] is None else r["value"] for r in report.results]


@pytest.mark.parametrize(
    ("type_", "faults"),
    [("TIMESTAMP_NS", [0, 1, 0, 0]), ("TIMESTAMPTZ_NS", [0, 1, 0, 0]), ("TIMESTAMP", [1, 0, 1, 0])],
)
def test_nanoseconds_are_kept(project, type_, faults):
    time = "2026-06-30 01:02:03.123456"
    checks = [
        {"type": "accepted_values", "column": "ts", "values": [f"{time}289"]},
        {"type": "range", "column": "ts", "max": f"{time}288"},
        {"type": "range", "column": "ts", "min": f"{time}289"},
        {"type": "range", "column": "ts", "min": "1500-01-01", "max": "9000-01-01"},
    ]
    zone = "Z" if "TZ" in type_ else ""
    assert check_one(project, f"SELECT '{time}289{zone}'::{type_} AS ts", checks) == faults


@pytest.mark.parametrize("type_", ["TEXT", "TEXT COLLATE NOCASE", "ENUM('a', 'A')"])
def test_letter_case_counts_in_every_check(project, type_):
    with DuckDBWarehouse(project.folder).connect() as connection:
        for name, second in (("t", "A"), ("other", "a")):
            connection.execute(f"CREATE TABLE {name} (n INT, c {type_})")
            connection.execute(f"INSERT INTO {name} VALUES (1, 'a'), (2, '{second}')")
    checks = [
        {"type": "accepted_values", "column": "c", "values": ["a", "stranger"]},
        {"type": "pattern", "column": "c", "regex": "a"},
        {"type": "range", "column": "c", "min": "a"},
        {"type": "row_count", "min": 1, "sample": {"column": "c", "values": ["a"]}},
        {"type": "duplicates", "key": "c"},
    ]
    report = project.configure({"name": "t", "checks": checks}).check()
    assert [result["value"] for result in report.results] == [1, 1, 1, 1, 0]
    assert project.invoke("diff", "t", "other", "--key", "n").exit_code == 1
    assert project.invoke("diff", "t", "other").exit_code == 1


def test_a_failing_range_of_floats_says_that_nan_counts(project):
    check_one(project, "SELECT 'nan'::DOUBLE AS x", [{"type": "range", "column": "x", "min": 0}])
    assert "NaN is in no range" in project.check().results[0]["message"]


def test_impossible_dates_among_the_numbers_are_counted_apart(project):
    select = "SELECT unnest([20260630, 20260631, 20260231, 19000100]) AS day"
    partition = {"column": "day", "format": "%Y%m%d", "due_after": "0s"}
    check_one(project, select, [{"type": "freshness"}], partition=partition)
    assert project.check().results[0]["details"]["unreadable_rows"] == 3


def test_a_uuid_has_no_letter_case(project):
    uuid = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    checks = [{"type": "accepted_values", "column": "id", "values": [uuid, "stranger"]}]
    assert check_one(project, f"SELECT '{uuid}'::UUID AS id", checks) == [0]


@pytest.mark.parametrize("type_", ["TIMESTAMPTZ", "TIMESTAMPTZ_NS"])
def test_conditions_tell_the_time_in_the_tables_zone(project, type_):
    conditions = [
        "ts::DATE = '2026-06-30' AND strftime(ts, '%d %H') = '30 22' AND day(ts) = 30",
        "date_part('hour', t.ts) = 22 AND dayname(ts) = 'Tuesday'",
        "date_trunc('day', ts) = TIMESTAMPTZ '2026-06-30 04:00Z'",
        "date_trunc('month', ts)::DATE = '2026-06-01'",
        "date_diff('day', DATE '2026-06-30', ts) = 0 AND datediff('month', wall, ts) = 0",
        "ts BETWEEN '2026-06-30 21:00' AND '2026-07-01'",
        "ts::TIMESTAMP = wall AND ts = wall AND wall::DATE = '2026-06-30'",
        "(wall AT TIME ZONE 'UTC') = TIMESTAMPTZ '2026-06-30 22:00Z'",
        "to_timestamp(1782871200)::DATE = '2026-06-30'",
        "current_date = (now() AT TIME ZONE 'America/New_York')::DATE",
    ]
    select = f"SELECT '2026-07-01 02:00:00Z'::{type_} AS ts, TIMESTAMP '2026-06-30 22:00' AS wall"
    checks = [{"type": "row_count", "min": 1, "where": each} for each in conditions]
    assert check_one(project, select, checks, timezone="America/New_York") == [1] * len(checks)


def test_placeholders_in_counts_since_1970(project):
    select = f"""SELECT unnest([1782905400, {2**63 - 1}]) AS n,
        unnest(['1782905400', 'n/a']) AS text,
        unnest([1782905400, 'nan'::DOUBLE]) AS x"""
    fresh = {"type": "freshness", "format": "epoch_seconds", "max_age": "1h"}
    checks = [{**fresh, "column": column} for column in ("n", "text", "x")]
    assert check_one(project, select, checks) == [1_800] * 3


def test_a_date_beyond_all_timestamps_is_in_the_future(project):
    select = "SELECT unnest([DATE '2026-06-30', DATE '5000000-01-01', DATE 'infinity']) AS d"
    checks = [{"type": "freshness", "column": "d", "max_age": "1d"}]
    assert check_one(project, select, checks) == [43_200]


@pytest.mark.parametrize(
    ("a", "same", "rounded"),
    [
        ("unnest([2, 9007199254740993])", "unnest([2, 9007199254740992])", "::DOUBLE"),
        (
            "unnest(['2026-06-30 01:02:03.5', '2026-06-30 01:02:03.123456289'])::TIMESTAMP_NS",
            "unnest(['2026-06-30 01:02:03.5', '2026-06-30 01:02:03.123456'])",
            "::TIMESTAMPTZ",
        ),
    ],
)
def test_a_diff_sees_precision_that_a_new_type_lost(project, a, same, rounded):
    with DuckDBWarehouse(project.folder).connect() as connection:
        connection.execute(f"CREATE TABLE a AS SELECT {a} AS v")
        connection.execute(f"CREATE TABLE b AS SELECT {same}{rounded} AS v")
    shown = project.configure({"name": "a"}).invoke("diff", "a", "b").stdout
    assert re.search(r"all +2 +2 +1 +1 +0", shown), shown


@pytest.mark.parametrize(
    ("check", "queries"),
    [
        ({"type": "range", "column": "x", "min": 0}, 1),
        ({"type": "range", "column": "x", "min": 0, "max": 9}, 0),
        ({"type": "row_count", "min": 1, "where": "ts::DATE > '2026-01-01'"}, 1),
        ({"type": "row_count", "min": 1, "where": "x > 0"}, 0),
        ({"type": "freshness", "column": "ts", "max_age": "1d"}, 0),
    ],
)
def test_only_cells_that_were_wrong_are_measured_again(project, monkeypatch, check, queries):
    with monkeypatch.context() as earlier:
        earlier.setattr(planner, "revision", lambda *_: "")
        earlier.setattr(stored_results, "_code", lambda: "earlier")
        select = "SELECT 1.5::DOUBLE AS x, TIMESTAMPTZ '2026-07-01 02:00Z' AS ts"
        check_one(project, select, [check], timezone="Asia/Tokyo")
    assert project.check().cost["queries"] == queries


def test_a_live_window_that_ends_in_the_repeated_hour_may_hold_more(project):
    select = """SELECT timezone('America/New_York',
        TIMESTAMPTZ '2026-11-01 07:20Z' - to_minutes(range)) AS ts FROM range(40 * 24 * 60)"""
    check_one(project, select, [{"type": "zero_rows"}])
    table = {"name": "t", "kind": "live", "partition": {"column": "ts"}, "checks": ["row_count"]}
    report = project.configure({**table, "timezone": "America/New_York"}).check(
        at="2026-11-01T07:20Z"
    )
    assert (report["row_count"]["status"], report["row_count"]["value"]) == ("pass", 110)
