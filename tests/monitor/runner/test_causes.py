"""What follow-ups say and leave unsaid, what they cost and store, and the rows that are shown."""

import random
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from tablewatch.checks.causes.gaps import Split
from tablewatch.checks.symptoms import symptoms_of
from tablewatch.checks.traits import ReadPolicy
from tablewatch.monitor.config import loader
from tablewatch.monitor.engines.backoff import TimedOut, TimeoutBackoff
from tablewatch.monitor.engines.billing import Billing
from tablewatch.monitor.engines.duckdb.engine import DuckDBEngine
from tablewatch.monitor.engines.embedded import batches, large_keys
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.scan import ScanResult
from tablewatch.monitor.model.budget import Budget
from tablewatch.monitor.model.errors import SourceError, Unreachable
from tablewatch.monitor.runner.closer_look import query_for
from tablewatch.monitor.runner.runner import Runner
from tablewatch.monitor.store.database import Store
from tests.cause_contract import BY_DAY, LAST, VISITS, visits, without
from tests.contract import NOW
from tests.project import Project
from tests.warehouses import DuckDBWarehouse

BOUNDED = {"type": "row_count", "min": 450, "max": 500}
STATUSES = {"type": "accepted_values", "column": "status", "values": ["done"]}
DUPLICATES = {"type": "duplicates", "key": ["id"]}


class Shop:
    """One table in DuckDB, and a runner that keeps only its store between passes."""

    def __init__(self, folder):
        self.warehouse = DuckDBWarehouse(folder)
        self.project = Project(folder, self.warehouse.source)
        self.store = Store(str(folder / "kept.db"))

    def load(self, rows, *checks, **settings):
        name = self.warehouse.write("visits", pa.Table.from_pylist(rows, VISITS))
        self.project.configure({"name": name, "partition": BY_DAY, "checks": checks, **settings})
        return self

    def run(self, **options):
        config = loader.load(self.project.path)
        self.runner = Runner(config.sources, self.store)
        (run,) = self.runner.run(config.tables, NOW, **options)
        return run

    def cause(self):
        (result,) = self.run().results
        assert not result.status.well
        return result.message.rpartition("; ")[2]

    def shown(self):
        run = self.run()
        (check,), (result,) = run.table.checks, run.results
        assert not result.status.well
        symptom = symptoms_of(result)[:1]
        sql = query_for(self.runner, run.table, check, result.partitions, NOW, *symptom)
        with self.warehouse.connect() as connection:
            return connection.sql(sql).to_arrow_table().to_pylist()

    def stored(self):
        with self.store.read() as connection:
            return str(connection.exec_driver_sql("SELECT * FROM measurements").all())


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    with closing(shop.store):
        yield shop


@pytest.fixture
def follow_ups(monkeypatch):
    """The scans that follow-ups sent to the engine."""
    sent, measure = [], DuckDBEngine.measure

    def watched(engine, scans, advance):
        sent.extend(scan for scan in scans if scan.is_follow_up)
        return measure(engine, scans, advance)

    monkeypatch.setattr(DuckDBEngine, "measure", watched)
    return sent


def no_ios(rows=None):
    return without(rows or visits(), lambda row: row["platform"] == "ios")


def with_status(value, number):
    rows = visits([30])
    return [{**row, "status": value} for row in rows[:number]] + rows[number:]


@pytest.mark.parametrize(
    ("is_lost", "cause"),
    [
        (
            lambda r: r["platform"] == "ios" and r["id"] % 80,
            "100% of the shortfall is platform = ios",
        ),
        (
            lambda r: r["platform"] == "ios" or r["id"] % 30 == 2,
            "92% of the shortfall is platform = ios",
        ),
        (lambda r: r["platform"] != "web", "100% of the shortfall is platform = ios or android"),
        (lambda r: r["ts"].hour >= 14, "nothing after 14:00"),
        (lambda r: (r["ts"].hour, r["ts"].minute) >= (13, 10), "nothing after 14:00"),
        (lambda r: r["ts"].hour < 6, "nothing before 06:00"),
        (lambda r: 9 <= r["ts"].hour < 13, "nothing between 09:00 and 13:00"),
        (
            lambda r: r["ts"].hour >= 12 and r["ts"].minute > 4,
            "100% of the shortfall is after 12:00",
        ),
        (lambda r: r["id"] % 2, "expected 450 to 500"),
    ],
)
def test_where_the_rows_went(shop, is_lost, cause):
    assert shop.load(without(visits(), is_lost), BOUNDED).cause() == cause


