"""A new process takes up the last one's results, for as long as they hold."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pyarrow as pa
import pytest

from tablewatch.checks.schema import Schema
from tablewatch.monitor.engines.billing import Billing
from tablewatch.monitor.engines.duckdb.engine import DuckDBEngine
from tablewatch.monitor.model.budget import Budget
from tablewatch.monitor.runner import stored_results
from tablewatch.monitor.store import records
from tests.monitor.runner.test_segments import BY_COUNTRY, Shop
from tests.project import Project
from tests.warehouses import ParquetWarehouse

LATER = "2026-07-01T13:30Z"
LEARNED = {"partition": {"column": "day", "due_after": "auto"}, "loaded_at": "ts"}
BY_AGE = {"type": "freshness", "by": "country", "column": "ts", "max_age": "25h"}


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def is_judged(shop, *arguments, at=LATER):
    with patch.object(records, "load", wraps=records.load) as load:
        shop.check(*arguments, at=at)
    return any(call.args[1] for call in load.call_args_list)


def sql(shop, statement):
    with closing(sqlite3.connect(shop.folder / ".tablewatch/state.db")) as store, store:
        return store.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("checks", "settings"),
    [
        ((), {}),
        ((), LEARNED),
        ((), {"timezone": "Asia/Kolkata", "where": "id > 5"}),
        (("freshness", "row_count", "profile"), {"partition": None}),
        ((BY_AGE, BY_COUNTRY), {}),
        ((BY_AGE, {"type": "freshness", "name": "seen", "by": "country"}), {"hide_values": True}),
    ],
)
def test_they_are_those_that_judging_again_would_give(shop, checks, settings):
    shop.run("DELETE FROM sales WHERE country = 'Brazil' AND day = '2026-06-30'")
    shop.configure({"name": "main.sales", "partition": {"column": "day"}, **settings})
    if checks:
        shop.watch(*checks, **settings)
    shop.check(at="2026-07-01T13:15Z")
    assert not is_judged(shop)
    restored = shop.check(at=LATER)
    sql(shop, "DELETE FROM last_results")
    assert json.dumps(restored.results) == json.dumps(shop.check(at=LATER).results)


def test_time_alone_can_make_them_fail(shop):
    assert shop.watch(BY_AGE).check()["freshness"]["status"] == "pass"
    assert not is_judged(shop)
    assert shop.check(at=LATER)["freshness"]["status"] == "fail"


@pytest.mark.parametrize(
    "change",
    [
        lambda shop: shop.run("UPDATE sales SET amount = 0"),
        lambda shop: shop.watch({"type": "lost_rows", "max_ratio": 0.1}),
        lambda shop: shop.watch("lost_rows", where="id > 5"),
        lambda shop: shop.invoke("accept", "sales", "--partition", "2026-06-30", "--reason", "ok"),
    ],
)
def test_a_change_has_the_table_judged_again(shop, change):
    shop.watch("lost_rows").check()
    change(shop)
    assert is_judged(shop)
    assert not is_judged(shop)


def test_so_do_a_rescan_another_day_an_earlier_time_and_an_upgrade(shop, monkeypatch):
    shop.watch("row_count").check()
    assert is_judged(shop, "--rescan")
    assert is_judged(shop, at="2026-07-01T11:00Z")
    assert is_judged(shop, at="2026-07-02T12:00Z")
    monkeypatch.setattr(stored_results, "_code", lambda: "newer")
    sql(shop, 'UPDATE last_results SET document = \'{"in": "an older format"}\'')
    assert is_judged(shop, at="2026-07-02T12:00Z")


def test_a_column_that_the_source_comes_to_mark_as_sensitive_is_no_longer_named(shop, monkeypatch):
    shop.run("DELETE FROM sales WHERE country = 'Brazil' AND day = '2026-06-30'")
    assert "Brazil" in shop.watch(BY_COUNTRY).check()["row_count"]["message"]
    unmarked = DuckDBEngine.layout

    def marked(*arguments, **named):
        layout = unmarked(*arguments, **named)
        fields = tuple(replace(field, sensitive=True) for field in layout.facts.schema.fields)
        return replace(layout, facts=replace(layout.facts, schema=Schema(fields)))

    monkeypatch.setattr(DuckDBEngine, "layout", marked)
    assert "Brazil" not in json.dumps(shop.check().results)
    assert "Brazil" not in str(sql(shop, "SELECT document FROM last_results"))


def test_taking_them_up_counts_as_a_look_at_the_table(shop):
    shop.watch("row_count").check()
    shop.check(at=LATER)
    assert sql(shop, "SELECT at FROM last_passes") == [("2026-07-01 13:30:00.000000",)]


def test_a_table_that_refers_to_another_is_judged_again_only_when_either_changes(tmp_path):
    warehouse = ParquetWarehouse(tmp_path)
    warehouse.write("users", pa.table({"id": [1, 2]}))
    warehouse.write("orders", pa.table({"user": [1, 2]}))
    refers = {"type": "references", "column": "user", "table": "users", "to": "id"}
    project = Project(tmp_path, warehouse.source).configure({"name": "orders", "checks": [refers]})
    assert project.check()["references"]["status"] == "pass"
    assert not is_judged(project)
    shutil.rmtree(warehouse.path / "users")
    assert project.check(at=LATER)["references"]["status"] == "error"
    warehouse.write("users", pa.table({"id": [1]}))
    assert project.check(at=LATER)["references"]["status"] == "fail"
    assert not is_judged(project)


def test_a_partition_that_was_flagged_ahead_of_time_is_judged_once_it_begins(tmp_path):
    warehouse = ParquetWarehouse(tmp_path)
    warehouse.write("t", pa.table({"day": ["2026-06-30", "2026-07-01"], "id": [1, None]}), "day")
    for folder in (warehouse.path / "t").iterdir():
        (folder / "_SUCCESS").touch()
    partition = {"column": "day", "ready_flag": "_SUCCESS", "due_after": "6h"}
    table = {"name": "t", "partition": partition, "checks": [{"type": "not_null", "column": "id"}]}
    project = Project(tmp_path, warehouse.source).configure(table)
    assert project.check(at="2026-06-30T23:00Z")["not_null"]["status"] == "pass"
    assert project.check(at="2026-07-01T01:00Z")["not_null"]["status"] == "fail"


def test_a_follow_up_that_was_put_off_is_taken_by_the_next_process(shop, monkeypatch):
    shop.run("DELETE FROM sales WHERE country = 'Brazil' AND day = '2026-06-30'")
    shop.watch("row_count")
    with monkeypatch.context() as nearly_spent:
        nearly_spent.setattr(Billing, "budget", lambda _: Budget(spent=9, limit=10))
        assert "Brazil" not in shop.check()["row_count"]["message"]
    assert "Brazil" in shop.check()["row_count"]["message"]
    assert not is_judged(shop)
