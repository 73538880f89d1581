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


MOMENTS = "(SELECT range AS n, TIMESTAMP '2026-07-01' - INTERVAL (range * 10) MINUTE AS t FROM range(6000))"  # noqa: E501


@pytest.mark.parametrize(
    ("columns", "partition", "key"),
    [
        ("t AS event_time, hash(n) % 2000 AS user_id", {"column": "event_time"}, None),
        ("t AS event_time, n % 200 AS user_id", {"column": "event_time"}, ["user_id"]),
        ("t::DATE AS day, n // 3 AS order_id, n % 3 AS line, hash(n) % 900 AS product_id", {"column": "day"}, ["order_id", "line"]),  # noqa: E501
        ("t::DATE + 3 AS delivery_date, t AS created_at", {"column": "created_at"}, None),
        ("epoch_ms(t) AS ts", {"column": "ts", "format": "epoch_millis"}, None),
        ("strftime(t, '%Y-%m-%dT%H:%M:%SZ') AS CreatedAt, n AS EventId", {"column": "CreatedAt"}, ["EventId"]),  # noqa: E501
        ("strftime(t, '%Y%m%d')::INT AS date_key", {"format": "%Y%m%d"}, None),
        ("CASE WHEN isodow(t) < 7 THEN t END AS created_at", {"days": "mon-fri,sat"}, None),
        ("DATE '2026-06-30' - (n % 20 * (n % 20))::INT AS event_date", None, None),
    ],
)  # fmt: skip
def test_what_it_proposes_for_a_healthy_table_passes(tmp_path, columns, partition, key):
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute(f"CREATE TABLE things AS SELECT {columns} FROM {MOMENTS}")
    project = Project(tmp_path, warehouse.source)
    project.invoke("init", warehouse.source["path"])
    table = written(project)["main.things"]
    assert (
        table["partition"].items() >= partition.items() if partition else "partition" not in table
    )
    assert [c["key"] for c in table["checks"] if isinstance(c, dict)] == ([key] if key else [])
    assert project.check().exit_code == 0


def test_a_tables_own_id_is_proposed_even_with_a_fault(tmp_path):
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute("CREATE TABLE orders AS SELECT range % 99 AS order_id FROM range(100)")
    project = Project(tmp_path, warehouse.source)
    project.invoke("init", warehouse.source["path"])
    assert project.check()["duplicates"]["value"] == 1
