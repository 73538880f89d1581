"""The base of SQL servers, and every measure in one statement, on real servers."""

import json
from contextlib import closing

import psycopg
import pytest

from tablewatch.checks.rule_measures import Orphans
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.backoff import TimedOut
from tablewatch.monitor.engines.measuring import read_scans
from tablewatch.monitor.engines.postgres.settings import PostgresSource
from tablewatch.monitor.engines.scan import Scan
from tablewatch.monitor.engines.server.driver import TAG
from tablewatch.monitor.engines.trino.settings import TrinoSource
from tablewatch.monitor.sql.dialects.bigquery import BigQueryDialect
from tablewatch.monitor.sql.measures.registry import MEASURES
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.store.engine_state import StoredEngineState
from tests.integration.lakehouses import TrinoWarehouse
from tests.integration.test_bigquery_types import PROJECT, analyze
from tests.monitor.sql import test_measures as examples
from tests.monitor.sql.test_measures import AT, DAYS, FULL, OTHER, Mixed

# One that reads a second table is tried by the engine contract.
EXAMPLES = [each for each in examples.EXAMPLES if not isinstance(each[0], Orphans)]
ALL_MEASURES = [Mixed(), *(measure for measure, _, _ in EXAMPLES)]


def engine_on(url, state=None, **settings):
    return PostgresSource(type="postgres", url=url, **settings).open(state)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(MEASURES, Mixed, examples.MixedSql)


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def assert_one_statement_measures_everything(engine, name):
    table = Table(name=name, source="main", partition={"column": "day", "every": "day"})
    layout = engine.describe([table], AT)[name]
    needs = dict.fromkeys(ALL_MEASURES, DAYS)
    scan = Scan(table, layout, engine.table_sql(table, layout), AT, needs)
    [result] = read_scans(engine, [scan])
    assert (result.errors, result.cost.queries) == ({}, 1)
    for measure, key, cells in EXAMPLES:
        assert json.dumps(result.cells[measure][FULL]) == json.dumps(cells), key
    assert result.cells[Mixed()] == {FULL: [0.75, "bb", 4], OTHER: [None, "c", 2**53 + 1]}


def test_every_measure_on_postgres(admin, postgres_url, tmp_path):
    admin.execute("CREATE TABLE events (day date, ts timestamp, id text, n bigint, x float8)")
    admin.execute(f"INSERT INTO events VALUES {examples.ROWS}")
    with closing(Store(str(tmp_path / "state.db"))) as store:
        engine = engine_on(postgres_url, StoredEngineState(store, "main"))
        assert_one_statement_measures_everything(engine, "public.events")


def test_every_measure_on_trino(trino_server):
    hive = TrinoWarehouse(trino_server, "hive")
    rows = examples.ROWS.replace("'nan'", "nan()")
    hive.run(
        "CREATE TABLE events AS SELECT date(day) day, CAST(ts AS timestamp(3)) ts, id, n, x"
        f" FROM (VALUES {rows}) AS v(day, ts, id, n, x)"
    )
    engine = TrinoSource(**hive.source).open(None)
    assert_one_statement_measures_everything(engine, f"{hive.schema}.events")


def test_every_measure_has_types_that_bigquery_accepts():
    class Uncollated(BigQueryDialect):  # this build of the analyzer has no COLLATE
        exact_text = "x"

    types = {"day": "DATE", "ts": "DATETIME", "id": "STRING", "n": "INTEGER", "x": "FLOAT"}
    sql = examples.statement(ALL_MEASURES, Uncollated()).sql()
    fields = [{"name": name, "type": type_} for name, type_ in types.items()]
    analyze(sql.replace("FROM events", f"FROM `{PROJECT}.d.events`"), {"d.events": fields})


def test_a_dropped_connection_mends_itself(admin, postgres_url):
    with (engine := engine_on(postgres_url)).kept_open():
        [(first,)] = engine.fetch("SELECT pg_backend_pid()")
        admin.execute("SELECT pg_terminate_backend(%s, 10000)", [first])
        assert engine.fetch("SELECT pg_backend_pid()") != [(first,)]


def test_a_statement_past_its_timeout_is_stopped_in_the_server(admin, postgres_url):
    with pytest.raises(TimedOut):
        engine_on(postgres_url, timeout="2s").fetch("SELECT pg_sleep(600)")
    sleeping = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND application_name = %s"
    assert not admin.execute(sleeping, [TAG]).fetchall()