def test_where_extra_rows_came_from(shop):
    extra = [row for row in visits([30]) if row["platform"] == "web"]
    assert shop.load(visits() + extra, BOUNDED).cause() == "100% of the excess is platform = web"
    assert shop.load(visits() + visits([30]), BOUNDED).cause() == "expected 450 to 500"


def test_times_are_on_the_tables_clock(shop):
    rows = without(visits(range(22, 31)), lambda row: row["ts"].hour >= 9)
    shop.load(rows, BOUNDED, timezone="Asia/Kolkata", partition={**BY_DAY, "column": "ts"})
    assert shop.cause() == "nothing after 14:00"  # the last row is from 08:19 UTC


def test_a_learned_count_is_explained_by_one_query(shop, follow_ups):
    run = shop.load(no_ios(visits(range(1, 31))), "row_count").run()
    assert run.results[0].message.endswith("; 100% of the shortfall is platform = ios")
    (scan,) = follow_ups
    read = {span.label for spans in scan.needs.values() for span in spans}
    assert read == {"2026-06-16", "2026-06-23", "2026-06-30"}
    assert run.cost.queries == 2


def test_an_even_loss_is_never_blamed_on_a_part():
    chance = random.Random(1)
    for _ in range(300):
        weights = [chance.paretovariate(1) for _ in range(chance.randint(2, 12))]
        rows = chance.choice([70, 400, 2_000])
        sizes = [int(rows * chance.choice([0.2, 0.6, 1.5])), rows, rows]
        drawn = (chance.choices(range(len(weights)), weights, k=size) for size in sizes)
        now, *usual = ({part: each.count(part) for part in set(each)} for each in drawn)
        split = Split(now, sizes[0], usual, sizes[1:])
        assert split.sharpest([part] for part in split.expected) is None


def test_a_value_that_changes_each_day_is_no_cause(shop):
    rows = [{**row, "status": f"run {row['day'].day}"} for row in visits()]
    assert shop.load(without(rows, lambda r: r["id"] % 2), BOUNDED).cause() == "expected 450 to 500"


@pytest.mark.parametrize("has_fingerprint", [True, False])
def test_a_lasting_failure_is_paid_for_once(shop, follow_ups, monkeypatch, has_fingerprint):
    if not has_fingerprint:
        monkeypatch.setattr(Layout, "fingerprint", None)
    shop.load(no_ios(), BOUNDED)
    assert shop.cause() == shop.cause() == "100% of the shortfall is platform = ios"
    assert len(follow_ups) == 1
    shop.load(without(visits(), lambda row: row["platform"] == "android"), BOUNDED)
    assert shop.cause() == "100% of the shortfall is platform = android"
    assert {span.label for spans in follow_ups[1].needs.values() for span in spans} == {str(LAST)}


def test_no_follow_up_on_a_pass_in_a_wait_or_for_an_absent_partition(shop, follow_ups):
    assert shop.load(visits(), BOUNDED, STATUSES, DUPLICATES).run().status.well
    assert not shop.load(no_ios(), BOUNDED).run(partition=str(LAST)).status.well
    assert not shop.load(visits([23, 29]), BOUNDED).run().status.well
    assert not follow_ups


