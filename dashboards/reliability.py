"""Reliability: the report on the last 30 days, and how it has moved."""

from grafanalib.core import Panel

from tablewatch.dashboards.layout import dashboard, variable
from tablewatch.dashboards.links import link_to_table
from tablewatch.dashboards.panels import Json, graph, stat, table
from tablewatch.dashboards.promql import Scope, highest, top, total
from tablewatch.monitor.metrics import catalogue
from tablewatch.monitor.metrics.catalogue import Metric

_SCOPE = Scope({"instance": "$instance"})
_SHARE = "The share of the last 30 days' partitions that"
_TIMES = {
    "Time to acknowledge": catalogue.TIME_TO_ACKNOWLEDGE,
    "Time to recover": catalogue.TIME_TO_RECOVER,
}


def reliability_dashboard() -> Json:
    good = f"{_SHARE} were on time and right."
    unknown = f"{_SHARE} fell due while their table was not being checked."
    incidents = catalogue.RECENT_INCIDENTS
    noisy = highest(_SCOPE.select(catalogue.NOISY_CHECKS), "table", "check")
    rows: dict[str, list[list[Panel]]] = {
        "The last 30 days": [
            [
                stat("On time and right", good, _share("all", "good"), "percentunit"),
                stat("Unknown", unknown, _share("all", "unknown"), "percentunit"),
                stat("Incidents", incidents.help, _figure(incidents, "all")),
            ],
            [stat(title, m.help, _figure(m, "all"), "s") for title, m in _TIMES.items()],
            [
                table(
                    "Least reliable tables",
                    f"{_SHARE} were late or wrong.",
                    top(f"{_share('table', 'late')} + {_share('table', 'wrong')} > 0"),
                    ["name"],
                    "Late or wrong",
                    "percentunit",
                    overrides=[link_to_table("name")],
                ),
                table(
                    "Noisiest checks",
                    catalogue.NOISY_CHECKS.help,
                    noisy,
                    ["table", "check"],
                    "Incidents",
                    overrides=[link_to_table()],
                ),
            ],
        ],
    }
    for by in ("tier", "owner"):
        queries = {
            "On time and right": (good, _share(by, "good"), "percentunit"),
            "Incidents": (incidents.help, _figure(incidents, by), "short"),
            **{title: (m.help, _figure(m, by), "s") for title, m in _TIMES.items()},
        }
        graphs = [
            graph(f"{title}, by {by}", description, {"{{name}}": query}, unit)
            for title, (description, query, unit) in queries.items()
        ]
        rows[f"By {by}"] = [graphs[:2], graphs[2:]]
    variables = [variable("instance", "Instance", _SCOPE.values(catalogue.LEADER, "instance"))]
    description = "Partitions and incidents over the 30 days up to each moment."
    return dashboard(
        "tablewatch-reliability", "tablewatch / Reliability", description, variables, rows, "14d"
    )


def _figure(metric: Metric, by: str) -> str:
    return highest(_SCOPE.select(metric, breakdown=by), "name")


def _share(by: str, grade: str) -> str:
    graded = _SCOPE.select(catalogue.GRADED_PARTITIONS, breakdown=by, grade=grade)
    due = _SCOPE.select(catalogue.GRADED_PARTITIONS, breakdown=by)
    return f"{total(graded, 'name')} / ({total(due, 'name')} > 0)"
