import pickle
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import combinations_with_replacement
from select import select
from threading import Event

import pytest
from pydantic import ValidationError

from tablewatch.monitor.metrics import catalogue, statsd
from tablewatch.monitor.metrics.airflow import relay
from tablewatch.monitor.metrics.airflow.listener import Listener
from tablewatch.monitor.metrics.airflow.translator import Translator
from tablewatch.monitor.metrics.settings import MetricsSettings
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.model.status import AlertStatus, DaemonStatus
from tests.monitor.metrics.examples import (
    AT,
    FOUR_CHECKS,
    Airflow,
    Daemon,
    free_udp_port,
    make_finding,
    make_run,
    make_table,
    send,
    with_details,
)

ORDERS = make_table(tier=1, owners=["ann@example.com", "bo@example.com"])


@contextmanager
def started(*tables, **settings):
    daemon = Daemon(*tables, **settings)
    daemon.metrics.start()
    try:
        yield daemon
    finally:
        daemon.metrics.stop()


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(20)
        yield receiver


def address(receiver):
    return "{}:{}".format(*receiver.getsockname())


def received(receiver, last):
    lines = []
    while not lines or last not in lines[-1]:
        lines += receiver.recv(1000).decode().splitlines()
    return lines


@pytest.mark.parametrize(
    ("suffix", "labels", "expected"),
    [
        ("table_info", {"tier": "1", "owner": "ann@example.com,bo@example.com"}, [1]),
        ("table_info", {"kind": "derived", "source": "prod"}, [1]),
        ("check_status", {"table": "shop.orders"}, [0, 1, 2, 0]),
        ("check_value", {"type": "freshness"}, [3600]),
        ("rows", {}, [50]),
        ("rows_allowed_min", {}, [10]),
        ("rows_allowed_max", {}, [90]),
        ("newest_data_timestamp_seconds", {}, [AT.timestamp() - 3600]),
        ("view_refresh_timestamp_seconds", {}, [AT.timestamp() - 600]),
        ("missing_partitions", {}, [2]),
        ("empty_partitions", {}, [1]),
        ("surplus_rows", {}, [0]),
        ("table_last_success_timestamp_seconds", {}, [AT.timestamp()]),
        ("ti_finish_total", {"state": "success"}, [2, 2, 1, 2]),
        ("ti_finish_total", {"state": "failed"}, [0, 0, 1, 0]),
        ("operator_failures_total", {"operator": "zero_rows"}, [1]),
        ("operator_successes_total", {"operator": "freshness"}, [2]),
        ("dagrun_finish_total", {"dag_id": "shop.orders"}, [1, 1]),
        ("dagrun_last_duration_seconds", {}, [6]),
        ("dagrun_duration_seconds_sum", {"pool": "prod"}, [2, 6]),
        ("task_duration_seconds_sum", {"operator": "row_count"}, [2]),
        ("dagrun_schedule_delay_seconds_bucket", {"le": "0.1"}, [0]),
        ("dagrun_schedule_delay_seconds_bucket", {"le": "0.5"}, [2]),
        ("executor_queued_tasks", {}, [8]),
        ("pool_open_slots", {"pool": "prod"}, [3]),
        ("queries_total", {}, [2]),
        ("partitions_scanned_total", {}, [14]),
        ("billed_bytes_total", {"table": "shop.orders", "source": "prod"}, [2000]),
        ("budget_spent_bytes", {"source": "prod"}, [250]),
    ],
)
def test_series_after_two_runs(suffix, labels, expected):
    daemon = Daemon(ORDERS)
    daemon.finish(make_run(ORDERS), make_run(ORDERS, 6, freshness="warn", zero_rows="fail"))
    assert daemon.values(suffix, **labels) == expected


def test_failure_counters_exist_before_the_first_run():
    daemon = Daemon(ORDERS)
    assert daemon.values("ti_finish_total", state="failed") == [0] * 4
    assert daemon.values("operator_failures_total") == [0] * 4
    assert daemon.values("dagrun_finish_total", state="failed") == [0]
    assert daemon.values("check_status") == []


def test_an_error_takes_the_value_away_and_counts_as_a_failure():
    daemon = Daemon(ORDERS)
    daemon.finish(make_run(ORDERS), make_run(ORDERS, row_count="error", freshness="error"))
    assert daemon.values("check_status", check="row_count") == [3]
    assert daemon.values("check_value", check="freshness") == []
    assert daemon.values("rows") == daemon.values("rows_allowed_min") == []
    assert daemon.values("ti_finish_total", task_id="row_count", state="failed") == [1]


def test_a_skipped_check_has_no_status_and_no_outcome():
    daemon = Daemon(ORDERS)
    daemon.finish(make_run(ORDERS, row_count="skipped"))
    assert daemon.values("check_status", check="row_count") == []
    assert daemon.values("ti_finish_total", task_id="row_count") == [0, 0]


