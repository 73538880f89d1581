"""Table: one table's checks over time."""

from grafanalib.core import Panel

from tablewatch.dashboards.layout import dashboard, variable
from tablewatch.dashboards.links import TABLE_UID
from tablewatch.dashboards.panels import Json, graph, shades_of, stat, status_timeline, table
from tablewatch.dashboards.promql import RANGE, Scope, events, highest
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.metrics.catalogue import MOST_FINDINGS, Metric

_SCOPE = Scope({"instance": "$instance"})


def table_dashboard() -> Json:
    info = catalogue.TABLE_INFO
    variables = [
        variable("instance", "Instance", _SCOPE.values(info, "instance")),
        variable("table", "Table", f"label_values({_SCOPE.select(info)}, table)", many=False),
    ]
    rows = {"Status": _status(), "Data": _data(), "Columns": _columns(), "Iceberg": _iceberg()}
    description = "One table's checks over time."
    return dashboard(TABLE_UID, "tablewatch / Table", description, variables, rows, since="7d")


def _status() -> list[list[Panel]]:
    about = "table", "source", "kind", "tier", "owner"
    last_success = f"time() - max({_select(catalogue.LAST_SUCCESS)})"
    usual = f"min({_select(catalogue.USUAL_ARRIVAL)})"
    billed = events(_select(catalogue.BILLED), window=RANGE)
    checks = f"count by (table) ({_by_check(catalogue.CHECK_STATUS)})"
    described = highest(_select(catalogue.TABLE_INFO), *about)
    return [
        [
            stat("Since last success", catalogue.LAST_SUCCESS.help, last_success, "s"),
            stat(
                "Usually here by", catalogue.USUAL_ARRIVAL.help, f"1000 * {usual}", "dateTimeAsIso"
            ),
            stat(
                "Late by",
                "How far the awaited load is past its usual time, until a check sees it.",
                _time_past(usual),
                "s",
            ),
            stat("Billed", "Bytes billed for this table in the time range.", billed, "bytes"),
        ],
        [
            status_timeline(
                "Checks",
                "Each check's status. A gap means skipped or not running.",
                "{{check}}",
                _by_check(catalogue.CHECK_STATUS),
            ),
            table(
                "About",
                "The table's configuration, and how many of its checks have a status.",
                f"{described} * on (table) group_left {checks} or 0 * {described}",
                about,
                "Checks",
            ),
        ],
    ]


def _data() -> list[list[Panel]]:
    return [
        [
            graph(
                "Rows against range",
                "Rows in the newest due partition, and the range that is allowed.",
                {
                    "{{check}}": _by_check(catalogue.ROWS),
                    "{{check}} min": _by_check(catalogue.ROWS_LOW),
                    "{{check}} max": _by_check(catalogue.ROWS_HIGH),
                },
            ),
            graph(
                "Age",
                "Time since the newest data and, for a materialized view, since its refresh.",
                {
                    "{{check}}": f"time() - {_by_check(catalogue.NEWEST_DATA)}",
                    "{{check}} refresh": f"time() - {_by_check(catalogue.VIEW_REFRESH)}",
                },
                "s",
            ),
            graph(
                "Lateness",
                "How long the awaited load has been past its usual time, as learned.",
                {"{{check}}": _time_past(_by_check(catalogue.USUAL_ARRIVAL))},
                "s",
                empty="No learned arrival reported",
            ),
        ],
        [
            graph(
                "Gaps",
                "Due partitions that are absent, or present with no rows.",
                {
                    "{{check}} missing": _by_check(catalogue.MISSING_PARTITIONS),
                    "{{check}} empty": _by_check(catalogue.EMPTY_PARTITIONS),
                },
            ),
            graph(
                "Duplicates",
                catalogue.SURPLUS_ROWS.help,
                {"{{check}}": _by_check(catalogue.SURPLUS_ROWS)},
            ),
            graph(
                "Check values",
                "The checks' values, each in its own unit. Row counts are above.",
                {"{{check}}": _by_check(catalogue.CHECK_VALUE)},
            ),
        ],
    ]


def _columns() -> list[list[Panel]]:
    findings = highest(_select(catalogue.COLUMN_FINDINGS), "column", "metric")
    empty = "No finding reported"
    return [
        [
            table(
                "Unusual columns",
                f"The {MOST_FINDINGS} latest findings. `tablewatch profile` shows their ranges.",
                findings,
                ["column", "metric"],
                "Partitions",
                empty=empty,
            ),
            graph(
                "Findings over time",
                "The partitions in which each column was unusual.",
                {"{{column}} {{metric}}": findings},
                empty=empty,
                overrides=shades_of("orange"),
            ),
        ]
    ]


def _iceberg() -> list[list[Panel]]:
    def upkeep(title: str, description: str, **metrics: Metric) -> Panel:
        queries = {legend: f"max({_select(metric)})" for legend, metric in metrics.items()}
        return graph(title, description, queries, empty="No iceberg_health check reported")

    return [
        [
            upkeep(
                "Files",
                "Many small files or delete files call for rewrite_data_files.",
                small=catalogue.ICEBERG_SMALL_FILES,
                delete=catalogue.ICEBERG_DELETE_FILES,
            ),
            upkeep(
                "Snapshots and manifests",
                "Steady growth calls for expire_snapshots or rewrite_manifests.",
                snapshots=catalogue.ICEBERG_SNAPSHOTS,
                manifests=catalogue.ICEBERG_MANIFESTS,
            ),
        ]
    ]


def _time_past(timestamp: str) -> str:
    return f"clamp_min(time() - {timestamp}, 0)"


def _by_check(metric: Metric) -> str:
    return highest(_select(metric), "table", "check")


def _select(metric: Metric) -> str:
    return _SCOPE.select(metric, table="${table:raw}")
