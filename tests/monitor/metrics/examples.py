"""Tables, runs and Airflow traffic for the metrics tests, and a reader of what comes out."""

import socket
import time
from dataclasses import replace
from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families

from tablewatch.checks.results import Result, Status
from tablewatch.checks.table import Table
from tablewatch.monitor.metrics.service import Metrics
from tablewatch.monitor.metrics.settings import MetricsSettings
from tablewatch.monitor.model.budget import Budget, Unit
from tablewatch.monitor.model.reliability import Figures, NoisyCheck, Report
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.model.status import DaemonStatus, Load

AT = datetime(2026, 7, 1, 12, tzinfo=UTC)
FOUR_CHECKS = [
    {"type": "row_count", "min": 10, "max": 90},
    {"type": "freshness", "column": "at", "max_age": "36h"},
    {"type": "zero_rows"},
    {"type": "duplicates", "key": ["id"]},
]
MEASURED = {
    "row_count": (50, {"low": 10, "high": 90}),
    "freshness": (3600, {"newest": "2026-07-01T11:00:00Z", "refreshed": "2026-07-01T11:50:00Z"}),
    "zero_rows": (3, {"missing": ["2026-06-28", "2026-06-29"], "empty": ["2026-06-30"]}),
    "duplicates": (0, {"duplicate_keys": 0}),
    "profile": (0, {"findings": []}),
    "iceberg_health": (
        0,
        {"data_files": 9, "small_files": 4, "snapshots": 3, "manifests": 2, "delete_files": 1},
    ),
}


def make_table(name="shop.orders", **keys):
    defaults = {"source": "prod", "partition": {"column": "at"}, "checks": FOUR_CHECKS}
    return Table.model_validate({"name": name} | defaults | keys)


def make_run(table, duration=2.0, **statuses):
    """Every check passes, except those named: `make_run(table, freshness="fail")`."""
    results = []
    for check in table.checks:
        status = Status(statuses.get(check.name, "pass"))
        unmeasured = status in (Status.ERROR, Status.SKIPPED)
        value, details = (None, {}) if unmeasured else MEASURED[check.type]
        if details and check.type == "freshness" and check.max_age is None:
            details = {"newest": details["newest"], "usual": "2026-07-02T05:30:00Z"}
        results.append(
            Result(table.source, table.name, check.name, check.type, status, value, (), "", details)
        )
    return Run(table, AT, tuple(results), Cost(1, 7, 1000), duration=duration, delay=0.25)


def with_details(run, check, **details):
    results = tuple(
        replace(result, details=result.details | details) if result.check == check else result
        for result in run.results
    )
    return replace(run, results=results)


def make_finding(column, metric="null_share", partition="2026-06-30", segment=None):
    numbers = {"value": 0.4, "low": 0.05, "high": 0.07}
    return {
        "partition": partition,
        "column": column,
        "metric": metric,
        "segment": segment,
    } | numbers


def make_report():
    figures = Figures("staged.events", 26, 2, 1, 1, 3, 2, 600, 3, 9000)
    noisiest = [NoisyCheck("staged.events", "freshness", 2)]
    return Report(AT.date(), AT.date(), figures, [figures], [figures], [figures], noisiest)


def make_status(*tables):
    return DaemonStatus(
        tables={table.unique_name: table for table in tables},
        loads={"prod": Load(slots=4, busy_slots=1, running_checks=4, queued_checks=8)},
        budgets={"prod": Budget(spent=250, limit=1000), "snow": Budget(60, 600, Unit.SECONDS)},
        reliability=make_report(),
        leader=True,
    )


def finish(metrics, status, *runs):
    """Does what the daemon does after a batch."""
    for run in runs:
        status.runs[run.table.unique_name] = run
        if run.status not in (Status.FAIL, Status.ERROR):
            status.last_success[run.table.unique_name] = run.at
    metrics.record(runs)


