import random
from dataclasses import replace
from datetime import timedelta

import pytest

from tablewatch.checks.results import Result, Status
from tablewatch.monitor.alerts.incident import Incident
from tablewatch.monitor.alerts.stored import read
from tablewatch.monitor.daemon.retries import RetryPolicy
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.store import accepted, schema
from tests.rota import DAY, table

TWO_CHECKS = ["zero_rows", "row_count"]


def test_the_same_failure_100_times_is_one_message(rota, slack):
    rota.watch(table("a", checks=TWO_CHECKS))
    for run in range(100):
        rota.report("fail", "a", message=f"{run} minutes old").wait("1m", "20s")
        if run % 25 == 0:
            rota.restart()
    assert slack.calls == [("chat.postMessage", 200)]
    assert rota.status.open_incidents == {"fail": 1}


def test_a_message_says_what_to_do(rota, slack):
    slack.users["ada@example.com"] = "U01"
    owners = ["ada@example.com", "bob@example.com"]
    rota.watch(table("s.a", tier=2, owners=owners, runbook="https://wiki.test/a?x=1&y=2"))
    rota.report("fail", "s.a", message="3 rows; expected at least 9").wait("29s")
    assert not slack.posts
    rota.wait("1s")
    assert slack.posts[0].text.splitlines() == [
        "🔴 s.a is failing",
        "zero_rows: 3 rows; expected at least 9",
        "Table: s.a",
        f"Partitions: {DAY}",
        "Since: 2026-07-01 12:00 UTC",
        "Tier: 2",
        "Owners: <@U01>, bob@example.com",
        "<https://wiki.test/a?x=1&amp;y=2|Runbook>",
        "<http://status.test/incidents/1|Status page>",
    ]


def test_recovery_turns_the_first_message_green_across_a_restart(rota, slack):
    rota.watch("a").report("fail", "a").wait().restart()
    rota.report("pass", "a").restart()
    rota.wait()
    (first,) = slack.threads
    assert first.text.startswith("✅ Recovered: a")
    assert [reply.text.splitlines()[0] for reply in first.replies] == ["✅ Recovered: a"]
    assert not rota.status.open_incidents


def test_a_failure_that_ends_within_group_wait_is_never_sent(rota, slack):
    rota.watch("a").report("fail", "a").wait("10s").report("pass", "a").wait()
    assert not slack.calls


def test_only_a_rise_a_new_partition_or_a_new_check_is_news(rota, slack):
    rota.watch(table("a", checks=TWO_CHECKS))
    for status, labels in [
        ({"zero_rows": "warn", "row_count": "pass"}, ["2026-06-29"]),
        ({"zero_rows": "fail", "row_count": "pass"}, ["2026-06-29"]),
        ({"zero_rows": "fail", "row_count": "pass"}, ["2026-06-29", DAY]),
        ("fail", ["2026-06-29", DAY]),
        ("warn", [DAY]),
        ("fail", ["2026-06-29", DAY]),
    ]:
        rota.report(status, "a", partitions=labels).wait()
    (first,) = slack.threads
    assert [(r.text.splitlines()[1], r.body["reply_broadcast"]) for r in first.replies] == [
        ("Severity rose from warn to fail.", True),
        (f"Newly at fault: {DAY}.", False),
        ("Also failing: row_count.", False),
    ]


def test_a_live_tables_sliding_window_is_not_news(rota, slack):
    rota.watch(table("a", kind="live"))
    for minute in range(5):
        rota.report("fail", "a", partitions=[f"2026-07-01T10:{minute}0"]).wait()
    assert len(slack.calls) == 1


def test_a_flapping_check_stays_one_incident_and_closes_once_settled(rota, slack):
    rota.watch("a")
    for _ in range(20):
        rota.report("fail", "a").wait("10m", "20s").report("pass", "a").wait("10m", "20s")
    (first,) = slack.threads
    assert len(first.replies) == 2
    assert first.text.startswith("🔴")
    rota.restart()
    rota.wait("25m", "20s")
    assert first.text.startswith("✅")
    rota.skip(hours=4).report("fail", "a").wait()
    assert len(slack.threads) == 2


