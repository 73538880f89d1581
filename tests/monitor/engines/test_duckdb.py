import subprocess
import sys

import duckdb
import pytest

from tablewatch.monitor.engines.embedded import engine as embedded
from tablewatch.monitor.sql import schemas, shared_statement, terms
from tablewatch.monitor.sql.dialects.duckdb import DuckDBDialect, identifier, quoted
from tablewatch.monitor.sql.type_parser import parse_type
from tests.project import Project
from tests.warehouses import DuckDBWarehouse


@pytest.fixture
def warehouse(tmp_path):
    warehouse = DuckDBWarehouse(tmp_path)
    with warehouse.connect() as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS id")
    return warehouse


def counted(tmp_path, source, name="t", **table):
    checks = [{"type": "row_count", "min": 1}]
    project = Project(tmp_path, source).configure({"name": name, "checks": checks, **table})
    return project.check().results[0]


def test_a_missing_file_is_an_error_and_is_not_created(tmp_path):
    result = counted(tmp_path, {"type": "duckdb", "path": "absent.duckdb"})
    assert result["status"] == "error"
    assert "No such file" in result["message"]
    assert not (tmp_path / "absent.duckdb").exists()


def test_a_damaged_file_is_an_error_and_is_left_alone(tmp_path, warehouse):
    warehouse.path.write_bytes(damaged := warehouse.path.read_bytes()[:5_000])
    assert counted(tmp_path, warehouse.source)["status"] == "error"
    assert warehouse.path.read_bytes() == damaged


def test_a_query_past_its_timeout_is_cancelled(tmp_path, warehouse):
    with warehouse.connect() as connection:
        connection.execute(
            "CREATE VIEW endless AS FROM range(1000000000000000) WHERE hash(range) = 9"
        )
    result = counted(tmp_path, warehouse.source | {"timeout": "200ms"}, "endless")
    assert result["status"] == "error"
    assert '"timeout"' in result["message"]


def test_names_stay_names(tmp_path, warehouse):
    with warehouse.connect() as connection:
        connection.execute('''CREATE TABLE "a.b""; DROP TABLE t; --" AS SELECT 1 AS "x"" y'.z"''')
    checks = [{"type": "duplicates", "key": ['''"x"" y'.z"''']}]
    result = counted(tmp_path, warehouse.source, 'main."a.b""; DROP TABLE t; --"', checks=checks)
    assert result["status"] == "pass", result


@pytest.mark.parametrize("rows", [10, 500_000])
def test_small_and_large_tables_agree_on_what_is_equal(tmp_path, warehouse, rows):
    with warehouse.connect() as connection:
        connection.execute("CREATE TABLE keys (name TEXT COLLATE NOCASE, x DOUBLE)")
        connection.execute(f"INSERT INTO keys SELECT 'k' || range, range FROM range({rows})")
        connection.execute("INSERT INTO keys VALUES ('K1', '-0.0')")
    for key, repeats in {"name": 0, "x": 1}.items():
        checks = [{"type": "duplicates", "key": key}]
        assert counted(tmp_path, warehouse.source, "keys", checks=checks)["value"] == repeats, key


@pytest.mark.parametrize(("rows", "streamed"), [(3, 1), (3, 10), (300_000, 10)])
def test_tables_that_share_a_statement_keep_their_own_answers(
    tmp_path, warehouse, monkeypatch, rows, streamed
):
    monkeypatch.setattr(shared_statement, "_MOST_STREAMED", streamed)
    tables = {"a": "TEXT", "b": "TEXT", "c": "TEXT", "folded": "TEXT COLLATE NOCASE"}
    with warehouse.connect() as connection:
        for name, type_ in tables.items():
            connection.execute(f"CREATE TABLE {name} (k {type_})")
        connection.execute(f"INSERT INTO a SELECT range FROM range({rows})")
        connection.execute(f"INSERT INTO folded SELECT range FROM range({rows // 2})")
        connection.execute("INSERT INTO b VALUES ('x'), ('X'), ('X'); INSERT INTO folded FROM b")
    checks = [
        {"type": "row_count", "min": 0, "where": "k = 'x'"},
        {"type": "duplicates", "key": "k"},
    ]
    project = Project(tmp_path, warehouse.source)
    report = project.configure(*({"name": name, "checks": checks} for name in tables)).check()
    assert [result["value"] for result in report.results] == [0, 0, 1, 1, 0, 0, 3, 1]


def test_a_name_may_have_this_catalog_but_no_other(tmp_path, warehouse):
    assert counted(tmp_path, warehouse.source, "warehouse.main.t")["status"] == "pass"
    assert counted(tmp_path, warehouse.source, "other.main.t")["status"] == "error"


