import pytest
import yaml

from tests.project import Project
from tests.warehouses import DuckDBWarehouse

TABLES = """
CREATE TEMP VIEW days AS SELECT range::DATE AS d FROM range(DATE '2026-03-01', DATE '2026-07-01', INTERVAL 1 DAY);
CREATE TABLE orders AS SELECT d + INTERVAL (n) HOUR AS created_at, uuid() AS order_id, n % 2 AS shop_id FROM days, range(9) r(n);
CREATE TABLE trades AS SELECT strftime(d, '%Y%m%d')::INT AS trade_date, s AS symbol, m AS market, 1.5 AS price
    FROM days, unnest(['a', 'b']) x(s), unnest(['x', 'y']) y(m) WHERE isodow(d) < 6;
CREATE TABLE weekly AS SELECT d::TEXT AS snapshot, 1.5 AS score FROM days WHERE isodow(d) = 7;
CREATE TABLE people AS SELECT n AS id, DATE '1980-01-01' + (n * n)::INT AS joined FROM range(50) r(n);
CREATE TABLE "odd.name" (x INT); INSERT INTO "odd.name" VALUES (1);
"""  # noqa: E501


@pytest.fixture
def project(tmp_path):
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute(TABLES)
    return Project(tmp_path, warehouse.source)


def written(project):
    return {table["name"]: table for table in yaml.safe_load(project.path.read_text())["tables"]}


def test_it_infers_partitions_and_keys_that_pass_without_edits(project):
    assert project.invoke("init", project.source["path"]).exit_code == 0
    tables = written(project)
    partitions = {name: table.get("partition", {}) for name, table in tables.items()}
    assert partitions["main.orders"].items() >= {"column": "created_at", "every": "day"}.items()
    assert partitions["main.trades"].items() >= {"format": "%Y%m%d", "days": "mon-fri"}.items()
    assert partitions["main.weekly"].items() >= {"every": "week", "weekday": "sunday"}.items()
    assert partitions["main.people"] == {}
    keys = {n: t["checks"][-1]["key"] for n, t in tables.items() if "key" in t["checks"][-1]}
    assert keys == {
        "main.orders": ["order_id"],
        "main.people": ["id"],
        "main.trades": ["symbol", "market"],
    }
    report = project.check()
    assert report.exit_code == 0, report.results


def test_it_adds_tables_to_a_file_of_sources_and_replaces_nothing_unasked(project):
    project.path.write_text("# mine\n" + yaml.safe_dump({"sources": {"w": project.source}}))
    assert project.invoke("init", "--tables", "p*").exit_code == 0
    assert list(written(project)) == ["main.people"]
    before = project.path.read_text()
    assert before.startswith("# mine\n")
    assert project.invoke("init").exit_code == project.invoke("init", "x.duckdb").exit_code == 2
    assert project.path.read_text() == before


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("absent.duckdb", "no such file"),
        ("ftp://x", "unknown kind"),
        ("trino://u:p@h/c", "password"),
    ],
)
def test_a_bad_source_is_explained(project, source, says):
    done = project.invoke("init", source)
    assert (done.exit_code, says in done.stderr, project.path.exists()) == (2, True, False)