@pytest.mark.parametrize("way", ["bot", "webhook"])
def test_a_standing_warning_hides_no_later_failure(rota, slack, way):
    def report(status):
        rota.report({"zero_rows": "warn", "row_count": status}, "a", partitions=()).wait()

    rota.watch(table("a", checks=TWO_CHECKS), slack=getattr(slack, way))
    for status in ("pass", "fail", "pass", "fail", "pass"):
        report(status)
    assert len(slack.posts) == 2  # flapping is told once
    rota.skip(days=1).restart()
    report("fail")
    assert len(slack.posts) == 3
    assert "a is failing\nSeverity rose from warn to fail" in slack.posts[-1].text


def test_another_fault_soon_after_a_recovery_is_a_new_incident(rota, slack):
    rota.watch(table("a", checks=TWO_CHECKS))
    rota.report({"zero_rows": "fail", "row_count": "pass"}, "a").wait().report("pass", "a").wait()
    rota.report({"zero_rows": "pass", "row_count": "fail"}, "a").wait()
    assert [first.text[0] for first in slack.threads] == ["✅", "🔴"]


def test_an_error_is_reported_after_a_few_tries_in_a_row(rota, slack):
    rota.watch(table("a", checks=TWO_CHECKS))
    for status in ("error", "error", "pass", "error", "error"):
        rota.report(status, "a", message="denied").wait()
    assert not slack.posts
    rota.report("error", "a", message="denied").wait()
    assert slack.posts[0].text.splitlines()[:2] == [
        "🟣 Could not check a",
        "zero_rows and row_count: could not check: denied",
    ]


def test_a_daily_check_is_not_given_three_days_of_tries(rota, slack):
    rota.watch("a").report("error", "a").skip(days=1).report("error", "a").wait()
    assert len(slack.posts) == 1


@pytest.mark.parametrize("unreachable", [False, True])
def test_an_error_does_not_close_a_failure(rota, slack, unreachable):
    rota.watch("a").report("fail", "a").wait()
    for _ in range(5):
        rota.report("error", "a", unreachable=unreachable).wait()
    assert slack.threads[0].text.startswith("🔴")
    assert rota.status.open_incidents["fail"] == 1
    rota.report("pass", "a").wait()
    assert all(first.text.startswith("✅") for first in slack.threads)


def test_an_unreachable_source_is_one_incident(rota, slack):
    names = [f"t{number}" for number in range(40)]
    rota.watch(*names)
    for _ in range(5):
        rota.report("error", *names, message="refused", unreachable=True).wait()
    (first,) = slack.posts
    assert "Could not check source prod" in first.text
    assert "40 tables" in first.text
    rota.restart()
    rota.report("pass", *names).wait()
    assert first.text.startswith("✅ Recovered: source prod")


@pytest.mark.parametrize("restart", [False, True])
def test_any_table_that_was_cut_off_ends_an_outage_so_that_the_next_is_heard(rota, slack, restart):
    rota.watch("daily", "often")
    for _ in range(3):
        rota.report("error", "daily", "often", unreachable=True).wait()
    if restart:
        rota.restart()
        rota.report("error", "daily", "often", unreachable=True).wait()  # all run at the start
    rota.report("pass", "often").wait().skip(hours=3)
    for _ in range(3):
        rota.report("error", "often", unreachable=True).wait()
    assert [first.text[0] for first in slack.threads] == ["✅", "🟣"]


def test_a_run_from_before_the_last_unreachable_one_ends_no_outage(rota):
    rota.watch("a", "slow", error_tries=1).report("error", "a", unreachable=True).wait()
    started = rota.report("pass", "slow").runs["slow"]
    rota.skip(hours=3).report("error", "a", unreachable=True).wait("5m")
    rota.report("error", "a", unreachable=True).wait()
    late = replace(started, at=rota.now - timedelta(minutes=2), cost=Cost(queries=1))
    rota.alerts.observe([late], rota.now)
    assert rota.status.open_incidents == {"error": 1}


def test_a_source_that_answers_for_only_some_tables_is_heard_of_and_stays_open(rota, slack):
    rota.watch("queried", "idle")
    for _ in range(30):
        rota.report("error", "queried", unreachable=True).wait("5s")
        rota.report("pass", "idle").wait("10m", "20s")
    (first,) = slack.threads
    assert first.text.startswith("🟣 Could not check source prod")
    assert not first.replies