def test_a_table_with_any_four_checks_has_at_most_30_series():
    mixes = combinations_with_replacement([*FOUR_CHECKS, {"type": "iceberg_health"}], 4)
    tables = [
        make_table(f"shop.t{n}", checks=[check | {"name": f"c{m}"} for m, check in enumerate(mix)])
        for n, mix in enumerate(mixes)
    ]
    daemon = Daemon(*tables)
    daemon.finish(*map(make_run, tables))
    page = daemon.page
    assert max(len(page.about(table.name)) for table in tables) == 30


def test_only_a_profiles_five_latest_findings_have_series_and_none_names_a_value():
    table = make_table(checks=[{"type": "profile"}])
    findings = [
        *(make_finding(f"old_{n}", partition="2026-06-29") for n in range(100)),
        make_finding("country", "share", "2026-06-29", segment="BR"),
        make_finding("country", "share", segment="BR"),
        make_finding("country", "share", segment="DE"),
        make_finding('"a\\b"'),
    ]
    daemon = Daemon(table)
    daemon.finish(with_details(make_run(table, profile="warn"), "profile", findings=findings))
    samples = [each for each in daemon.page.samples if each.name == catalogue.COLUMN_FINDINGS.name]
    assert [(each.labels["column"], each.value) for each in samples] == [
        ("country", 2),
        ('"a\\b"', 1),
        *((f"old_{n}", 1) for n in range(3)),
    ]
    assert daemon.page.about("BR") == []
    daemon.finish(make_run(table))
    assert daemon.values("column_findings") == []


def test_what_is_removed_leaves_no_series():
    other = make_table("lake.events", source="lake")
    daemon = Daemon(ORDERS, other)
    daemon.finish(make_run(ORDERS), make_run(other))
    daemon.change(tables={ORDERS.name: make_table(checks=[{"type": "zero_rows"}])})
    page = daemon.page
    assert page.about("lake.events") == page.about("lake") == page.about("duplicates") == []
    assert daemon.values("check_status") == [0]


def test_names_stay_text():
    table = make_table('shop."a.b"', owners=['x"} 1\nfake{a="\\ %s é'])
    daemon = Daemon(table)
    assert daemon.values("table_info", table=table.name, owner=table.owners[0]) == [1]


def test_alert_series():
    daemon = Daemon(ORDERS)
    deliveries, refusals = Counter({("slack", "refused"): 1}), {"slack": "invalid_auth"}
    daemon.change(alerts=AlertStatus(Counter(fail=2), deliveries, 1, AT, refusals))
    assert daemon.values("open_incidents") == [2, 0, 0]
    assert daemon.values("alert_deliveries_total", receiver="slack") == [0, 0, 1]
    assert daemon.values("receiver_refusing") == [1]
    assert daemon.values("oldest_queued_alert_timestamp_seconds") == [AT.timestamp()]


def test_a_standby_says_nothing_of_tables_or_incidents():
    daemon = Daemon(ORDERS)
    daemon.status = DaemonStatus()
    assert daemon.values("leader") == [0]
    assert daemon.page.about("shop.orders") == daemon.values("open_incidents") == []


def test_every_metric_in_the_catalogue_is_exported_as_declared():
    lake = make_table("lake.events", checks=["iceberg_health", "freshness", "profile"])
    unusual = with_details(make_run(lake), "profile", findings=[make_finding("country")])
    port, airflow = free_udp_port(), Airflow()
    with started(ORDERS, lake, airflow={"prod": {"listen": f"127.0.0.1:{port}"}}) as daemon:
        daemon.finish(make_run(ORDERS), unusual)
        daemon.change(alerts=AlertStatus(Counter(), Counter({("slack", "sent"): 1}), 1, AT))
        send(port, airflow.task("a", "b", "Op", "success") + airflow.scheduler())
        send(port, airflow.run("a", "success"))
        assert daemon.wait_for("airflow_dagrun_duration_seconds_count", [1])
        exported = {
            (each.name + "_total" * (each.type == "counter"), each.type, *sorted(labels))
            for each in daemon.page.families
            if not each.name.startswith("process_")
            for labels in [each.samples[0].labels.keys() - {"le"}]
        }
    shared = [metric for run in catalogue.RUN_METRICS for metric in (run.tablewatch, run.airflow)]
    declared = catalogue.OWN_METRICS + shared
    assert exported == {(each.name, each.type, *sorted(each.labels)) for each in declared}


