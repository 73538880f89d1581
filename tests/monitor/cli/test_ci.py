import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from xml.etree import ElementTree

import pytest

import tablewatch
from tablewatch.monitor.store import scratch
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.engine_state import StoredEngineState
from tests.project import AT, Project
from tests.warehouses import DuckDBWarehouse

DAILY = {"column": "day", "lookback": 1}
ODD = "a|b `<c> @team é"


@pytest.fixture
def project(tmp_path):
    """In the pull request, `orders` has a tenth of its rows on every day, and `users` lacks one."""
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute("""
            CREATE SCHEMA prod; CREATE SCHEMA pr_42;
            CREATE TABLE prod.orders AS
            SELECT DATE '2026-06-30' - d::INT AS day, n AS user_id
            FROM range(60) a(d), range(500) b(n);
            CREATE TABLE prod.users AS SELECT n AS id FROM range(500) b(n);
            CREATE TABLE prod.untouched AS FROM prod.users;
            CREATE TABLE pr_42.orders AS FROM prod.orders WHERE user_id < 50;
            CREATE TABLE pr_42.users AS FROM prod.users WHERE id > 0;
        """)
    references = {"type": "references", "column": "user_id", "table": "prod.users", "to": "id"}
    orders = {"name": "prod.orders", "partition": DAILY, "checks": ["row_count", references]}
    return Project(tmp_path, warehouse.source).configure(
        orders, {"name": "prod.u*", "checks": ["zero_rows"]}
    )


@pytest.fixture
def mixed(project):
    checks = [
        "zero_rows",
        {"type": "row_count", "max": 1, "name": ODD},
        {"type": "row_count", "max": 1, "severity": "warn"},
        {"type": "not_null", "column": "absent"},
    ]
    return project.configure({"name": "prod.users", "checks": checks})


def dump(project):
    with closing(sqlite3.connect(project.folder / ".tablewatch/state.db")) as connection:
        return [
            line for line in connection.iterdump() if "INSERT" in line and "version" not in line
        ]


@pytest.mark.parametrize("has_history", [True, False])
def test_another_schema_is_held_to_productions_ranges_and_nothing_is_recorded(project, has_history):
    if has_history:
        assert project.check().exit_code == 0
    before = dump(project) if has_history else []
    report = project.check("--schema", "prod=pr_42")
    assert {(r["table"], r["type"]): r["status"] for r in report.results} == {
        ("pr_42.orders", "row_count"): "fail",
        ("pr_42.orders", "references"): "fail",
        ("pr_42.users", "zero_rows"): "pass",
        ("prod.untouched", "zero_rows"): "skipped",
    }
    assert (report.exit_code, dump(project)) == (1, before)


@pytest.mark.parametrize("holder", ["table", "check"])
def test_a_subquery_in_where_reads_the_other_schema_and_keeps_its_range(project, holder):
    where = {"where": "user_id IN (SELECT id FROM prod.users)"}
    check = {"type": "row_count", **(where if holder == "check" else {})}
    table = {"name": "prod.orders", "partition": DAILY, **(where if holder == "table" else {})}
    result = project.configure({**table, "checks": [check]}).check("--schema", "prod=pr_42")
    assert (result["row_count"]["status"], result["row_count"]["value"]) == ("fail", 49)


@pytest.mark.parametrize(
    ("schemas", "message"),
    [
        ("prod", "like prod=pr_42"),
        ("prd=pr_42", 'is in the schema "prd"'),
        ("prod=pr_43", '"pr_43" has none'),
        ("prod=*", "not the name of a schema"),
    ],
)
def test_a_wrong_schema_is_refused(project, schemas, message):
    done = project.invoke("check", "--schema", schemas)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_what_a_scratch_store_spends_counts_against_the_caps(tmp_path):
    with closing(Store(str(tmp_path / "state.db"))) as store:
        StoredEngineState(store, "prod").add("today", 5)
        with scratch.copy_of(store) as copy:
            assert StoredEngineState(copy, "prod").add("today", 2) == 7
        assert StoredEngineState(store, "prod").add("today", 0) == 7


def test_junit(mixed):
    done = mixed.invoke("check", "--format", "junit")
    (suite,) = root = ElementTree.fromstring(done.stdout)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "system-out", "error"]
    assert (done.exit_code, suite[1].get("name"), suite.get("name")) == (1, ODD, "prod.users")


def test_markdown(mixed):
    lines = mixed.invoke("check", "--format", "markdown").stdout.splitlines()
    assert lines[0].startswith("**tablewatch:** 1 table: 1 fail, 1 error, 1 warn, 1 pass")
    assert lines[4].startswith("| fail | `prod.users` | `` a\\|b `<c> @team é `` | `500 rows")
    assert len(lines) == 7


def test_python_gets_what_the_command_line_does_and_prints_nothing(project, capfd):
    report = tablewatch.check(project.path, at=AT)
    assert report.ok
    assert report.as_json()["results"][0]["message"] == project.check().results[0]["message"]
    assert not tablewatch.check(str(project.path), "prod.orders", "2026-07-05")
    assert tablewatch.wait(project.path, "prod.orders", date(2026, 6, 30), timeout=0).ok
    late = tablewatch.wait(project.path, "prod.orders", "2026-07-01", timeout=0)
    assert (late.ok, late.partition, bool(late.obstacles)) == (False, "2026-07-01", True)
    for wrong in ({"tables": ["unknown"]}, {"tables": []}, {"at": "soon"}):
        with pytest.raises(tablewatch.UserError):
            tablewatch.check(project.path, **wrong)
    assert capfd.readouterr() == ("", "")


def test_importing_tablewatch_loads_no_library():
    code = "import sys, tablewatch; print({'click', 'pydantic', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_python_refuses_schemas_that_are_not_a_pair(project):
    with pytest.raises(tablewatch.UserError, match="names two schemas"):
        tablewatch.check(project.path, schema="prod=pr_42")
