"""The dashboards, opened with Grafana's own libraries on a real Prometheus's answers."""

from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from tablewatch.monitor.metrics import catalogue
from tests.integration.grafana.browser import DASHBOARDS, Browser, bridge
from tests.integration.grafana.expected import FAILING, HEALTHY
from tests.integration.grafana.stack import LATE_TABLE, ODD_NAMES, ORDERS, running_stack
from tests.integration.servers.process import output_of, program
from tests.monitor.metrics.examples import Airflow, make_run, send

HEALTH, TABLE, COST = "tablewatch-health", "tablewatch-table", "tablewatch-cost"
OPERATIONS, AIRFLOW = "tablewatch-operations", "airflow-operations"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("dashboards")) as stack:
        yield stack


@pytest.fixture(scope="module")
def grafana(stack):
    with bridge() as process:
        yield Browser(process, stack.url)


def instance_of(stack, uid, state):
    return state if uid == AIRFLOW else getattr(stack, state).address


def rows(panel, columns=1):
    return [row[:columns] for row in panel.rows]


def test_promtool_finds_nothing_wrong_with_the_metrics(stack):
    for target in (stack.demo, stack.failing.address, stack.odd.address):
        page = requests.get(f"http://{target}/metrics", timeout=30).text
        assert output_of(program("promtool"), "check", "metrics", input=page) == ""


@pytest.mark.parametrize("uid", DASHBOARDS)
@pytest.mark.parametrize("state", ["failing", "healthy"])
def test_every_panel_shows_what_happened(stack, grafana, uid, state):
    instance = instance_of(stack, uid, state)
    shown = grafana.open(uid, instance=instance).shows
    for each in shown.values():
        if isinstance(each, dict) and instance in each:
            each["INSTANCE"] = each.pop(instance)
    assert shown == {"failing": FAILING, "healthy": HEALTHY}[state][uid]


@pytest.mark.parametrize("uid", DASHBOARDS)
def test_without_data_no_panel_looks_healthy(grafana, uid):
    for title, shown in grafana.open(uid, period=("now-2d", "now-1d")).shows.items():
        assert shown in ("No data", ("No data", "plain")) or shown.endswith(" reported"), title


def test_a_status_has_one_colour_everywhere(stack, grafana):
    colours = {"fail": "red", "warn": "yellow", "error": "purple"}
    health = grafana.open(HEALTH, instance=stack.failing.address)
    assert health["Broken now"].colours_in("Status") == colours
    assert health["Broken now"].column("Status")["cellType"] == "color-background"
    assert health["Open incidents"].colours == colours
    checks = grafana.open(TABLE, instance=stack.failing.address)["Checks"]
    for timeline in (health["Status timeline"], checks):
        for name, status in timeline.shows.items():
            assert timeline.colours[name] == colours.get(status, "green")


def test_a_failure_is_drawn_in_red(stack, grafana):
    page = grafana.open(AIRFLOW, instance="failing")
    for title in ("Failures by DAG", "Failures by task", "Failures by operator"):
        assert list(page[title].colours.values()) == ["red"]
    assert page["Runs"].colours == page["Tasks"].colours == {"failed": "red", "success": "green"}
    deliveries = grafana.open(HEALTH, instance=stack.failing.address)["Alert deliveries"]
    assert deliveries.colours["slack refused"] == "red"
    assert deliveries.colours["slack sent"] == "green"


@pytest.mark.parametrize(
    ("uid", "state", "title", "heading"),
    [
        (HEALTH, "odd", "Broken now", "table"),
        (HEALTH, "failing", "Late tables", "table"),
        (HEALTH, "healthy", "Expected next", "table"),
        (HEALTH, "failing", "Unusual columns", "table"),
        (COST, "odd", "Dearest tables", "table"),
        ("tablewatch-reliability", "failing", "Least reliable tables", "name"),
        ("tablewatch-reliability", "failing", "Noisiest checks", "table"),
        (OPERATIONS, "failing", "Tasks that failed", "dag_id"),
        (OPERATIONS, "failing", "Slowest DAGs", "dag_id"),
    ],
)
def test_a_tables_name_leads_to_its_dashboard(stack, grafana, uid, state, title, heading):
    links = grafana.open(uid, instance=instance_of(stack, uid, state))[title].links_in(heading)
    assert links
    for name, link in links.items():
        assert rows(grafana.follow(link)["About"]) == [(name,)]


def test_a_link_keeps_the_data_source_the_instances_and_the_period(stack, grafana):
    two = [stack.failing.address, stack.healthy.address]
    for chosen, kept in (({"instance": two}, two), ({}, ["$__all"])):
        link = grafana.open(HEALTH, **chosen)["Broken now"].links_in("table")["staged.orders"]
        assert parse_qs(urlsplit(link).query) == {
            "var-table": ["staged.orders"],
            "var-datasource": ["prometheus-1"],
            "var-instance": kept,
            "from": ["now-10m"],
            "to": ["now"],
            "timezone": ["utc"],
        }
        assert rows(grafana.follow(link)["About"])[0] == ("staged.orders",)


def test_an_airflow_dag_is_no_table(grafana):
    assert set(grafana.open(AIRFLOW)["Slowest DAGs"].links_in("dag_id").values()) == {None}


@pytest.mark.parametrize("names", [*([name] for name in ODD_NAMES), ODD_NAMES[1:]], ids=str)
@pytest.mark.parametrize(
    ("uid", "variable", "title"),
    [
        (HEALTH, "owner", "Broken now"),
        (COST, "source", "Dearest tables"),
        (OPERATIONS, "dag_id", "Tasks that failed"),
    ],
)
def test_any_names_can_be_chosen(stack, grafana, uid, variable, title, names):
    page = grafana.open(uid, instance=stack.odd.address, **{variable: names})
    assert set(names) <= set(page.options[variable])
    assert rows(page[title]) == sorted((name,) for name in names)


