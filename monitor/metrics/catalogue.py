"""Every metric, declared once. The exporter, StatsD, dashboards, rules and docs all read this."""

from dataclasses import dataclass
from typing import Literal

Type = Literal["counter", "gauge", "histogram"]
System = Literal["tablewatch", "airflow"]

BUCKETS = (0.01, 0.1, 0.5, 2.0, 10.0, 30.0, 120.0, 600.0, 1800.0, 3600.0, 14400.0)
"""In seconds: wide enough for a metadata call and for a four-hour DAG."""
STATUS_CODES = {"pass": 0, "warn": 1, "fail": 2, "error": 3}
MOST_FINDINGS = 5
"""For each check. One bad load can move every column of every table."""
SUCCESS, FAILED = "success", "failed"
"""Airflow's words for how a task or a run ended."""


@dataclass(frozen=True, eq=False, slots=True)
class Metric:
    """The declaration of one Prometheus metric."""

    name: str
    type: Type
    labels: tuple[str, ...]
    help: str


@dataclass(frozen=True, eq=False, slots=True)
class RunMetric:
    """A metric that tablewatch and Airflow both have."""

    tablewatch: Metric
    airflow: Metric
    statsd: str
    """Airflow's StatsD name with the ids in it. Empty if the metric is derived from another."""
    tagged: str
    """The name under which Airflow sends the same event again, with the ids as tags."""

    def of(self, system: System) -> Metric:
        return self.airflow if system == "airflow" else self.tablewatch


RUN_METRICS: list[RunMetric] = []
OWN_METRICS: list[Metric] = []


def _run(
    suffix: str,
    type: Type,
    labels: str,
    help: str,
    statsd: str = "",
    tagged: str = "",
    airflow_labels: str | None = None,
) -> RunMetric:
    theirs = labels if airflow_labels is None else airflow_labels
    metric = RunMetric(
        Metric(f"tablewatch_{suffix}", type, tuple(labels.split()), help),
        Metric(f"airflow_{suffix}", type, ("airflow", *theirs.split()), help),
        statsd,
        tagged,
    )
    RUN_METRICS.append(metric)
    return metric


def _own(suffix: str, type: Type, labels: str, help: str) -> Metric:
    metric = Metric(f"tablewatch_{suffix}", type, tuple(labels.split()), help)
    OWN_METRICS.append(metric)
    return metric


def _per_check(suffix: str, help: str) -> Metric:
    return _own(suffix, "gauge", "table check", help)


# Runs. A table is the DAG, a check the task, its type the operator and the source the pool.
# tablewatch's histograms leave out the table, or each table would cost 14 series for each.

