"""The rules, and the counting of events, against promtool."""

import re

import pytest
import yaml

from tablewatch.dashboards.promql import events
from tablewatch.dashboards.rules import rules
from tests.integration.servers.process import output_of, program

RULES = rules('job=~".*tablewatch.*"', "runbook")

# Each case: the series, as promtool writes them, then the labels of the alert that is firing after
# 30 minutes, or None. A series belongs to instance "a" unless it names another.
BEATS, LEADER = "tablewatch_scheduler_heartbeat_total", "tablewatch_leader"
OLDEST, REFUSING = (
    "tablewatch_oldest_queued_alert_timestamp_seconds",
    "tablewatch_receiver_refusing",
)
ERRORS = "tablewatch_dag_processing_import_errors"
SPENT, LIMIT = "tablewatch_budget_spent_bytes source=bq", "tablewatch_budget_limit_bytes source=bq"
JOB = {"job": "tablewatch"}
CASES = {
    "TablewatchDown": [
        ({"up": "1x10 0x20"}, JOB),
        ({"up job=other": "1x30"}, {}),
        ({"up": "1x27 0x3"}, None),
        ({"up": "0x30", "up instance=b": "1x30"}, None),
    ],
    "TablewatchSchedulerStalled": [
        ({BEATS: "0+12x10 120x20", LEADER: "1x30"}, JOB),
        ({BEATS: "0+12x30", LEADER: "0x30"}, JOB),
        (
            {
                BEATS: "0+12x30",
                LEADER: "1x30",
                f"{BEATS} instance=b": "0x30",
                f"{LEADER} instance=b": "0x30",
            },
            None,
        ),
        ({BEATS: "900+12x20 0+12x10", LEADER: "1x30"}, None),
    ],
    "TablewatchAlertsNotDelivered": [
        ({OLDEST: "60x30"}, JOB),
        ({f"{REFUSING} receiver=slack": "1x30"}, JOB),
        ({OLDEST: "0+60x30", f"{REFUSING} receiver=slack": "0x30"}, None),
    ],
    "TablewatchStoreFailing": [
        ({"tablewatch_store_errors_total": "0+1x30"}, JOB),
        ({"tablewatch_store_errors_total": "0x12 9x18"}, None),
    ],
    "TablewatchReloadFailed": [({ERRORS: "0x10 2x20"}, JOB), ({ERRORS: "0x25 2x5"}, None)],
    "TablewatchBudgetNearlySpent": [
        ({SPENT: "95x30", LIMIT: "100x30"}, JOB | {"source": "bq"}),
        ({SPENT: "80x30", LIMIT: "100x30"}, None),
        (
            {
                SPENT.replace("bytes", "seconds"): "95x30",
                LIMIT.replace("bytes", "seconds"): "100x30",
            },
            JOB | {"source": "bq"},
        ),
    ],
}


def input_series(text, values):
    name, *pairs = text.split()
    labels = JOB | {"instance": "a"} | dict(pair.split("=") for pair in pairs)
    matchers = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"{name}{{{matchers}}}", "values": values}


@pytest.mark.parametrize("rule", RULES["groups"][0]["rules"], ids=lambda rule: rule["alert"])
def test_each_rule_fires_and_stays_quiet(rule, tmp_path):
    cases = CASES[rule["alert"]]
    assert {labels is None for _, labels in cases} == {True, False}
    summary = rule["annotations"]["summary"].replace("{{ $labels.source }}", "bq")
    annotations = rule["annotations"] | {"summary": re.sub(r"\{\{.*\}\}", "95%", summary)}
    tests = []
    for series, labels in cases:
        firing = [{"exp_labels": rule["labels"] | (labels or {}), "exp_annotations": annotations}]
        expected = [] if labels is None else firing
        tests.append(
            {
                "interval": "1m",
                "input_series": [input_series(*each) for each in series.items()],
                "alert_rule_test": [
                    {"eval_time": "30m", "alertname": rule["alert"], "exp_alerts": expected}
                ],
            }
        )
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
    (tmp_path / "t.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    assert "SUCCESS" in output_of(program("promtool"), "test", "rules", tmp_path / "t.yaml")


def assert_value(folder, series, query, expected):
    """After 12 hours of a sample a minute."""
    test = {"expr": query, "eval_time": "12h", "exp_samples": [{"labels": "{}", "value": expected}]}
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": [test]}]
    (folder / "t.yaml").write_text(yaml.safe_dump({"tests": tests}))
    assert "SUCCESS" in output_of(program("promtool"), "test", "rules", folder / "t.yaml")


@pytest.mark.parametrize(
    ("counter", "started", "expected"),
    [
        pytest.param("1x500 stale _x99 1x120", "1x500 2x220", 1, id="back at its old value"),
        pytest.param("5x500 stale _x99 1x120", "1x500 2x220", 1, id="back lower"),
        pytest.param("1x500 stale _x99 3x120", "1x500 2x220", 3, id="back higher"),
        pytest.param("5x355 _x9 1x360", "1x355 _x9 2x360", 1, id="down as the range starts"),
        pytest.param("1x400 4x100 0x100 2x120", "1x501 2x220", 5, id="events on both sides"),
        pytest.param("1x500 stale _x99 1x120", "1x500 stale _x99 1x120", 0, id="failed scrapes"),
        pytest.param("0x100 7x620", "1x100 2x620", 0, id="restart before the range"),
        pytest.param("_x720 1", "1x720", 1, id="one sample"),
        pytest.param("_x500 1x100 900x120", "1x720", 900, id="new"),
        pytest.param("_x538 0+1x100 0+1x80 80", "1x638 2x82", 180, id="new, then reset"),
        pytest.param("_x500 5x100 0x50 3x70", "1x600 2x120", 8, id="new above zero, then reset"),
        pytest.param("50x10 stale _x600 0x110", "1x720", 0, id="leads again"),
    ],
)
def test_events_are_counted_across_restarts(tmp_path, counter, started, expected):
    series = [
        input_series("events_total", counter),
        input_series("process_start_time_seconds", started),
        input_series("process_start_time_seconds instance=b", "1x600 2x120"),
    ]
    assert_value(tmp_path, series, events("events_total", window="6h"), expected)
