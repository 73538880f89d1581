"""Cost: what the checks read, and what that was billed."""

from tablewatch.dashboards.layout import dashboard, variable
from tablewatch.dashboards.links import link_to_table
from tablewatch.dashboards.panels import Json, graph, stat, table
from tablewatch.dashboards.promql import RANGE, Scope, budget_share, events, highest, top
from tablewatch.monitor.metrics import catalogue

_SCOPE = Scope({"instance": "$instance", "source": "${source:regex}"})


def cost_dashboard() -> Json:
    billed = _SCOPE.select(catalogue.BILLED)
    queries = _SCOPE.select(catalogue.QUERIES)
    partitions = _SCOPE.select(catalogue.PARTITIONS_SCANNED)
    budget = budget_share(_SCOPE.select)

    def by_source(series: str) -> dict[str, str]:
        return {"{{source}}": events(series, "source")}

    rows = {
        "Spending": [
            [
                stat("Billed", "In the time range.", events(billed, window=RANGE), "bytes"),
                stat("Queries", "In the time range.", events(queries, window=RANGE)),
                stat("Partitions scanned", "In the time range.", events(partitions, window=RANGE)),
            ],
            [
                graph(
                    "Daily budget used",
                    "The share of each source's budget that is spent. It resets at midnight UTC.",
                    {"{{source}}": highest(budget, "source")},
                    "percentunit",
                    empty="No budget reported",
                ),
                table(
                    "Dearest tables",
                    "The 20 tables that were billed most in the time range.",
                    top(events(billed, "table", "source", window=RANGE)),
                    ["table", "source"],
                    "Billed",
                    "bytes",
                    overrides=[link_to_table()],
                ),
            ],
        ],
        "By source": [
            [
                graph("Bytes billed", catalogue.BILLED.help, by_source(billed), "bytes", bars=True),
                graph("Queries run", catalogue.QUERIES.help, by_source(queries), bars=True),
                graph(
                    "Partitions read",
                    catalogue.PARTITIONS_SCANNED.help,
                    by_source(partitions),
                    bars=True,
                ),
            ]
        ],
    }
    variables = [
        variable("instance", "Instance", _SCOPE.values(catalogue.QUERIES, "instance")),
        variable("source", "Source", _SCOPE.values(catalogue.QUERIES, "source")),
    ]
    description = "What the checks read, and what that was billed."
    return dashboard(
        "tablewatch-cost", "tablewatch / Cost", description, variables, rows, since="24h"
    )