TI_FINISH = _run(
    "ti_finish_total",
    "counter",
    "dag_id task_id operator state",
    "Task attempts that finished.",
    statsd="ti.finish.{dag_id}.{task_id}.{state}",
    tagged="ti.finish",
)
OPERATOR_SUCCESSES = _run(
    "operator_successes_total",
    "counter",
    "operator",
    "Task attempts that succeeded.",
    statsd="operator_successes_{operator}",
    tagged="operator_successes",
)
OPERATOR_FAILURES = _run(
    "operator_failures_total",
    "counter",
    "operator",
    "Task attempts that failed, including those that will be retried.",
    statsd="operator_failures_{operator}",
    tagged="operator_failures",
)
TASK_DURATION = _run(
    "task_duration_seconds",
    "histogram",
    "pool operator",
    "How long task attempts took.",
    statsd="dag.{dag_id}.{task_id}.duration",
    tagged="task.duration",
    airflow_labels="dag_id task_id",
)
DAGRUN_FINISH = _run("dagrun_finish_total", "counter", "dag_id state", "DAG runs that finished.")
DAGRUN_DURATION = _run(
    "dagrun_duration_seconds",
    "histogram",
    "pool state",
    "How long DAG runs took.",
    statsd="dagrun.duration.{state}.{dag_id}",
    tagged="dagrun.duration.{state}",
    airflow_labels="dag_id state",
)
DAGRUN_LAST_DURATION = _run(
    "dagrun_last_duration_seconds", "gauge", "dag_id", "How long the latest DAG run took."
)
SCHEDULE_DELAY = _run(
    "dagrun_schedule_delay_seconds",
    "histogram",
    "pool",
    "How long after their scheduled time DAG runs started.",
    statsd="dagrun.schedule_delay.{dag_id}",
    tagged="dagrun.schedule_delay",
    airflow_labels="dag_id",
)
QUEUED_TASKS = _run(
    "executor_queued_tasks",
    "gauge",
    "",
    "Tasks that are waiting for a slot.",
    statsd="executor.queued_tasks",
)
RUNNING_TASKS = _run(
    "executor_running_tasks",
    "gauge",
    "",
    "Tasks that are running.",
    statsd="executor.running_tasks",
)
POOL_OPEN_SLOTS = _run(
    "pool_open_slots",
    "gauge",
    "pool",
    "Slots that are free.",
    statsd="pool.open_slots.{pool}",
    tagged="pool.open_slots",
)
POOL_RUNNING_SLOTS = _run(
    "pool_running_slots",
    "gauge",
    "pool",
    "Slots that are in use.",
    statsd="pool.running_slots.{pool}",
    tagged="pool.running_slots",
)
HEARTBEAT = _run(
    "scheduler_heartbeat_total",
    "counter",
    "",
    "Heartbeats of the scheduler.",
    statsd="scheduler_heartbeat",
)
DAGBAG_SIZE = _run("dagbag_size", "gauge", "", "DAGs that are loaded.", statsd="dagbag_size")
PARSE_TIME = _run(
    "dag_processing_total_parse_time_seconds",
    "gauge",
    "",
    "How long the DAG files, or the configuration, last took to load.",
    statsd="dag_processing.total_parse_time",
)
IMPORT_ERRORS = _run(
    "dag_processing_import_errors",
    "gauge",
    "",
    "Errors in the DAG files, or in the configuration, at the last load.",
    statsd="dag_processing.import_errors",
)

OPERATOR_OUTCOMES = {SUCCESS: OPERATOR_SUCCESSES, FAILED: OPERATOR_FAILURES}
STATSD_TOTALS = {SUCCESS: "ti_successes", FAILED: "ti_failures"}
"""Sent only as StatsD: in Prometheus they are the sums of the operators' counters."""

# Tables and their checks.

TABLE_INFO = _own(
    "table_info",
    "gauge",
    "table source kind tier owner",
    "Always 1. Owners are joined by commas; a missing tier or owner is none.",
)
LAST_SUCCESS = _own(
    "table_last_success_timestamp_seconds",
    "gauge",
    "table",
    "When the table last ran with no failure and no error.",
)
CHECK_STATUS = _own(
    "check_status",
    "gauge",
    "table check type",
    "0 pass, 1 warn, 2 fail, 3 error. Absent while the check is skipped.",
)
CHECK_VALUE = _own(
    "check_value",
    "gauge",
    "table check type",
    "The check's value, if measured. Not for row_count and iceberg_health, which have their own.",
)
ROWS = _per_check("rows", "Rows in the newest due partition.")
ROWS_LOW = _per_check("rows_allowed_min", "The fewest rows allowed, as set or learned.")
ROWS_HIGH = _per_check("rows_allowed_max", "The most rows allowed, as set or learned.")
NEWEST_DATA = _per_check("newest_data_timestamp_seconds", "The time of the newest data.")
USUAL_ARRIVAL = _per_check(
    "usual_arrival_timestamp_seconds", "When the awaited load is usually there, as learned."
)
VIEW_REFRESH = _per_check(
    "view_refresh_timestamp_seconds", "When the materialized view was last refreshed."
)
MISSING_PARTITIONS = _per_check("missing_partitions", "Due partitions that are absent.")
EMPTY_PARTITIONS = _per_check("empty_partitions", "Due partitions that have no rows.")
SURPLUS_ROWS = _per_check("surplus_rows", "Rows that repeat another row's key.")
COLUMN_FINDINGS = _own(
    "column_findings",
    "gauge",
    "table check column metric",
    f"Partitions in which a column is unusual, for a profile's {MOST_FINDINGS} latest findings.",
)
ICEBERG_SMALL_FILES = _own(
    "iceberg_small_files", "gauge", "table", "Data files that count as small."
)
ICEBERG_DELETE_FILES = _own(
    "iceberg_delete_files", "gauge", "table", "Delete files in the current snapshot."
)
ICEBERG_SNAPSHOTS = _own(
    "iceberg_snapshots", "gauge", "table", "Snapshots that have not been expired."
)
ICEBERG_MANIFESTS = _own(
    "iceberg_manifests", "gauge", "table", "Manifests in the current snapshot."
)

