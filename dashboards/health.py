"""Data health: what is broken now, and whose it is."""

from grafanalib.core import Panel

from tablewatch.dashboards.layout import dashboard, variable
from tablewatch.dashboards.links import link_to_table
from tablewatch.dashboards.panels import (
    STATUS_COLOURS,
    STATUS_NAMES,
    Json,
    column,
    graph,
    series_colours,
    stat,
    status_timeline,
    table,
)
from tablewatch.dashboards.promql import RANGE, Scope, events, highest, total
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.metrics.catalogue import MOST_FINDINGS, STATUS_CODES, Metric

# A table's owners share one label, joined by commas.
_SCOPE = Scope({"instance": "$instance", "tier": "$tier", "owner": "(.*,)?${owner:regex}(,.*)?"})
_TABLES = f"topk by (table) (1, {_SCOPE.select(catalogue.TABLE_INFO)})"


def _owned(metric: Metric, *labels: str) -> str:
    """The series of the chosen tables' checks, each with its table's tier and owner."""
    series = highest(_SCOPE.select(metric), "table", "check", *labels)
    return f"({series} * on (table) group_left (tier, owner) {_TABLES})"


_STATUS = _owned(catalogue.CHECK_STATUS)
_CHECK = "table", "check", "tier", "owner"


def health_dashboard() -> Json:
    info = catalogue.TABLE_INFO
    return dashboard(
        "tablewatch-health",
        "tablewatch / Data health",
        "What is broken now, and whose it is.",
        [
            variable("instance", "Instance", _SCOPE.values(info, "instance")),
            variable("tier", "Tier", _SCOPE.values(info, "tier")),
            variable("owner", "Owner", _SCOPE.values(info, "owner"), regex="/([^,]+)/g"),
        ],
        {
            "Now": _now(),
            "Arrival": _arrival(),
            "Columns": _columns(),
            "History": _history(),
            "Alerts": _alerts(),
        },
        since="24h",
    )


def _now() -> list[list[Panel]]:
    def count(title: str, description: str, status: str) -> Panel:
        # `bool` gives 0 when all is well, and still nothing when tablewatch is not reporting.
        query = total(f"{_STATUS} == bool {STATUS_CODES[status]}")
        return stat(title, description, query, alarm=STATUS_COLOURS[status])

    def by(label: str) -> Panel:
        return table(
            f"Broken tables by {label}",
            "Tables with a check that warns, fails or cannot run.",
            total(f"{highest(_STATUS, 'table', label)} > bool 0", label),
            [label],
            "Tables",
        )

    coloured = {"mappings": STATUS_NAMES, "custom.cellOptions": {"type": "color-background"}}
    return [
        [
            count("Failing", "Checks that fail.", "fail"),
            count("Not checked", "Checks that could not run.", "error"),
            count("Warning", "Checks that warn.", "warn"),
            stat("Tables", "Tables that are watched.", f"count({_TABLES})"),
        ],
        [
            table(
                "Broken now",
                "Every check that does not pass. A table's name leads to its dashboard.",
                f"{_STATUS} > 0",
                _CHECK,
                "Status",
                overrides=[link_to_table(), column("Status", coloured)],
                empty="No broken check reported",
            )
        ],
        [by("tier"), by("owner")],
    ]


def _arrival() -> list[list[Panel]]:
    usual = _owned(catalogue.USUAL_ARRIVAL)
    return [
        [
            table(
                "Late tables",
                "Tables with an overdue load, and how far the oldest such is past its usual time.",
                f"(time() - {usual} > 0) and {_STATUS} > 0",
                _CHECK,
                "Late by",
                "s",
                overrides=[link_to_table()],
                empty="No late table reported",
            ),
            table(
                "Expected next",
                "Of the loads that are not overdue, the 20 that are usually there soonest.",
                f"1000 * bottomk(20, {usual} and {_STATUS} == 0)",
                _CHECK,
                "Usually here by",
                "dateTimeAsIso",
                overrides=[link_to_table()],
                empty="No learned arrival reported",
                descending=False,
            ),
        ]
    ]


def _columns() -> list[list[Panel]]:
    return [
        [
            table(
                "Unusual columns",
                f"What the profile checks find, up to {MOST_FINDINGS} findings for each.",
                _owned(catalogue.COLUMN_FINDINGS, "column", "metric"),
                ["table", "column", "metric", "check", "tier", "owner"],
                "Partitions",
                overrides=[link_to_table()],
                empty="No finding reported",
            )
        ]
    ]


def _history() -> list[list[Panel]]:
    worst = f"max_over_time({_SCOPE.select(catalogue.CHECK_STATUS)}[{RANGE}] @ end())"
    return [
        [
            status_timeline(
                "Status timeline",
                "The checks that did not pass at some point in the time range.",
                "{{table}} / {{check}}",
                f"{_STATUS} and on (table, check) ({worst} > 0)",
            )
        ]
    ]


def _alerts() -> list[list[Panel]]:
    incidents = total(_SCOPE.select(catalogue.OPEN_INCIDENTS), "severity")
    deliveries = events(_SCOPE.select(catalogue.DELIVERIES), "receiver", "outcome")
    return [
        [
            graph(
                "Open incidents",
                "For all tiers and owners.",
                {"{{severity}}": incidents},
                overrides=series_colours(STATUS_COLOURS),
            ),
            graph(
                "Alert deliveries",
                "Attempts to deliver an alert, and the alerts that are still waiting.",
                {
                    "{{receiver}} {{outcome}}": deliveries,
                    "waiting": total(_SCOPE.select(catalogue.QUEUED_ALERTS)),
                },
                overrides=series_colours(
                    {"sent": "green", "retried": "yellow", "refused": "red", "waiting": "purple"}
                ),
            ),
        ]
    ]
