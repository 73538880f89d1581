"""What each panel should show for the runs in stack.py, in the form of `Panel.shows`."""

from unittest.mock import ANY

OWNERS = "ann@x.org,bo@x.org"
CHECK = "table", "check", "tier", "owner"
TASK = "dag_id", "task_id", "operator"
ZERO = "0", "green"
ALL_PASS = dict.fromkeys(
    ["arrival", "duplicates", "freshness", "iceberg_health", "profile", "row_count", "zero_rows"],
    "pass",
)
NO_FAILURES = {
    "Failed runs": ZERO,
    "Failed tasks": ZERO,
    "Load errors": ZERO,
    **dict.fromkeys(
        ["Failures by DAG", "Failures by task", "Failures by operator", "Tasks that failed"],
        "No failure reported",
    ),
}


def _by_tier_and_owner(figures):
    """A made-up report has one row in each breakdown."""
    return {
        f"{title}, by {by}": {"staged.events": text} if text else "No data"
        for title, text in figures.items()
        for by in ("tier", "owner")
    }


FAILING = {
    "tablewatch-health": {
        "Failing": ("1", "red"),
        "Not checked": ("1", "purple"),
        "Warning": ("1", "yellow"),
        "Tables": ("2", "plain"),
        "Broken now": [
            (*CHECK, "Status"),
            ("staged.events", "arrival", "2", OWNERS, "fail"),
            ("staged.events", "profile", "2", OWNERS, "warn"),
            ("staged.orders", "row_count", "1", "none", "error"),
        ],
        "Broken tables by tier": [("tier", "Tables"), ("1", "1"), ("2", "1")],
        "Broken tables by owner": [("owner", "Tables"), (OWNERS, "1"), ("none", "1")],
        "Late tables": [
            (*CHECK, "Late by"),
            ("staged.events", "arrival", "2", OWNERS, "2.00 days"),
        ],
        "Expected next": "No learned arrival reported",
        "Unusual columns": [
            ("table", "column", "metric", "check", "tier", "owner", "Partitions"),
            ("staged.events", "client.id", "null_share", "profile", "2", OWNERS, "1"),
            ("staged.events", "country", "share", "profile", "2", OWNERS, "1"),
        ],
        "Status timeline": {
            "staged.events / arrival": "fail",
            "staged.events / profile": "warn",
            "staged.orders / row_count": "error",
        },
        "Open incidents": {"fail": "1", "warn": "0", "error": "1"},
        "Alert deliveries": {
            "slack sent": "1",
            "slack retried": "0",
            "slack refused": "0",
            "waiting": "0",
        },
    },
    "tablewatch-table": {
        "Since last success": ("3.00 days", "plain"),
        "Usually here by": (ANY, "plain"),
        "Late by": ("2.00 days", "plain"),
        "Billed": ("No data", "plain"),
        "Checks": ALL_PASS | {"arrival": "fail", "profile": "warn"},
        "About": [
            ("table", "source", "kind", "tier", "owner", "Checks"),
            ("staged.events", "prod", "derived", "2", OWNERS, "7"),
        ],
        "Rows against range": {"row_count": "50", "row_count min": "10", "row_count max": "90"},
        "Age": {"arrival": "4.00 days", "freshness": "4.00 days", "freshness refresh": "5.00 days"},
        "Lateness": {"arrival": "2.00 days"},
        "Gaps": {"zero_rows missing": "2", "zero_rows empty": "1"},
        "Duplicates": {"duplicates": "0"},
        "Check values": {
            "arrival": "3.60 K",
            "freshness": "3.60 K",
            "duplicates": "0",
            "profile": "0",
            "zero_rows": "3",
        },
        "Unusual columns": [
            ("column", "metric", "Partitions"),
            ("client.id", "null_share", "1"),
            ("country", "share", "1"),
        ],
        "Findings over time": {"client.id null_share": "1", "country share": "1"},
        "Files": {"small": "4", "delete": "1"},
        "Snapshots and manifests": {"snapshots": "3", "manifests": "2"},
    },
    "tablewatch-cost": {
        "Billed": ("1.95 KiB", "plain"),
        "Queries": ("4", "plain"),
        "Partitions scanned": ("28", "plain"),
        "Daily budget used": {"prod": "25%", "snow": "10%"},
        "Dearest tables": [("table", "source", "Billed"), ("staged.orders", "prod", "1.95 KiB")],
        "Bytes billed": {"prod": "1.95 KiB"},
        "Queries run": {"prod": "4"},
        "Partitions read": {"prod": "28"},
    },
    "tablewatch-reliability": {
        "On time and right": ("86.7%", "plain"),
        "Unknown": ("3.33%", "plain"),
        "Incidents": ("3", "plain"),
        "Time to acknowledge": ("5 mins", "plain"),
        "Time to recover": ("50 mins", "plain"),
        "Least reliable tables": [("name", "Late or wrong"), ("staged.events", "10%")],
        "Noisiest checks": [("table", "check", "Incidents"), ("staged.events", "freshness", "2")],
        **_by_tier_and_owner(
            {
                "On time and right": "86.7%",
                "Incidents": "3",
                "Time to acknowledge": "5 mins",
                "Time to recover": "50 mins",
            }
        ),
    },
    "tablewatch-operations": {
        "Failed runs": ("2", "red"),
        "Failed tasks": ("2", "red"),
        "Load errors": ("1", "red"),
        "Failures by DAG": {"staged.events": "1", "staged.orders": "1"},
        "Failures by task": {"staged.events / arrival": "1", "staged.orders / row_count": "1"},
        "Failures by operator": {"freshness": "1", "row_count": "1"},
        "Tasks that failed": [
            (*TASK, "Failures"),
            ("staged.events", "arrival", "freshness", "1"),
            ("staged.orders", "row_count", "row_count", "1"),
        ],
        "Run duration": {"prod": "2 s"},
        "Task duration": {
            "prod / duplicates": "393 ms",
            "prod / freshness": "357 ms",
            "prod / iceberg_health": "286 ms",
            "prod / profile": "286 ms",
            "prod / row_count": "393 ms",
            "prod / zero_rows": "393 ms",
        },
        "Run duration percentiles": {"p50": "1.25 s", "p95": "1.92 s"},
        "Slowest DAGs": [
            ("dag_id", "Latest run"),
            ("staged.events", "2 s"),
            ("staged.orders", "2 s"),
        ],
        "Runs": {"failed": "2", "success": "2"},
        "Tasks": {"failed": "2", "success": "20"},
        "Successes by operator": {
            "duplicates": "4",
            "freshness": "5",
            "iceberg_health": "2",
            "profile": "2",
            "row_count": "3",
            "zero_rows": "4",
        },
        "Queued and running tasks": {"queued": "8", "running": "4"},
        "Pool use": {"prod in use": "1", "prod free": "3"},
        "DAGs": {"INSTANCE": "2"},
        "Schedule delay": {"prod": "250 ms"},
        "Schedule delay percentiles": {"p50": "300 ms", "p95": "480 ms"},
        "Scheduler heartbeat": {"INSTANCE": "0"},
        "Load time": {"INSTANCE": "0 s"},
    },
    "airflow-operations": {
        "Failed runs": ("1", "red"),
        "Failed tasks": ("1", "red"),
        "Load errors": ZERO,
        "Failures by DAG": {"sales": "1"},
        "Failures by task": {"sales / mail": "1"},
        "Failures by operator": {"EmailOperator": "1"},
        "Tasks that failed": [(*TASK, "Failures"), ("sales", "mail", "EmailOperator", "1")],
        "Run duration": {"sales": "1.50 mins", "stock": "1.50 mins"},
        "Task duration": {"sales / load": "4 s", "sales / mail": "4 s", "stock / count": "4 s"},
        "Run duration percentiles": {"p50": "1.25 mins", "p95": "1.93 mins"},
        "Slowest DAGs": [("dag_id", "Latest run"), ("sales", "1.50 mins"), ("stock", "1.50 mins")],
        "Runs": {"failed": "1", "success": "1"},
        "Tasks": {"failed": "1", "success": "2"},
        "Successes by operator": {"EmailOperator": "0", "SqlOperator": "2"},
        "Queued and running tasks": {"queued": "5", "running": "2"},
        "Pool use": {"etl in use": "2", "etl free": "6"},
        "DAGs": {"INSTANCE": "12"},
        "Schedule delay": {"sales": "3 s", "stock": "3 s"},
        "Schedule delay percentiles": {"p50": "6 s", "p95": "9.60 s"},
        "Scheduler heartbeat": {"INSTANCE": "0"},
        "Load time": {"INSTANCE": "1.50 s"},
    },
}