# Cost.

QUERIES = _own("queries_total", "counter", "source", "Queries that read table data.")
PARTITIONS_SCANNED = _own(
    "partitions_scanned_total", "counter", "source", "Partitions that queries read."
)
BILLED = _own("billed_bytes_total", "counter", "table source", "Bytes that the source billed.")
BUDGETS = {
    "bytes": (
        _own("budget_spent_bytes", "gauge", "source", "Bytes billed so far this UTC day."),
        _own("budget_limit_bytes", "gauge", "source", "Bytes that may be billed in a day."),
    ),
    "seconds": (
        _own("budget_spent_seconds", "gauge", "source", "Warehouse time used this UTC day."),
        _own("budget_limit_seconds", "gauge", "source", "Warehouse time allowed in a day."),
    ),
}
"""What is spent, and the limit, by the unit that a source bills for."""

# Reliability. `breakdown` is all, tier, owner or table, and `name` says which.
GRADED_PARTITIONS = _own(
    "reliability_partitions",
    "gauge",
    "breakdown name grade",
    "Partitions of the last 30 days that were good, late, wrong or unknown.",
)
RECENT_INCIDENTS = _own(
    "reliability_incidents", "gauge", "breakdown name", "Incidents opened in the last 30 days."
)
TIME_TO_ACKNOWLEDGE = _own(
    "reliability_acknowledge_seconds",
    "gauge",
    "breakdown name",
    "The mean time to acknowledge an incident of the last 30 days.",
)
TIME_TO_RECOVER = _own(
    "reliability_recover_seconds",
    "gauge",
    "breakdown name",
    "The mean time for an incident of the last 30 days to recover.",
)
NOISY_CHECKS = _own(
    "reliability_check_incidents",
    "gauge",
    "table check",
    "Incidents of the last 30 days, for the ten checks that were at fault in most.",
)

# Alerts and the daemon.

OPEN_INCIDENTS = _own("open_incidents", "gauge", "severity", "Open incidents: fail, warn or error.")
DELIVERIES = _own(
    "alert_deliveries_total",
    "counter",
    "receiver outcome",
    "Attempts to deliver an alert: sent, retried or refused.",
)
QUEUED_ALERTS = _own("queued_alerts", "gauge", "", "Alerts that are waiting to be delivered.")
OLDEST_QUEUED_ALERT = _own(
    "oldest_queued_alert_timestamp_seconds",
    "gauge",
    "",
    "When the oldest waiting alert was queued. Absent if none is waiting.",
)
RECEIVER_REFUSING = _own(
    "receiver_refusing",
    "gauge",
    "receiver",
    "1 while a receiver refuses alerts for a reason that a retry will not cure.",
)
LEADER = _own("leader", "gauge", "", "1 on the replica that runs the checks, 0 on a standby.")
STORE_ERRORS = _own(
    "store_errors_total", "counter", "", "Reads and writes of the store that failed."
)
STATSD_LINES = _own(
    "statsd_lines_total",
    "counter",
    "airflow outcome",
    "StatsD lines from an Airflow: used, ignored, malformed or over_limit.",
)