@pytest.mark.parametrize("restart", [False, True])
def test_another_table_ends_an_outage_only_with_a_query(rota, slack, restart):
    rota.watch("daily", "other", error_tries=1).report("error", "daily", unreachable=True).wait()
    if restart:
        rota.restart()
    idle = rota.skip(hours=3).report("pass", "other").wait().runs["other"]
    assert len(slack.posts) == 1
    rota.alerts.observe([replace(idle, cost=Cost(queries=1))], rota.now)
    rota.wait().skip(hours=3).report("error", "other", unreachable=True).wait()
    assert [first.text[0] for first in slack.threads] == ["✅", "🟣"]


def test_while_idle_tables_pass_one_that_was_cut_off_tries_the_source_again(rota):
    def tried(name, minutes):
        run = rota.skip(minutes=minutes).report("pass", name).runs[name]
        return RetryPolicy.prompted_by([run], rota.runs, rota.tables)

    rota.watch("a", "b", "idle", table("far", source="lake"), error_tries=1)
    rota.report("error", "a", "b", unreachable=True)
    assert (tried("idle", 29), tried("far", 1), tried("idle", 0)) == ([], [], ["b"])
    rota.report("error", "b", unreachable=True)
    assert (tried("idle", 10), tried("idle", 20)) == ([], ["b"])
    assert not rota.report("pass", "b").status.open_incidents


def test_one_sources_recovery_costs_another_none_of_its_tries(rota, slack):
    rota.watch("a", table("b", source="lake")).report("error", "a", unreachable=True)
    for _ in range(2):
        rota.report("error", "a", "b", unreachable=True).wait()
    rota.report("pass", "a").report("error", "b", unreachable=True).wait()
    assert "Could not check source lake" in slack.threads[1].text


@pytest.mark.parametrize(
    ("end", "why"),
    [
        (lambda r: r.skip(days=8).report("pass", "a"), f"{DAY} left the lookback"),
        (lambda r: r.report("skipped", "a"), "zero_rows is now skipped"),
        (lambda r: r.watch("b"), "a is no longer watched"),
        (lambda r: r.watch(table("a", checks=["row_count"])), "zero_rows is no longer watched"),
        (
            lambda r: (
                accepted.add(
                    r.store,
                    accepted.Acceptance(r.tables["a"].id, DAY, "", "a holiday", r.now),
                ),
                r.report("pass", "a"),
            ),
            f"{DAY} was accepted as a known gap: a holiday",
        ),
    ],
)
def test_what_was_not_fixed_is_not_called_recovered(rota, slack, end, why):
    rota.watch("a", "b").report("fail", "a").wait()
    end(rota)
    rota.wait()
    assert slack.threads[0].text.startswith(f"⚪ Closed: a\n{why}")
    assert not any("recovered" in post.text.lower() for post in slack.posts)
    assert not rota.status.open_incidents


def test_a_glob_that_cannot_be_listed_closes_nothing(rota):
    rota.watch("s.a").report("fail", "s.a").wait().watch("s.*").wait()
    assert rota.status.open_incidents == {"fail": 1}


def family(size):
    """A chain and a fan below `root`, through one table that stays well."""
    below = [table(f"d{n}", upstream=[f"d{n - 1}" if n % 2 else "well"]) for n in range(size)]
    return [table("root"), table("well", upstream=["root"]), *below]


@pytest.mark.parametrize("seed", range(3))
def test_50_dependants_are_one_thread_in_any_order(rota, slack, seed):
    names = ["root", *(f"d{n}" for n in range(50))]
    random.Random(seed).shuffle(names)
    rota.watch(*family(50))
    for name in names:
        rota.report("fail", name).wait("500ms")
    rota.wait()
    (first,) = slack.posts
    assert first.text.startswith("🔴 root is failing")
    assert "It affects 50 tables downstream" in first.text
    assert rota.status.open_incidents == {"fail": 1}


def test_a_cause_found_later_takes_over_its_dependants_threads(rota, slack):
    rota.watch(*family(4)).report("fail", "d0").wait().report("fail", "d2").wait()
    rota.report("fail", "root").wait().report("fail", "d1").wait()
    kept, merged = slack.threads
    assert kept.text.startswith("🔴 root is failing")
    assert "3 tables downstream" in kept.text
    assert [r.text.splitlines()[1] for r in kept.replies] == [
        "Cause found: root is upstream of d0."
    ]
    assert merged.text.startswith("⚪ Closed: d2\nIts cause is upstream, in root.")
    assert not merged.replies


