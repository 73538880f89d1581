from datetime import timedelta

import pytest

from tablewatch.checks.results import Status
from tablewatch.checks.symptoms import Symptom
from tablewatch.monitor.alerts.incident import Fault
from tablewatch.monitor.alerts.lineage import Lineage
from tests.rota import DAY, START, table


def late(hours=0):
    expected = START + timedelta(hours=hours)
    return Fault("freshness", Status.FAIL, expected, "", (DAY,), effect="late", expected=expected)


def rows(effect, day=DAY):
    return Fault("row_count", Status.FAIL, START, "", (day,), effect=effect)


def finding(column, metric):
    return Fault("profile", Status.WARN, START, "", (DAY,), symptoms=(Symptom(column, metric),))


def causes(faults, checks=None):
    tables = {name: table(name, checks=checks) for name in faults}
    return sorted(Lineage(tables).causes({n: {f.check: f} for n, f in faults.items()}))


ONE_PROBLEM = [
    {"raw.b": late(), "raw.a": late(0.5)},
    {"raw.orders": late(), "marts.revenue": late(5)},
    {"orders": late(), "fct_orders": late(2)},
    {"fct_orders": rows("more"), "fct_order_items": rows("more")},
    {"fct_orders": rows("more"), "daily": finding("revenue", "magnitude")},
    {"raw.orders": finding("amount", "magnitude"), "daily": finding("revenue", "magnitude")},
]


@pytest.mark.parametrize("faults", ONE_PROBLEM)
def test_one_problem_is_put_down_to_the_first_table(faults):
    assert causes(faults) == [next(iter(faults))]


@pytest.mark.parametrize("faults", ONE_PROBLEM)
def test_tables_that_list_their_checks_are_linked_only_by_upstream(faults):
    assert causes(faults, checks=["zero_rows"]) == sorted(faults)


@pytest.mark.parametrize(
    "faults",
    [
        {"raw.a": late(), "raw.b": late(5)},
        {"raw.a": late(), "marts.b": late(72)},
        {"raw.a": rows("fewer"), "raw.b": rows("fewer")},
        {"raw.a": rows("fewer"), "marts.b": rows("more")},
        {"raw.a": rows("lost", "2026-06-09"), "marts.b": rows("lost")},
        {"raw.a": finding("amount", "magnitude"), "marts.b": finding("status", "share")},
    ],
)
def test_problems_that_differ_stay_apart(faults):
    assert causes(faults) == sorted(faults)