def test_statsd_goes_out_under_airflows_names(udp):
    table = make_table('shop."new: é|"', checks=[{"type": "zero_rows"}, {"type": "row_count"}])
    with started(table, statsd={"address": address(udp)}) as daemon:
        daemon.finish(make_run(table, zero_rows="fail", row_count="skipped"))
        daemon.metrics.beat()
        lines = received(udp, last="import_errors")
    dag = "shop___new_____"
    assert lines == [
        f"airflow.dagrun.schedule_delay.{dag}:250.000000|ms",
        f"airflow.dag.{dag}.zero_rows.duration:1000.000000|ms",
        "airflow.operator_failures_zero_rows:1|c",
        "airflow.ti_failures:1|c",
        f"airflow.ti.finish.{dag}.zero_rows.failed:1|c",
        f"airflow.ti.finish.{dag}.row_count.skipped:1|c",
        f"airflow.dagrun.duration.failed.{dag}:2000.000000|ms",
        "airflow.scheduler_heartbeat:1|c",
        "airflow.executor.queued_tasks:8|g",
        "airflow.executor.running_tasks:4|g",
        "airflow.pool.open_slots.prod:3|g",
        "airflow.pool.running_slots.prod:1|g",
        "airflow.dagbag_size:1|g",
        "airflow.dag_processing.total_parse_time:0|g",
        "airflow.dag_processing.import_errors:0|g",
    ]


def test_a_statsd_host_that_hangs_then_fails_holds_nothing_up(udp, monkeypatch, caplog):
    asked, released, real = Event(), Event(), statsd.StatsClient

    def hanging(*_, **__):
        monkeypatch.setattr(statsd, "StatsClient", real)
        asked.set()
        released.wait(20)
        raise socket.gaierror("no such name")

    monkeypatch.setattr(statsd, "StatsClient", hanging)
    with started(ORDERS, statsd={"address": address(udp), "prefix": "tw"}) as daemon:
        daemon.metrics.beat()
        assert asked.wait(20)
        daemon.finish(make_run(ORDERS))
        assert daemon.values("queries_total") == [1]
        assert not caplog.text
        released.set()
        udp.settimeout(0.05)
        for _ in range(400):
            daemon.metrics.beat()
            with suppress(TimeoutError):
                assert udp.recv(1000).startswith(b"tw.scheduler_heartbeat")
                break
        else:
            pytest.fail("sending did not resume")
    assert "no such name" in caplog.text


def test_each_airflow_has_its_own_label_and_survives_a_reload():
    ports = {"eu": free_udp_port(), "us": free_udp_port()}
    both = {name: {"listen": f"127.0.0.1:{port}"} for name, port in ports.items()}
    beat, name = ["airflow.scheduler_heartbeat:1|c"], "airflow_scheduler_heartbeat_total"
    with started(airflow={"eu": both["eu"]}) as daemon:
        send(ports["eu"], beat)
        daemon.configure(airflow=both)
        send(ports["eu"], beat)
        send(ports["us"], beat)
        assert daemon.wait_for(name, [2], airflow="eu")
        assert daemon.wait_for(name, [1], airflow="us")
        daemon.configure(airflow={"us": both["us"]})
        assert daemon.page.about("eu") == []
        with socket.socket(type=socket.SOCK_DGRAM) as successor:
            successor.bind(("127.0.0.1", ports["eu"]))


def test_a_taken_address_is_refused_and_changes_nothing(udp):
    port = free_udp_port()
    new = {"listen": f"127.0.0.1:{free_udp_port()}"}
    with started(airflow={"old": {"listen": f"127.0.0.1:{port}"}}) as daemon:
        with pytest.raises(UserError, match=f"cannot listen on UDP {address(udp)}"):
            daemon.configure(airflow={"new": new, "taken": {"listen": address(udp)}})
        send(port, ["airflow.dagbag_size:3|g"])
        assert daemon.wait_for("airflow_dagbag_size", [3], airflow="old")
        daemon.configure(airflow={"new": new})


def test_listeners_default_to_loopback_and_may_not_share_an_address():
    assert MetricsSettings(airflow={"a": {}}).airflow["a"].listen == ("127.0.0.1", 8125)
    with pytest.raises(ValidationError, match="its own `listen`"):
        MetricsSettings(airflow={"a": {}, "b": {}})


def test_a_listener_that_is_killed_says_so(caplog):
    listen = MetricsSettings(airflow={"a": {"listen": f"127.0.0.1:{free_udp_port()}"}}).airflow["a"]
    listener = Listener(listen.listen, Translator("a", listen))
    listener._relay.kill()
    listener._thread.join(20)
    assert "was killed: restart tablewatch" in caplog.text


def test_the_relay_holds_what_a_busy_daemon_has_not_read_and_ends_with_it(udp):
    near, far = socket.socketpair()
    near.settimeout(20)
    lines, deadline = [f"{n:01000}" for n in range(1_000)], time.monotonic() + 20
    with near, far, near.makefile("rb") as stream:
        process = subprocess.Popen([sys.executable, "-I", relay.__file__], stdin=udp, stdout=far)
        for start in range(0, len(lines), 20):
            send(udp.getsockname()[1], lines[start : start + 20])
            while select([udp], [], [], 0)[0] and time.monotonic() < deadline:
                time.sleep(0.001)
        heard = []
        while len(heard) < len(lines):
            heard += [datagram.decode() for datagram, _ in pickle.load(stream)]
    assert heard == lines
    assert process.wait(20) == 0
