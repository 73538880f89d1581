"""A real Prometheus that scrapes the demo's daemon, and some exporters of made-up runs."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import duckdb
import requests
import yaml

from tablewatch.checks.table import Namesake
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.model.reliability import Figures, Report
from tests.integration.servers.process import Process, answers, free_port, running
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

TABLEWATCH = Path(sys.executable).with_name("tablewatch")
DAY = timedelta(days=1)
CHECKS = [
    *FOUR_CHECKS,
    {"type": "freshness", "name": "arrival"},
    {"type": "profile"},
    {"type": "iceberg_health"},
]
EVENTS = make_table("staged.events", checks=CHECKS, tier=2, owners=["ann@x.org", "bo@x.org"])
ORDERS = make_table("staged.orders", tier=1)
LATE_TABLE = "main.loads"

ODD_NAMES = ["a.b", "a_b", 'a."it\'s \\ (b|c)*"', 'a."x&y=1 #+%20$é/"', "2024"]
"""Each is a table's name, and also its source and its owner."""
NAMESAKES = [Namesake.of(make_table("shop.orders", source=source)) for source in ("eu", "us")]


class Exporter(Daemon):
    """The daemon's metrics over made-up runs, for what the demo lacks or leaves to chance."""

    def __init__(self, *runs, **status):
        super().__init__(*(run.table for run in runs))
        self.address = f"127.0.0.1:{free_port()}"
        self.change(**status)
        self.finish(*runs)

    @contextmanager
    def serving(self):
        metrics = self.metrics

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", metrics.CONTENT_TYPE)
                self.end_headers()
                self.wfile.write(metrics.scrape())

            def log_message(self, *_):
                pass

        host, port = self.address.split(":")
        with HTTPServer((host, int(port)), Handler) as server:
            Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()


def _run(table, now, **statuses):
    """A run of three days ago, when the newest data was a day old."""
    run = replace(make_run(table, **statuses), at=now - 3 * DAY)
    newest, refreshed = (now - 4 * DAY).isoformat(), (now - 5 * DAY).isoformat()
    run = with_details(run, "freshness", newest=newest, refreshed=refreshed)
    return with_details(run, "arrival", newest=newest)


def _failing(now):
    run = _run(EVENTS, now, arrival="fail", profile="warn")
    run = with_details(run, "arrival", usual=(now - 2 * DAY).isoformat())
    findings = [make_finding("country", "share", segment="BR"), make_finding("client.id")]
    run = with_details(run, "profile", findings=findings)
    exporter = Exporter(_run(EVENTS, now), _run(ORDERS, now), config_errors=("unknown key",))
    exporter.finish(run, _run(ORDERS, now, row_count="error"))
    exporter.status.alerts.open_incidents.update(fail=1, error=1)
    exporter.status.alerts.deliveries["slack", "sent"] += 1
    return exporter


def _healthy(now):
    run = with_details(_run(EVENTS, now), "arrival", usual="2100-01-01T05:30:00Z")
    figures = Figures("staged.events", 30, 0, 0, 0, 0, 0, 0, 0, 0)
    report = Report(AT.date(), AT.date(), figures, [figures], [figures], [figures], [])
    # Two runs of each, as in `_failing`, so that the two differ only by their faults.
    return Exporter(*[run, _run(ORDERS, now)] * 2, reliability=report)


def _odd():
    tables = [
        make_table(name, source=name, owners=[name], checks=[{"type": "zero_rows"}])
        for name in ODD_NAMES
    ]
    runs = [make_run(table, zero_rows="fail") for table in (*tables, *NAMESAKES)]
    new = make_table("new.table", checks=[{"type": "row_count"}])
    return Exporter(*runs, make_run(new, row_count="skipped"))