def test_a_billed_live_table_is_followed_up_once_for_a_failure(shop, follow_ups):
    check = {**STATUSES, "values": ["gone"]}
    shop.load(visits([30]), check, kind="live", window="3h", partition={"column": "ts"})
    config = loader.load(shop.project.path)
    (table,), runner = config.tables, Runner(config.sources, shop.store)
    billed = table.replace(traits=table.traits._replace(reads=ReadPolicy()))
    runs = [runner.run([billed], datetime(2026, 6, 30, hour, tzinfo=UTC)) for hour in (12, 13)]
    assert [run.status for (run,) in runs] == ["fail", "fail"]
    assert len(follow_ups) == 1


def test_a_follow_up_that_times_out_holds_up_no_check(shop, follow_ups):
    shop.load(no_ios(), BOUNDED).run()
    (scan,), state = follow_ups, shop.runner.engines.get("main").state
    own = replace(scan, is_follow_up=False)

    def backoff():
        return TimeoutBackoff(state, timedelta(minutes=1), [scan, own], lambda: NOW)

    backoff().record(scan, ScanResult.failed(scan, TimedOut("too slow")))
    backoff().enforce(own)
    with pytest.raises(SourceError, match="next try"):
        backoff().enforce(scan)


def test_a_follow_up_leaves_half_of_the_days_cap_to_the_checks(shop, follow_ups, monkeypatch):
    monkeypatch.setattr(Billing, "budget", lambda _: Budget(51, 100))
    assert shop.load(no_ios(), BOUNDED).cause() == "expected 450 to 500"
    assert not follow_ups


@pytest.mark.parametrize("error", [Unreachable("gone"), KeyError("a bug")])
def test_a_follow_up_that_fails_changes_no_verdict(shop, monkeypatch, error):
    measure = DuckDBEngine.measure

    def failing(engine, scans, advance):
        if scans[0].is_follow_up:
            raise error
        return measure(engine, scans, advance)

    monkeypatch.setattr(DuckDBEngine, "measure", failing)
    run = shop.load(no_ios(), BOUNDED).run()
    assert (run.status, run.unreachable) == ("fail", False)
    assert run.results[0].message == "288 rows in 2026-06-30; expected 450 to 500"


@pytest.mark.parametrize(
    ("value", "number", "settings"),
    [
        ("on_hold", 188, {"hide_values": ["status"]}),
        ("on_hold", 188, {"hide_values": True}),
        ("on_hold", 29, {}),
        ("ada@example.com", 188, {}),
    ],
)
def test_a_value_that_may_not_be_shown_is_not_stored(shop, value, number, settings):
    rows = visits([30]) + with_status(value, number)[:number]
    run = shop.load(rows, STATUSES, **settings).run()
    assert run.status == "fail"
    assert value not in str(run.results) + shop.stored()


def test_only_the_common_offenders_are_named_and_none_among_many_values(shop):
    rows = with_status("on_hold", 40) + with_status("odd", 3)[:3]
    assert shop.load(rows, STATUSES).cause() == "40 rows with status on_hold"
    assert "odd" not in shop.stored()
    rows += [{**rows[0], "status": f"s{n}"} for n in range(100)]
    assert shop.load(rows, STATUSES).cause() == "expected none"


def test_a_category_is_counted_where_it_is_rare_too(shop):
    few = [{**row, "status": "on_hold"} for row in visits([29])[:5]]
    assert shop.load(with_status("on_hold", 40) + few, STATUSES).cause() == (
        "45 rows with status on_hold"
    )
    rows = without(visits(), lambda row: row["platform"] == "ios" and row["id"] % 80)
    (finding,) = shop.load(rows, BOUNDED).run().results[0].details["findings"]
    assert finding["value"] == pytest.approx(6 / 294, rel=0.001)


def test_hiding_a_column_takes_back_its_values(shop):
    assert "ios" in shop.load(no_ios(), BOUNDED).cause()
    assert shop.load(no_ios(), BOUNDED, hide_values=["platform"]).cause() == "expected 450 to 500"
    assert "ios" not in shop.stored()