def test_a_query_that_needs_more_than_lean_memory_gets_the_whole_limit(
    tmp_path, warehouse, monkeypatch
):
    monkeypatch.setattr(embedded, "_LEAN_MEMORY_PER_CORE", 200_000)
    with warehouse.connect() as connection:
        connection.execute(
            "CREATE TABLE wide AS SELECT md5((range // 2)::TEXT) k FROM range(99999)"
        )
    checks = [{"type": "duplicates", "key": "k"}]
    assert counted(tmp_path, warehouse.source, "wide", checks=checks)["value"] == 49_999


@pytest.mark.parametrize(
    "breaking",
    [
        "CREATE TABLE u (x INT); CREATE VIEW v AS FROM u; DROP TABLE u",
        "CREATE TABLE u (x INT); CREATE VIEW v AS SELECT x FROM u; ALTER TABLE u RENAME x TO y",
        "ATTACH ':memory:' AS raw; CREATE TABLE raw.u (x INT); CREATE VIEW v AS FROM raw.u",
        "CREATE VIEW v AS SELECT 1 x; CREATE VIEW w AS FROM v; CREATE OR REPLACE VIEW v AS FROM w",
        "CREATE VIEW v AS FROM t WHERE error('no')",
    ],
)
def test_a_broken_view_spoils_only_itself(tmp_path, warehouse, breaking):
    with warehouse.connect() as connection:
        connection.execute(breaking)
    project = Project(tmp_path, warehouse.source)
    report = project.configure(*({"name": n, "checks": ["zero_rows"]} for n in "vt")).check()
    assert {r["table"]: r["status"] for r in report.results} == {"v": "error", "t": "pass"}


def test_names_that_only_fold_alike_are_different_tables(tmp_path, warehouse):
    with warehouse.connect() as connection:
        connection.execute('CREATE TABLE "maße" AS FROM range(2); CREATE TABLE masse AS FROM t')
    values = [counted(tmp_path, warehouse.source, name)["value"] for name in ("maße", "masse", "T")]
    assert values == [2, 1, 1]


def test_a_name_with_control_characters_is_checked_and_printed_on_one_line(tmp_path, warehouse):
    with warehouse.connect() as connection:
        connection.execute('CREATE TABLE "a\n\x1b[2Jb" (id INT)')
    project = Project(tmp_path, warehouse.source).configure({"name": "*", "checks": ["zero_rows"]})
    _, odd, plain, *_ = project.invoke("check").output.splitlines()
    assert odd.split()[:3] == ["fail", 'main."a', '[2Jb"']
    assert plain.split()[:2] == ["pass", "main.t"]


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
def test_a_new_process_checks_an_unchanged_table_with_no_sql_library(tmp_path, warehouse, kind):
    source = warehouse.source
    if kind == "parquet":
        source = {"type": "parquet", "path": str(tmp_path / "lake")}
        (tmp_path / "lake/t").mkdir(parents=True)
        with warehouse.connect() as connection:
            connection.execute(f"COPY t TO '{tmp_path}/lake/t/0.parquet'")
    checks = [{"type": "duplicates", "key": ["id"]}]
    project = Project(tmp_path, source).configure({"name": "t", "checks": checks})
    code = (
        "import sys, tablewatch; ok = tablewatch.check(sys.argv[1], at='2026-07-01').ok;"
        " print(ok, *{'duckdb', 'sqlglot', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, project.path]
    assert "duckdb" in subprocess.check_output(command, text=True)
    assert subprocess.check_output(command, text=True) == "True\n"


def test_the_dialect_knows_types_and_quotes_as_sqlglot_does():
    dialect = DuckDBDialect()
    types = [name for (name,) in duckdb.sql("SELECT logical_type FROM duckdb_types()").fetchall()]
    mistaken = {"TIMESTAMPTZ_NS", "BIT"}
    for written in {*types, "DECIMAL(9,2)", "ENUM('a')", "DATE[]", "DATE[2]"} - mistaken:
        assert schemas.kind_of(written, "duckdb") == parse_type(written, dialect)[0], written
    awkward = "a'b\"c\\d\ne.%é"
    assert quoted(awkward) == terms.text(dialect, awkward)
    assert identifier(awkward, "t") == terms.quote(dialect, awkward, "t")


def test_the_stored_catalog_follows_the_file_and_holds_no_views_sql(tmp_path, warehouse):
    assert counted(tmp_path, warehouse.source, "v")["status"] == "error"
    with warehouse.connect() as connection:
        connection.execute("CREATE VIEW v AS SELECT 'hunter2' AS password")
    assert counted(tmp_path, warehouse.source, "v")["status"] == "pass"
    stored = b"".join(file.read_bytes() for file in tmp_path.glob(".tablewatch/*"))
    assert b"password" in stored
    assert b"hunter2" not in stored
