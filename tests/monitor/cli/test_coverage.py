import json

import duckdb
import pytest
import yaml

from tablewatch.monitor.commands.session import open_session
from tablewatch.monitor.model.status import DaemonStatus
from tests.project import AT, Project
from tests.rota import START
from tests.site import app_of
from tests.warehouses import DuckDBWarehouse

TABLES = """
CREATE TABLE orders AS SELECT n AS order_id, DATE '2026-06-30' - (n // 40)::INT AS day
    FROM range(1600) r(n);
CREATE TABLE fct_totals AS SELECT 1.5 AS amount;
CREATE TABLE "<b>, old" AS SELECT 1 AS x;
"""


@pytest.fixture
def project(tmp_path):
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute(TABLES)
    return Project(tmp_path, warehouse.source).configure({"name": "*", "exclude": ["*old"]})


def covered(project):
    report = json.loads(project.invoke("coverage", "--format", "json", "--at", AT).stdout)
    missed = {each["table"]: {gap["fault"] for gap in each["missed"]} for each in report["tables"]}
    return report, missed


def test_it_names_the_tables_and_the_faults_that_are_not_watched(project):
    report, missed = covered(project)
    (unwatched,) = report["unwatched"]
    assert yaml.safe_load(unwatched["add"]) == [{"name": "main.<b>, old"}]
    assert not missed["main.orders"]
    assert missed["main.fct_totals"] >= {"duplicates", "cause"}
    assert "2 tables watched, 1 for every kind of fault; 1 not" in project.invoke("coverage").stdout


def test_the_line_that_it_gives_closes_the_gaps(project):
    entry = {"name": "orders", "partition": {"column": "day"}, "checks": ["zero_rows"]}
    report, missed = covered(project.configure(entry))
    assert missed["orders"] == {"volume", "columns", "duplicates", "schema", "lost_rows"}
    (added,) = yaml.safe_load(report["tables"][0]["add"].replace("COLUMN", "order_id"))
    assert covered(project.configure(entry | added))[1] == {"orders": set()}
    assert project.check().exit_code == 0


def test_a_source_that_cannot_be_listed_is_an_error(project):
    DuckDBWarehouse(project.folder).path.unlink()
    done = project.invoke("coverage")
    assert (done.exit_code, "could not be listed" in done.stderr) == (3, True)


def test_the_page_shows_the_same(project):
    def page():
        with open_session(project.path, START) as session:
            status = DaemonStatus(tables=session.runner.tables)
            app = app_of(lambda: status, session.runner.store, lambda: START)
            return app.test_client().get("/coverage").text

    assert "main has not been listed" in page()
    project.invoke("coverage")
    assert "main.&lt;b&gt;, old" in (text := page())
    assert "a join that fans out" in text


def test_a_summary_table_is_told_to_watch_its_totals_and_then_sees_one_doubled(project):
    with duckdb.connect(project.folder / project.source["path"]) as connection:
        connection.execute("""
            CREATE TABLE daily AS SELECT DATE '2026-06-30' - n::INT AS day, 7 AS shop_id,
            (900 + n % 5) * if(n = 0, 2, 1) AS "net pay" FROM range(60) r(n)
        """)
    report, missed = covered(project.configure({"name": "daily*"}))
    assert missed == {"main.daily": {"amounts"}}
    assert project.check().exit_code == 0
    (added,) = yaml.safe_load(report["tables"][0]["add"])
    assert covered(project.configure(added, {"name": "daily*"}))[1] == {"main.daily": set()}
    assert project.check()["total_net pay"]["status"] == "fail"
