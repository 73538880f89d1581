from contextlib import closing
from datetime import date

import pyarrow as pa
import pytest

from tablewatch.monitor.commands.session import open_session
from tests.project import Project
from tests.rota import START, alerts_of
from tests.slack import TRIAGE, FakeSlack
from tests.warehouses import DuckDBWarehouse

ORDERS = {
    "name": "main.orders",
    "partition": {"column": "day", "lookback": 2},
    "checks": ["zero_rows", "schema"],
}


@pytest.fixture
def project(tmp_path):
    warehouse = DuckDBWarehouse(tmp_path)
    warehouse.write("orders", pa.table({"day": [date(2026, 6, 29)]}))
    return Project(tmp_path, warehouse.source).configure(ORDERS)


def test_a_silence_is_added_listed_and_removed(project):
    added = project.invoke("silence", "main.*", "--for", "4h", "--reason", "a backfill")
    assert added.output.startswith("Silence 1 mutes 1 table until")
    assert "a backfill" in project.invoke("silence", "--list").output
    assert project.invoke("silence", "--remove", "1").exit_code == 0
    assert project.invoke("silence").output == "No silence is in force.\n"


def test_a_silence_goes_to_the_store_that_the_environment_names(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TABLEWATCH_STATE", str(project.folder / "other.db"))
        project.invoke("silence", "orders", "--for", "4h", "--reason", "a backfill")
        assert "a backfill" in project.invoke("silence").output
    assert "a backfill" not in project.invoke("silence").output


def test_a_services_state_folder_is_only_the_default(project, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", f"{project.folder / 'service'}:/another")
    project.invoke("silence", "orders", "--for", "4h", "--reason", "a backfill")
    assert (project.folder / "service/state.db").exists()
    project.configure(ORDERS, state="own.db")
    assert "a backfill" not in project.invoke("silence").output


def test_an_accepted_gap_passes_until_it_is_removed(project):
    assert project.check().exit_code == 1
    assert project.invoke("accept", "orders", "2026-06-30", "--reason", "shut").exit_code == 0
    assert project.check().exit_code == 0
    assert "main.orders  2026-06-30" in project.invoke("accept", "--list").output
    assert "main.orders  2026-06-30" in project.invoke("accept", "--list", "orders").output
    assert "Nothing" in project.invoke("accept", "--list", "other*").output
    assert project.invoke("accept", "orders", "2026-06-30", "--remove").exit_code == 0
    assert project.check().exit_code == 1


@pytest.mark.parametrize(
    ("label", "noted"), [("2026-06-30", False), ("2026-07-01", True), ("2062-12-30", True)]
)
def test_accepting_what_is_not_due_works_and_is_remarked_on(project, monkeypatch, label, noted):
    monkeypatch.setattr("tablewatch.monitor.cli.accept.now", lambda: START)
    done = project.invoke("accept", "orders", label, "--reason", "shut")
    assert (done.exit_code, f"{label} is not due yet" in done.stderr) == (0, noted)
    assert label in project.invoke("accept", "--list").output


def test_an_accepted_schema_is_the_new_normal(project):
    project.check()
    DuckDBWarehouse(project.folder).write("orders", pa.table({"day": ["2026-06-29"]}))
    assert project.check()["schema"]["status"] == "fail"
    project.invoke("accept", "orders", "--check", "schema", "--reason", "planned")
    assert project.check()["schema"]["status"] != "fail"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("silence orders --reason x", "needs --for"),
        ("silence orders --for soon --reason x", "not a duration"),
        ("silence main.ordres --for 1h --reason x", 'did you mean "main.orders"'),
        ("silence --for 1h --reason x", "name the tables"),
        ("silence --remove 7", 'no silence "7"'),
        ("accept orders 2026-06-30", "--reason"),
        ("accept orders --reason x", "its partitions"),
        ("accept orders 2026-06-30T05 --reason x", 'did you mean "2026-06-30"'),
        ("accept orders --check zero_rows --reason x", "accept a partition instead"),
        ("accept orders 2026-06-30 --remove", "is not accepted"),
        ("test-alert orders", "nowhere to send it"),
    ],
)
def test_bad_usage_is_explained(project, words, error):
    done = project.invoke(*words.split())
    assert done.exit_code == 2
    assert error in done.output


def test_a_test_alert_follows_the_route_and_reports_each_channel(project):
    with FakeSlack() as slack:
        routes = [{"table": "main.*", "channel": [TRIAGE, "#typo"]}]
        project.configure(ORDERS, alerts={"slack": slack.bot, "routes": routes})
        done = project.invoke("test-alert", "orders")
    assert done.exit_code == 1
    assert f"slack {TRIAGE}: sent\nslack #typo: not sent: channel_not_found" in done.output
    assert "Test alert for main.orders" in slack.posts[0].text


def test_a_test_alert_reaches_each_escalation_once(project):
    with FakeSlack([TRIAGE, "#pager"]) as slack:
        routes = [{"channel": [TRIAGE, "#pager"], "escalate_after": "30m"}]
        project.configure(ORDERS, alerts={"slack": slack.bot, "routes": routes})
        assert project.invoke("test-alert", "orders").exit_code == 0
    assert sorted(post.channel for post in slack.posts) == sorted([TRIAGE, "#pager"])


def test_the_query_in_an_alert_runs(project):
    with FakeSlack() as slack:
        project.configure(ORDERS, alerts={"slack": slack.bot, "group_wait": "0s"})
        with open_session(project.path, START) as session:
            runner = session.runner
            alerts = alerts_of(session)
            alerts.observe(runner.run(session.select([]), START), START)
            alerts.tick(START)
            alerts.drain(60)
    query = slack.posts[0].text.split("```")[1].replace("&lt;", "<").replace("&gt;", ">")
    assert "2026-06-30" in query
    with closing(DuckDBWarehouse(project.folder).connect()) as connection:
        assert connection.execute(query).description


@pytest.mark.parametrize(
    ("every", "words", "accepted"),
    [
        ("day", "2026-06", 30),
        ("day", "2026-06 2026-06-30 2026-07-01", 31),
        ("hour", "2026-06-30", 24),
        ("month", "2026-06", 1),
        ("week", "2026-06-01", 1),
        ("week", "2026-06", 0),
        ("day", "2026-06-29 2026-06-31", 0),
    ],
)
def test_accept_takes_all_that_was_named_or_nothing(project, every, words, accepted):
    project.configure({**ORDERS, "partition": {"column": "day", "every": every}})
    done = project.invoke("accept", "orders", *words.split(), "--reason", "shut")
    assert done.exit_code == (0 if accepted else 2)
    assert project.invoke("accept", "orders", *words.split(), "2020-06-01", "--remove").exit_code
    assert project.invoke("accept", "--list").output.count("shut") == accepted
    project.invoke("accept", "orders", *words.split(), "--remove")
    assert "Nothing" in project.invoke("accept", "--list").output


def test_incidents_are_listed_without_reading_the_dbt_project(project):
    project.configure(ORDERS, dbt=[{"manifest": "gone/manifest.json"}])
    assert project.invoke("validate").exit_code == 2
    assert project.invoke("incidents").output == "No incident is open.\n"
