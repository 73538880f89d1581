"""Which partitions count as good, late, wrong and unknown."""

import random

import pytest
from sqlalchemy import event

from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.reliability.recorder import Recorder
from tablewatch.monitor.reliability.report import report
from tablewatch.monitor.triage.accept import accept_partitions
from tests.monitor.reliability.watch import daily
from tests.monitor.runner.test_arrival import Shop, july
from tests.rota import table

CHECKS = ["zero_rows", {"type": "not_null", "column": "id", "name": "ids"}]
NULLS = {"zero_rows": "pass", "ids": "fail"}


def test_a_partition_counts_once_on_the_day_that_it_ended(watch):
    watch.watch(daily("orders")).hours(30).restart()
    assert watch.hours(42).grades() == {"good": 3}
    assert watch.grades("2026-07-03", "2026-07-03") == {"good": 1}


def test_a_late_partition_stays_late_once_it_has_come(watch):
    watch.watch(daily("orders")).hours(17).hours(3, "fail", partitions=["2026-07-01"])
    assert watch.hours(28).grades() == {"good": 1, "late": 1}


def test_a_partition_that_is_found_wrong_afterwards_is_no_longer_good(watch):
    watch.watch(daily("orders", checks=CHECKS)).hours(48)
    watch.hours(2, NULLS, partitions=["2026-07-01"]).restart()
    assert watch.hours(2, NULLS, partitions=["2026-07-01"]).grades() == {"good": 1, "wrong": 1}


def test_a_warning_is_no_fault(watch):
    watch.watch(daily("orders")).hours(24, "warn", partitions=["2026-07-01"])
    assert watch.grades() == {"good": 1}


def test_an_outage_is_unknown_while_it_lasts_and_afterwards(watch):
    watch.watch(daily("orders")).hours(24).skip(days=20)
    assert watch.grades() == {"good": 1, "unknown": 20}
    watch.restart()
    assert watch.hours(24).grades() == {"good": 2, "unknown": 20}


def test_checks_that_cannot_run_leave_partitions_unknown(watch):
    watch.watch(daily("orders")).hours(24).hours(24, "error")
    assert watch.grades() == watch.hours(1).grades() == {"good": 1, "unknown": 1}


def test_the_time_before_watching_and_a_table_that_never_ran_are_unknown(watch):
    watch.watch(daily("orders"), daily("broken")).report("pass", "orders")
    assert watch.grades("2026-06-01", "2026-06-30") == {"unknown": 60}


def test_the_usual_period_starts_with_watching_and_then_moves_on(watch):
    found = watch.watch(daily("orders")).hours(1).reliability(None)
    assert (str(found.since), found.total.unknown, found.total.good_share) == (
        "2026-07-01",
        1,
        None,
    )
    assert str(watch.skip(days=40).hours(1).reliability(None).since) == "2026-07-12"


def test_days_with_no_partition_do_not_count(watch):
    weekdays = {"column": "day", "due_after": "6h", "days": "mon,tue,wed,thu,fri"}
    assert watch.watch(daily("orders", partition=weekdays)).hours(5 * 24).grades() == {"good": 3}


def test_a_table_on_a_cron_line_is_watched_if_it_keeps_to_it(watch):
    watch.watch(daily("orders", check_every="0 12 * * *"))
    assert watch.skip(days=1).report("pass", "orders").grades() == {"good": 1}


@pytest.mark.parametrize("settings", [{"partition": None}, {"kind": "live"}])
def test_other_tables_are_graded_by_the_day(watch, settings):
    watch.watch(table("users", **settings)).hours(48).hours(1, "fail").hours(23)
    watch.skip(hours=5).restart()
    assert watch.hours(1).grades() == {"good": 1, "wrong": 1, "unknown": 1}


def test_a_table_that_is_removed_keeps_its_past_and_gains_no_more(watch):
    watch.watch(daily("orders"), daily("users")).hours(24).watch(daily("users")).hours(48)
    tables = watch.reliability().tables
    assert {each.name: (each.good, each.partitions) for each in tables} == {
        "orders": (1, 1),
        "users": (3, 3),
    }


def test_an_idle_round_leaves_the_store_alone(watch):
    watch.watch(daily("orders"), table("users", partition=None)).hours(1)
    statements = []
    event.listen(watch.store._engine, "before_execute", lambda *call: statements.append(call))
    assert watch.skip(minutes=10).report("pass", "orders", "users") and not statements


@pytest.mark.parametrize("seed", range(3))
def test_every_hour_has_exactly_one_grade_whatever_happens(watch, seed):
    chance = random.Random(seed)
    watch.watch(table("events", partition={"column": "at", "every": "hour", "due_after": 0}))
    for _ in range(60):
        watch.skip(minutes=chance.choice([10, 60, 600]))
        label = f"{watch.now:%Y-%m-%dT}{chance.randrange(24):02}"
        watch.report(chance.choice(["pass", "fail", "error"]), "events", partitions=[label])
        if chance.random() < 0.1:
            watch.restart()
    watch.report("pass", "events")
    assert watch.reliability().total.partitions == (watch.now.day - 2) * 24 + watch.now.hour + 1


@pytest.mark.parametrize(("hour", "grade"), [(5, "good"), (11, "late")])
def test_a_real_table_is_graded_by_its_learned_arrival(tmp_path, hour, grade):
    shop = Shop(tmp_path)
    with open_session(tmp_path / "tablewatch.yaml", july(1, 0)) as session:
        runner, recorder = session.runner, Recorder(session.runner.store)
        recorder.watch(runner.tables)
        for at in (july(1, each, 40) for each in (3, 5, 6, 9, 11, 13)):
            if at.hour == hour:
                shop.load(200, f"2026-07-01 {hour:02}:20")
            recorder.record(runner.run(list(runner.tables.values()), at), at)
        total = report(runner.store, at, at.date()).total
    assert (total.partitions, total.grades[grade]) == (1, 1)


def test_accepting_a_lost_partition_does_not_make_it_good(watch):
    watch.watch(daily("orders")).hours(17).hours(3, "fail", partitions=["2026-07-01"])
    accept_partitions(
        watch.by("ann"), watch.tables, [watch.tables["orders"]], ["2026-07-01"], "lost for good"
    )
    assert watch.follow_actions().hours(28).grades() == {"good": 1, "late": 1}