@dataclass
class Stack:
    """The running servers. `demo` is the daemon's address. A test may change only what is spare."""

    prometheus: Process
    url: str
    demo: str
    spare_airflow_port: int
    failing: Exporter
    healthy: Exporter
    odd: Exporter
    spare: Exporter

    def wait_for(self, query):
        def result():
            reply = requests.get(f"{self.url}/api/v1/query", {"query": query}, timeout=30)
            return reply.json()["data"]["result"]

        return self.prometheus.wait_until(result, timeout=90)


def _add_late_table(config, path):
    """The demo learns no arrival time. This table's rows came at 05:30, until three days ago."""
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE TABLE loads AS SELECT day, day + INTERVAL '29 hours 30 minutes' AS _loaded_at"
            " FROM (SELECT $today - n::INT AS day FROM range(4, 40) days(n), range(100))",
            {"today": datetime.now(UTC).date()},
        )
    config["sources"]["late"] = {"type": "duckdb", "path": str(path)}
    partition = {"column": "day", "due_after": "auto"}
    table = {"name": LATE_TABLE, "source": "late", "partition": partition, "checks": ["freshness"]}
    config["tables"].append(table)


@contextmanager
def _demo(folder, address, airflows):
    # The exit status is 1, for the demo's planted faults.
    built = Process([TABLEWATCH, "demo", "--dir", folder / "demo", "--once"], folder / "build.log")
    assert built.wait(180) in (0, 1), built.output
    path = folder / "demo" / "tablewatch.yaml"
    listeners = {name: {"listen": f"127.0.0.1:{port}"} for name, port in airflows.items()}
    settings = {"listen": address, "metrics": {"airflow": listeners}}
    config = yaml.safe_load(path.read_text()) | settings
    _add_late_table(config, folder / "late.duckdb")
    path.write_text(yaml.safe_dump(config))
    ready = answers(f"http://{address}/metrics", catalogue.DAGRUN_LAST_DURATION.tablewatch.name)
    with running([TABLEWATCH, "run", "-c", path], log=folder / "daemon.log", ready=ready):
        airflow = Airflow()
        for port in airflows.values():
            send(port, airflow.scheduler())
            send(port, airflow.task("stock", "count", "SqlOperator", "success"))
            send(port, airflow.run("stock", "success"))
        send(airflows["failing"], airflow.task("sales", "load", "SqlOperator", "success"))
        send(airflows["failing"], airflow.task("sales", "mail", "EmailOperator", "failed"))
        send(airflows["failing"], airflow.run("sales", "failed"))
        yield


def _prometheus(folder, address, targets):
    job = {"job_name": "tablewatch", "static_configs": [{"targets": targets}]}
    scraping = {"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(scraping))
    command = [
        "prometheus",
        f"--config.file={folder / 'prometheus.yaml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        f"--web.listen-address={address}",
    ]
    return running(command, log=folder / "log", ready=answers(f"http://{address}/-/ready"))


@contextmanager
def running_stack(folder):
    demo, address = (f"127.0.0.1:{free_port()}" for _ in range(2))
    airflows = {name: free_udp_port() for name in ("failing", "healthy", "spare")}
    now = datetime.now(UTC)
    exporters = _failing(now), _healthy(now), _odd(), Exporter(make_run(ORDERS))
    with ExitStack() as servers:
        for exporter in exporters:
            servers.enter_context(exporter.serving())
        servers.enter_context(_demo(folder, demo, airflows))
        # Prometheus starts last, so that it never sees the counters at zero.
        targets = [demo, *(exporter.address for exporter in exporters)]
        prometheus = servers.enter_context(_prometheus(folder, address, targets))
        stack = Stack(prometheus, f"http://{address}", demo, airflows["spare"], *exporters)
        stack.wait_for(f"count(count_over_time({catalogue.LEADER.name}[1m]) > 2) == {len(targets)}")
        ran = f"count_over_time({catalogue.DAGRUN_LAST_DURATION.tablewatch.name}[1m]) > 2"
        stack.wait_for(f"count({ran}) == count({catalogue.TABLE_INFO.name})")
        yield stack
