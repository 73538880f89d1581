"""What a report says of incidents, and for how long."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.stored import read
from tablewatch.monitor.triage.respond import acknowledge, note
from tests.monitor.reliability.watch import Watch, daily

TODAY = "2026-07-01"


def stored(watch):
    with watch.store.read() as connection:
        return read(connection, Incident)


def test_times_are_means_by_table_owner_and_tier(watch):
    watch.watch(daily("orders", owners=["ann", "bo"], tier=1), daily("users", owners=["bo"]))
    watch.report("fail", "orders", "users").skip(minutes=10)
    acknowledge(watch.by("ann"), 1)
    watch.follow_actions()
    watch.skip(minutes=50).report("pass", "orders").skip(hours=2).report("pass", "users")
    found = watch.skip(hours=3).report("fail", "users").reliability(TODAY)
    assert (found.total.incidents, found.total.acknowledged, found.total.recovered) == (3, 1, 2)
    assert found.total.time_to_acknowledge == timedelta(minutes=10)
    hours = {each.name: each.time_to_recover.seconds / 3600 for each in found.owners + found.tiers}
    assert hours == {"ann": 1, "bo": 2, "1": 1, "none": 3}
    assert found.noisiest == [("users", "zero_rows", 2), ("orders", "zero_rows", 1)]


def test_a_check_that_ended_before_its_incident_is_still_counted(watch):
    watch.watch(daily("orders", checks=["zero_rows", "freshness"])).report("fail", "orders")
    watch.report({"zero_rows": "fail", "freshness": "pass"}, "orders")
    assert [each.check for each in watch.reliability(TODAY).noisiest] == ["freshness", "zero_rows"]


def test_incidents_that_turn_out_to_share_a_cause_count_once(watch):
    watch.watch(daily("raw"), daily("a", upstream="raw"), daily("b", upstream="raw"))
    watch.report("fail", "a", "b").report("fail", "raw")
    assert {t.name for t in watch.reliability(TODAY).tables if t.incidents} == {"raw"}


def test_an_incident_leaves_memory_after_a_week_and_the_store_after_13_months(watch):
    watch.watch(daily("orders")).report("fail", "orders").wait().report("pass", "orders").wait()
    watch.skip(days=390).report("fail", "orders").report("pass", "orders").wait()
    watch.alerts.prune(watch.now)
    assert list(Ledger(watch.store).incidents) == [2]
    note(watch.by("ann"), 1, "a late job")
    watch.follow_actions()
    assert [len(each.timeline) for each in stored(watch)] == [1, 0]
    assert watch.wait().reliability(TODAY).total.incidents == 2

    watch.skip(days=10).alerts.prune(watch.now)
    watch.recorder.prune(watch.now)
    assert [each.id for each in stored(watch)] == [2]
    total = watch.reliability(TODAY, TODAY).total
    assert (total.incidents, total.late) == (0, 0)


def test_the_incidents_of_an_old_store_are_reported(tmp_path):
    script = (Path(__file__).parents[1] / "alerts" / "first_release.sql").read_text()
    recovered = "'$.closed_at', '2026-07-01T13:00:00Z', '$.clear_since', '2026-07-01T13:00:00Z'"
    script += f"UPDATE incidents SET document = json_set(document, {recovered}) WHERE id = 1;"
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(script)
    watch = Watch(str(tmp_path / "old.db"))
    with closing(watch.store):
        found = watch.reliability(TODAY)
    assert (found.total.incidents, found.total.time_to_recover) == (2, timedelta(hours=1))
    assert found.noisiest == [("queued", "zero_rows", 1), ("told", "zero_rows", 1)]