_ONCE_HEALTHY = {
    "tablewatch-health": {
        "Failing": ZERO,
        "Not checked": ZERO,
        "Warning": ZERO,
        "Broken now": "No broken check reported",
        "Broken tables by tier": [("tier", "Tables"), ("1", "0"), ("2", "0")],
        "Broken tables by owner": [("owner", "Tables"), (OWNERS, "0"), ("none", "0")],
        "Late tables": "No late table reported",
        "Expected next": [
            (*CHECK, "Usually here by"),
            ("staged.events", "arrival", "2", OWNERS, "2100-01-01 05:30:00"),
        ],
        "Unusual columns": "No finding reported",
        "Status timeline": "No data",
        "Open incidents": {"fail": "0", "warn": "0", "error": "0"},
        "Alert deliveries": {"waiting": "0"},
    },
    "tablewatch-table": {
        "Usually here by": ("2100-01-01 05:30:00", "plain"),
        "Late by": ("0 s", "plain"),
        "Checks": ALL_PASS,
        "Lateness": {"arrival": "0 s"},
        "Unusual columns": "No finding reported",
        "Findings over time": "No finding reported",
    },
    "tablewatch-cost": {},
    "tablewatch-reliability": {
        "On time and right": ("100%", "plain"),
        "Unknown": ("0%", "plain"),
        "Incidents": ("0", "plain"),
        "Time to acknowledge": ("No data", "plain"),
        "Time to recover": ("No data", "plain"),
        "Least reliable tables": "No data",
        "Noisiest checks": "No data",
        **_by_tier_and_owner(
            {
                "On time and right": "100%",
                "Incidents": "0",
                "Time to acknowledge": None,
                "Time to recover": None,
            }
        ),
    },
    "tablewatch-operations": {
        **NO_FAILURES,
        "Runs": {"failed": "0", "success": "4"},
        "Tasks": {"failed": "0", "success": "22"},
        "Successes by operator": FAILING["tablewatch-operations"]["Successes by operator"]
        | {"freshness": "6", "row_count": "4"},
    },
    "airflow-operations": {
        **NO_FAILURES,
        "Run duration": {"stock": "1.50 mins"},
        "Task duration": {"stock / count": "4 s"},
        "Slowest DAGs": [("dag_id", "Latest run"), ("stock", "1.50 mins")],
        "Runs": {"failed": "0", "success": "1"},
        "Tasks": {"failed": "0", "success": "1"},
        "Successes by operator": {"SqlOperator": "1"},
        "Schedule delay": {"stock": "3 s"},
    },
}
HEALTHY = {uid: panels | _ONCE_HEALTHY[uid] for uid, panels in FAILING.items()}