@pytest.mark.parametrize(
    ("changes", "check", "cause"),
    [
        ({}, DUPLICATES, "the copies are identical, as after a double load"),
        ({"status": "x", "paid": None}, DUPLICATES, "the copies differ in status and paid"),
        ({"ts": None}, {"type": "duplicates", "ignore_columns": ["ts"]}, "the copies differ in ts"),
        (
            {},
            {"type": "duplicates", "ignore_columns": []},
            "the copies are identical, as after a double load",
        ),
        ({"day": date(2026, 6, 23)}, {**DUPLICATES, "scope": "table"}, "the copies differ in day"),
        ({"day": date(2026, 6, 29)}, {**DUPLICATES, "scope": "window"}, "the copies differ in day"),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_how_copies_differ(shop, monkeypatch, is_large, changes, check, cause):
    if is_large:
        monkeypatch.setattr(batches, "_SMALL_ROWS", 0)
        monkeypatch.setattr(large_keys, "_MOST_COUNTED", 0)
    copy = {**visits([30])[0], **changes}
    assert shop.load([*visits(), copy], check).cause() == cause


def test_a_large_table_compares_only_the_rows_whose_hashes_repeat(shop, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL_ROWS", 0)
    monkeypatch.setattr(large_keys, "_MOST_COUNTED", 0)
    monkeypatch.setattr(large_keys, "_CHUNK_ROWS", 1)
    statements, execute = [], DuckDBEngine.execute
    monkeypatch.setattr(
        DuckDBEngine,
        "execute",
        lambda e, sql, *rest: statements.append(sql) or execute(e, sql, *rest),
    )
    copies = [visits([29])[0], {**visits([30])[0], "status": "x"}]
    cause = shop.load([*visits(), *copies], DUPLICATES).cause()
    assert cause == "the copies of 1 key are identical, and the rest differ in status"
    assert statements[-1].count("HASH(") == 2


def test_a_flood_of_copies_is_explained_by_its_newest_partition(shop, monkeypatch):
    monkeypatch.setattr("tablewatch.checks.causes.copies.MOST_SURPLUS", 1)
    copies = [visits([29])[0], visits([30])[0]]
    cause = shop.load([*visits(), *copies], DUPLICATES).cause()
    assert cause == "in 2026-06-30, the copies are identical, as after a double load"


def test_the_query_for_missing_rows_shows_the_last_that_came(shop):
    stopped = datetime(2026, 6, 23, 23, 19, tzinfo=UTC)
    for check in ("zero_rows", {"type": "freshness", "column": "ts", "max_age": "1h"}):
        assert shop.load(visits([23]), check).shown()[0]["ts"] == stopped
    shown = shop.load(no_ios(), BOUNDED).shown()
    assert {(row["platform"], row["day"].day) for row in shown} == {("ios", 29)}
    shown = shop.load(without(visits(), lambda row: row["ts"].hour >= 14), BOUNDED).shown()
    assert shown[0]["ts"] == datetime(2026, 6, 30, 13, 19, tzinfo=UTC)


def test_the_query_for_lost_rows_shows_what_is_left_of_an_old_partition(shop):
    shop.load(visits([22, 23, 24, 29, 30]), "lost_rows").run()
    left = visits([23])[:3]
    assert shop.load(visits([22, 24, 29, 30]) + left, "lost_rows").shown() == left[::-1]


def test_the_query_shows_whole_duplicates_and_the_column_that_broke_a_rule(shop):
    rows = visits()
    shown = shop.load([*rows, rows[-1]], DUPLICATES).shown()
    assert shown == [{**rows[-1], "tablewatch_copies": 2}] * 2
    rows[-1]["status"] = None
    assert shop.load(rows, {"type": "not_null", "column": ["id", "status"]}).shown() == rows[-1:]


def test_the_query_shows_the_rows_behind_a_profile_finding(shop):
    rows = visits(range(1, 31))
    for row in rows[-90:]:
        row["status"] = None
    shown = shop.load(rows, {"type": "profile", "columns": ["status"]}).shown()
    assert shown == rows[:-91:-1]