def test_one_name_in_two_sources_is_two_tables(stack, grafana):
    for source in ("eu", "us"):
        name = f"{source}:shop.orders"
        page = grafana.open(TABLE, instance=stack.odd.address, table=name)
        assert name in page.options["table"]
        assert rows(page["About"], 2) == [(name, source)]
        assert page["Billed"].shows == ("1000 B", "plain")


def test_a_table_whose_checks_are_all_skipped_is_still_described(stack, grafana):
    page = grafana.open(TABLE, instance=stack.odd.address, table="new.table")
    assert page["About"].rows == [("new.table", "prod", "derived", "none", "none", "0")]


def test_a_table_is_found_under_each_of_its_owners(stack, grafana):
    def tables(*owners):
        return grafana.open(HEALTH, instance=stack.failing.address, owner=owners)["Tables"].shows[0]

    assert [tables("ann@x.org"), tables("bo@x.org"), tables("o@x.org")] == ["1", "1", "No data"]
    assert [tables("ann@x.org", "bo@x.org"), tables("bo@x.org", "none")] == ["1", "2"]


@pytest.mark.parametrize(
    ("uid", "chosen", "variable", "options"),
    [
        (HEALTH, {}, "tier", ["1", "2"]),
        (HEALTH, {}, "owner", ["ann@x.org", "bo@x.org", "none"]),
        (HEALTH, {"tier": "2"}, "owner", ["ann@x.org", "bo@x.org"]),
        (TABLE, {}, "table", ["staged.events", "staged.orders"]),
        (COST, {}, "source", ["prod"]),
        (OPERATIONS, {"operator": "profile"}, "dag_id", ["staged.events"]),
        (OPERATIONS, {"operator": "freshness"}, "task_id", ["arrival", "freshness"]),
        (AIRFLOW, {}, "instance", ["failing", "healthy", "spare"]),
        (AIRFLOW, {}, "dag_id", ["sales", "stock"]),
        (AIRFLOW, {"operator": "EmailOperator"}, "dag_id", ["sales"]),
        (AIRFLOW, {"operator": "SqlOperator", "dag_id": "sales"}, "task_id", ["load"]),
        (AIRFLOW, {"dag_id": ["sales", "stock"]}, "task_id", ["count", "load", "mail"]),
    ],
)
def test_variables_narrow_those_after_them(stack, grafana, uid, chosen, variable, options):
    page = grafana.open(uid, instance=instance_of(stack, uid, "failing"), **chosen)
    assert page.options[variable] == options


@pytest.mark.parametrize("uid", DASHBOARDS)
def test_all_is_the_default_and_the_same_as_every_option(grafana, uid):
    page = grafana.open(uid)
    variables = [each["name"] for each in DASHBOARDS[uid]["templating"]["list"] if each["multi"]]
    spelt_out = grafana.open(uid, **{name: page.options[name] for name in variables})
    assert all(page.options.values())
    assert spelt_out.options == page.options
    for title, panel in page.panels.items():
        if panel.model["type"] == "table":
            assert rows(spelt_out[title]) == rows(panel), title


def test_the_daemons_faults_show_although_they_came_before_the_first_scrape(stack, grafana):
    results = requests.get(f"http://{stack.demo}/api/results", timeout=30).json()["results"]

    def having(*statuses):
        found = [each for each in results if each["status"] in statuses]
        return sorted((each["table"], each["check"]) for each in found)

    health, operations = (grafana.open(uid, instance=stack.demo) for uid in (HEALTH, OPERATIONS))
    assert rows(operations["Tasks that failed"], 2) == having("fail", "error")
    assert rows(health["Broken now"], 2) == having("fail", "error", "warn")
    assert rows(health["Unusual columns"], 3) == [
        ("telemetry_derived.purchases_v1", "amount", "magnitude")
    ]
    assert rows(health["Late tables"]) == [(LATE_TABLE,)]
    late = grafana.follow(health["Late tables"].links_in("table")[LATE_TABLE])
    assert late["Usually here by"].shows[0].endswith(" 05:30:00")


def test_one_failure_of_an_airflow_task_never_seen_before_shows(stack, grafana):
    send(stack.spare_airflow_port, Airflow().task("sales", "planted", "BashOperator", "failed"))
    series = f'{catalogue.TI_FINISH.airflow.name}{{task_id="planted"}}'
    stack.wait_for(f"count_over_time({series}[1m]) > 2")
    page = grafana.open(AIRFLOW, instance="spare", task_id="planted")
    assert page["Failed tasks"].shows == ("1", "red")
    assert page["Failures by task"].shows == {"sales / planted": "1"}
    assert page["Failures by operator"].shows == {"BashOperator": "1"}


def test_the_first_failure_of_a_check_shows_in_a_plain_increase(stack, grafana):
    stack.spare.finish(make_run(ORDERS, freshness="fail"))
    labels = f'instance="{stack.spare.address}", state="failed"'
    series = f"{catalogue.TI_FINISH.tablewatch.name}{{{labels}}}"
    (failure,) = stack.wait_for(f"increase({series}[1m] offset 3s) > 0")
    assert failure["metric"]["task_id"] == "freshness"
    page = grafana.open(OPERATIONS, instance=stack.spare.address)
    assert page["Failed runs"].shows == page["Failed tasks"].shows == ("1", "red")
    assert list(page["Failures by task"].shows) == ["staged.orders / freshness"]