def test_a_group_whose_cause_is_found_becomes_that_one_incident(rota, slack):
    rota.watch(*family(50)).report("fail", *(f"d{n}" for n in range(50))).wait("31s")
    rota.report("fail", "root").wait("35s")
    (first,) = slack.threads
    assert first.text.startswith("🔴 root is failing")
    assert "50 tables downstream" in first.text


@pytest.mark.parametrize("way", ["bot", "webhook"])
@pytest.mark.parametrize(
    "before",
    [
        {"zero_rows": "pass", "row_count": "pass"},
        {"zero_rows": "fail", "row_count": "pass"},
        {"zero_rows": "pass", "row_count": "fail"},
    ],
)
def test_an_old_fault_upstream_hides_no_new_one_downstream(rota, slack, way, before):
    rota.watch("up", table("down", upstream=["up"], checks=TWO_CHECKS), slack=getattr(slack, way))
    rota.report("fail", "up").report(before, "down").wait().skip(days=3)
    for _ in range(3):
        status = {"zero_rows": "pass", "row_count": "fail"}
        rota.report(status, "down", partitions=["2026-07-03"], message="3 rows").wait("15m", "20s")
        rota.restart()
    assert rota.status.open_incidents == {"fail": 1}
    loud = before["row_count"] == "pass"
    _, reply = slack.posts
    assert "New downstream, in down: row_count: 3 rows" in reply.text
    assert way == "webhook" or reply.body["reply_broadcast"] is loud


@pytest.mark.parametrize(
    ("above", "causes", "below", "labels", "replies"),
    [
        ("day", [DAY], "hour", [f"{DAY}T00", f"{DAY}T01", f"{DAY}T23"], 0),
        ("day", [DAY], "hour", [f"{DAY}T23", "2026-07-01T00"], 1),
        ("hour", ["2026-06-29T05", f"{DAY}T05"], "day", ["2026-06-29", DAY], 0),
        ("week", ["2026-06-22"], "day", ["2026-06-22", "2026-06-28"], 0),
        ("month", ["2026-06"], "day", ["2026-06-29", DAY, "2026-07-01"], 1),
    ],
)
def test_a_cause_explains_the_partitions_it_overlaps(
    rota, slack, above, causes, below, labels, replies
):
    rota.watch(
        table("up", partition={"column": "ts", "every": above}),
        table("down", partition={"column": "ts", "every": below}, upstream=["up"]),
    ).report("fail", "up", partitions=causes)
    for number in range(len(labels)):
        rota.report("fail", "down", partitions=labels[: number + 1]).wait().skip(hours=1)
    assert [r.body["reply_broadcast"] for r in slack.threads[0].replies] == [False] * replies


def test_further_partitions_downstream_share_a_few_quiet_replies(rota, slack):
    names = [f"d{number}" for number in range(50)]
    rota.watch(*family(50)).report("fail", "root", *names).wait().skip(hours=3)
    for name in names:
        rota.report("fail", name, partitions=[DAY, "2026-07-01"]).wait("20s", "10s")
    rota.wait("30m", "20s")
    assert [r.body["reply_broadcast"] for r in slack.threads[0].replies] == [False] * 3


def test_dependants_that_fail_late_one_by_one_share_a_few_replies(rota, slack):
    rota.watch(*family(50)).report("fail", "root").wait().skip(hours=3)
    for number in range(50):
        rota.report("fail", f"d{number}").wait("20s", "10s")
    rota.wait("30m", "20s")
    (first,) = slack.threads
    assert len(first.replies) == 3
    assert "50 tables downstream: d49 (zero_rows), d48" in first.replies[-1].text


def test_a_dependant_that_follows_its_cause_is_not_news(rota, slack):
    rota.watch(*family(1)).report("fail", "root").wait("30m", "20s").report("fail", "d0").wait()
    both = [DAY, "2026-07-01"]
    rota.skip(days=1).report("fail", "root", partitions=both).wait("20m", "20s")
    rota.report("fail", "d0", partitions=both).wait("20m", "20s")
    rota.report("fail", "root").wait("20m", "20s")
    assert [r.text.splitlines()[1] for r in slack.threads[0].replies] == [
        "Newly at fault: 2026-07-01."
    ]