class Daemon:
    """The daemon's metrics, over a status and runs that a test makes up."""

    def __init__(self, *tables, **settings):
        self.status = make_status(*tables)
        self.metrics = Metrics(MetricsSettings.model_validate(settings), lambda: self.status)

    def change(self, **changes):
        self.status = replace(self.status, **changes)

    def finish(self, *runs):
        finish(self.metrics, self.status, *runs)

    def configure(self, **settings):
        self.metrics.configure(MetricsSettings.model_validate(settings))

    @property
    def page(self):
        return Page(self.metrics.scrape())

    def values(self, suffix, **labels):
        return self.page.values(f"tablewatch_{suffix}", **labels)

    def wait_for(self, name, expected, **labels):
        deadline = time.monotonic() + 20
        while self.page.values(name, **labels) != expected and time.monotonic() < deadline:
            time.sleep(0.01)
        return self.page.values(name, **labels) == expected


class Page:
    """A scrape, read by Prometheus's own Python parser."""

    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text.decode()))
        self.samples = [sample for family in self.families for sample in family.samples]

    def values(self, name, /, **labels):
        return [
            sample.value
            for sample in self.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def about(self, label_value):
        return [sample for sample in self.samples if label_value in sample.labels.values()]


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def send(port, lines):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for line in lines:
            sender.sendto(line.encode(), ("127.0.0.1", port))


class Airflow:
    """Writes the lines of an Airflow 2 or 3, with or without Datadog tags."""

    def __init__(self, version=3, datadog=False):
        self.version, self.datadog = version, datadog

    def line(self, name, value, /, **tags):
        text = ",".join(f"{key}:{tag}" for key, tag in tags.items())
        return f"airflow.{name}:{value}" + (f"|#{text}" if self.datadog and tags else "")

    def timer(self, seconds):
        return f"{seconds if self.datadog and self.version == 2 else seconds * 1000}|ms"

    def scheduler(self):
        executor = {"name" if self.version == 2 else "executor_class_name": "LocalExecutor"}
        lines = [
            self.line("executor.open_slots", "30|g", **executor),
            self.line("executor.queued_tasks", "5|g", **executor),
            self.line("executor.running_tasks", "2|g", **executor),
            self.line("scheduler_heartbeat", "1|c"),
            self.line("dagbag_size", "12|g"),
            self.line("dag_processing.import_errors", "0|g"),
            self.line("dag_processing.total_parse_time", "1.5|g"),
        ]
        for name, slots in (("open_slots", "6|g"), ("running_slots", "2|g")):
            lines.append(self.line(f"pool.{name}.etl", slots))
            lines.append(self.line(f"pool.{name}", slots, pool_name="etl"))
        return lines

    def task(self, dag, task, operator, state, seconds=4):
        """An operator of None is not announced, like Airflow 3's sensor that timed out."""
        run = {"run_type": "scheduled"} if self.version == 3 else {}
        ids = {"dag_id": dag, "task_id": task} | run
        long = run or ids
        counter = "operator_successes" if state == "success" else "operator_failures"
        tag = "operator_name" if run else "task_type" if state == "success" else "operator"
        durations = [
            self.line("task.duration", self.timer(seconds), **ids),
            self.line(f"dag.{dag}.{task}.duration", self.timer(seconds), **run),
        ]
        announcement = [
            self.line(f"{counter}_{operator}", "1|c", **ids),
            self.line(counter, "1|c", **ids, **{tag: operator}),
        ]
        return [
            self.line(f"dagrun.dependency-check.{dag}", "0.01|ms"),
            self.line(f"ti.start.{dag}.{task}", "1|c", **long),
            self.line("ti.start", "1|c", **ids),
            self.line(f"ti.finish.{dag}.{task}.removed", "0|c", **long),
            self.line("ti.finish", "0|c", **ids, state="removed"),
            *(durations[::-1] if run else durations),
            *(announcement if operator else ()),
            self.line(f"ti.finish.{dag}.{task}.{state}", "1|c", **long),
            self.line("ti.finish", "1|c", **ids, state=state),
        ]

    def run(self, dag, state, seconds=90, delay=3):
        ids = {"dag_id": dag, "run_type": "scheduled"}
        return [
            self.line(f"dagrun.schedule_delay.{dag}", self.timer(delay)),
            self.line("dagrun.schedule_delay", self.timer(delay), dag_id=dag),
            self.line(f"dagrun.duration.{state}.{dag}", self.timer(seconds), **ids),
            self.line(f"dagrun.duration.{state}", self.timer(seconds), **ids),
        ]