def test_upstream_tables_are_checked_out_of_turn_when_a_failure_begins(rota):
    tables = [*family(2), table("nightly", check_every="0 3 * * *")]
    rota.watch(*tables, table("x", upstream=["d1", "nightly"])).report("pass", *rota.tables)
    well = rota.runs["x"]
    failing = rota.report("fail", "x", "d0").runs["x"]
    assert not RetryPolicy.prompted_by([failing], rota.runs, rota.tables)
    rota.runs["x"] = well
    assert RetryPolicy.prompted_by([failing], rota.runs, rota.tables) == ["d1", "root", "well"]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_each_failure_has_one_incident_and_all_end_green(rota, slack, seed):
    chance = random.Random(seed)
    names = [f"t{n}" for n in range(12)]

    def rewire():
        kept = [name for name in names if chance.random() < 0.9]
        tables = [table(t, upstream=chance.sample(kept[:n], n // 5)) for n, t in enumerate(kept)]
        rota.watch(*tables, group_over=3, error_tries=2, reload_time="10m", flap_window="10m")
        return kept

    watched = rewire()
    for _ in range(50):
        status = chance.choice(["pass", "pass", "fail", "warn", "error", "skipped"])
        some = chance.sample(watched, chance.choice([1, 2, 6]))
        rota.report(status, *some, unreachable=status == "error" and chance.random() < 0.5)
        with rota.store.read() as connection:
            stored = read(connection, Incident)
        held = [name for each in stored if not each.of_source for name in each.faults]
        assert len(held) == len(set(held))
        assert status not in ("fail", "warn") or set(some) <= set(held)
        assert status != "pass" or not set(some) & set(held)
        rota.wait(chance.choice(["5s", "40s", "6m"]), "20s")
        if chance.random() < 0.15:
            rota.restart()
        if chance.random() < 0.1:
            watched = rewire()
    rota.report("pass", *watched).wait("30m", "10s")
    assert (rota.status.open_incidents, rota.status.queued_alerts) == ({}, 0)
    assert {first.text[0] for first in slack.threads} <= {"✅", "⚪"}


def test_a_dependant_has_time_to_reload_and_then_stands_alone(rota, slack):
    rota.watch(*family(4)).report("fail", "root", "d0", "d1", "d2").wait()
    rota.report("pass", "root").wait().skip(minutes=30).restart()
    rota.report("pass", "d2").report("fail", "d0", "d1").wait()
    (first,) = slack.threads
    assert "Waiting for 2 tables downstream of root" in first.text
    rota.skip(minutes=30).wait()
    assert len(slack.threads) == 1  # no run has shown that it still fails
    rota.report("fail", "d1", "d0").wait()
    assert first.text.startswith("✅ Recovered: root\nStill at fault, and now reported apart: d0")
    assert "d0 is failing" in slack.threads[1].text
    assert "1 table downstream: d1" in slack.threads[1].text


def test_a_warning_upstream_hides_no_failure(rota):
    rota.watch(*family(1)).report("warn", "root").report("fail", "d0")
    assert rota.status.open_incidents == {"warn": 1, "fail": 1}


def test_a_table_that_a_glob_made_its_own_upstream_is_still_a_cause(rota):
    rota.watch(table("a", upstream=["a"]), table("b", upstream=["a"])).report("fail", "a", "b")
    assert rota.status.open_incidents == {"fail": 1}


def test_a_run_that_changes_nothing_and_an_idle_tick_leave_the_store_alone(rota):
    rota.watch("a", "b").report("fail", "a").wait("40s")
    rota.store.read = rota.store.write = None
    rota.report("pass", "b").report("fail", "a", message="other figures").wait("10s")
    assert rota.status.open_incidents == {"fail": 1}


def test_closed_incidents_are_pruned_and_their_ids_not_reused(rota, slack):
    rota.watch("a").report("fail", "a").wait().report("pass", "a").wait().skip(days=398)
    rota.alerts.prune(rota.now)
    with rota.store.read() as connection:
        for kept in (schema.incidents, schema.threads, schema.outbox):
            assert not connection.execute(kept.select()).all()
    rota.restart()
    rota.report("fail", "a").wait()
    assert "incidents/2" in slack.threads[1].text


WINDOW = {"type": "duplicates", "key": "id", "scope": "window"}
NOT_NULL = {"type": "not_null", "column": "id"}


@pytest.mark.parametrize(
    ("settings", "hours", "title"),
    [
        ({"checks": [WINDOW]}, 24, "⚪ Closed"),
        ({"checks": [WINDOW]}, 1, "✅ Recovered"),
        ({"checks": [WINDOW | {"scope": "table"}]}, 24, "✅ Recovered"),
        ({"checks": [WINDOW], "partition": None}, 24, "✅ Recovered"),
        ({"checks": [NOT_NULL], "kind": "live"}, 1, "⚪ Closed"),
        ({"checks": ["zero_rows", "row_count", "freshness"], "kind": "live"}, 1, "✅ Recovered"),
    ],
)
def test_bad_rows_that_left_the_checks_sight_were_not_fixed(rota, slack, settings, hours, title):
    rota.watch(table("a", **settings)).report("fail", "a", partitions=()).wait().skip(days=2)
    rota.report("fail", "a", partitions=()).skip(hours=hours).report("pass", "a").wait()
    assert slack.threads[0].text.startswith(title)


def test_bad_rows_that_may_have_expired_were_not_fixed(rota, slack):
    rota.watch(watched := table("a", checks=[WINDOW | {"scope": "table"}]))
    rota.report("fail", "a", partitions=()).wait().skip(days=1)
    passed = Result("prod", "a", "duplicates", "duplicates", Status.PASS, 0, (), "none", {})
    run = Run(watched, rota.now, (passed,), Cost(), expiry=timedelta(days=30))
    rota.alerts.observe([run], rota.now)
    rota.wait()
    assert slack.threads[0].text.startswith("⚪ Closed")


def test_bad_rows_that_come_and_go_in_a_live_window_are_one_incident(rota, slack):
    rota.watch(table("a", kind="live", checks=[NOT_NULL]))
    for _ in range(5):
        rota.report("fail", "a").wait("10m", "20s").report("pass", "a").wait("10m", "20s")
    assert (len(slack.threads), len(slack.posts)) == (1, 3)


def test_a_hole_left_downstream_is_not_called_recovered(rota, slack):
    rota.watch(*family(1)).report("fail", "root", "d0").wait().report("pass", "root").wait()
    rota.skip(days=8).report("pass", "d0").wait()
    assert slack.threads[0].text.startswith(f"⚪ Closed: root\nDownstream, in d0: {DAY} left")


def test_a_check_that_fails_long_after_the_first_shows_in_the_channel(rota, slack):
    rota.watch(table("a", checks=TWO_CHECKS))
    rota.report({"zero_rows": "fail", "row_count": "pass"}, "a").wait().skip(days=2)
    rota.report("fail", "a").wait()
    assert [reply.body["reply_broadcast"] for reply in slack.threads[0].replies] == [True]


def test_a_failing_check_that_spreads_to_anothers_partition_is_news(rota, slack):
    def report(*partitions):
        found = Result("prod", "a", "zero_rows", "zero_rows", Status.FAIL, 1, (DAY,), "empty", {})
        results = found, replace(found, check="row_count", partitions=partitions)
        rota.alerts.observe([Run(watched, rota.now, results, Cost())], rota.now)
        rota.wait()

    rota.watch(watched := table("a", checks=TWO_CHECKS))
    report("2026-06-29")
    report("2026-06-29", DAY)
    assert f"Also at fault: row_count in {DAY}." in slack.threads[0].replies[0].text


def test_each_decision_has_a_reason(rota, caplog):
    caplog.set_level("DEBUG", "tablewatch.monitor.alerts")
    rota.watch("a").report("fail", "a").wait().watch("a").wait().report("pass", "a").wait()
    assert [line.split()[-1] for line in caplog.messages] == [
        "opened",
        "unchanged",
        "ended",
        "changed",
    ]


@pytest.mark.parametrize(
    ("oldest", "told"),
    [("2026-01-01", "Recovered"), ("2026-03-02", "2026-03-01 expired while still at fault")],
)
def test_rows_lost_before_the_lookback_can_come_back(rota, slack, oldest, told):
    rota.watch(table("a", checks=["lost_rows"]))
    rota.report("fail", "a", partitions=["2026-03-01"]).wait()
    (lost,) = rota.runs["a"].results
    passed = replace(lost, status=Status.PASS, partitions=(), details={"oldest": oldest})
    rota.alerts.observe([replace(rota.runs["a"], at=rota.now, results=(passed,))], rota.now)
    rota.wait()
    assert told in slack.threads[0].text
