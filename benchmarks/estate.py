"""A warehouse in which no two tables are alike, and a store with a year of being on call.

Each table has its own column names, start date and time zone, so none can borrow another's SQL or
calendar. The rows end now, since the daemon runs on the real clock.
"""

import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import duckdb

from benchmarks.timing import configure
from tablewatch.checks.results import Status
from tablewatch.monitor.alerts.incident import Fault
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.model.reliability import Grade
from tablewatch.monitor.reliability import tallies
from tablewatch.monitor.store import accepted, schema, silences
from tablewatch.monitor.store.database import Store

NOW = datetime.now(UTC)
TOKEN = "a-token-for-the-benchmark"
ZONES = sorted(zone for zone in available_timezones() if zone.startswith(("Am", "As", "Eu")))
INCIDENTS_A_TABLE = 5
CHECKS = ["row_count", "freshness", "zero_rows", "lost_rows", "schema"]
"""Listed, so that tables which stop together are not taken for one incident."""


def name(number: int) -> str:
    return f"prod.t{number}"


def has_stopped(number: int) -> bool:
    return number % 10 == 9


def rows_sql(number: int) -> str:
    """Thirty to sixty days of a row an hour, in SQL that DuckDB and PostgreSQL both take."""
    local_now = NOW.astimezone(ZoneInfo(ZONES[number % len(ZONES)]))
    newest, oldest = 96 if has_stopped(number) else 0, 24 * (30 + number % 31)
    return f"""
        SELECT i AS id_{number}, 'kind ' || i % 3 AS kind_{number}, i % 24 AS amount_{number},
            TIMESTAMP '{local_now:%F %T}' - i * INTERVAL '1 hour' AS made_{number}_at
        FROM generate_series({oldest}, {newest}, -1) AS hours(i)"""


def creation_sql(tables: int, schema_name: str = "prod") -> list[str]:
    creations = (f"CREATE TABLE {schema_name}.t{n} AS {rows_sql(n)}" for n in range(tables))
    return [f"CREATE SCHEMA {schema_name}", *creations]


def upstream(number: int) -> list[int]:
    """The first table feeds a tenth of the others, and another tenth make one long chain."""
    return {1: [0], 2: [max(number - 10, 0)]}.get(number % 10, [])


def entry(number: int) -> dict:
    """One table in twenty has `profile`, which would otherwise take most of the time."""
    return {
        "name": name(number),
        "timezone": ZONES[number % len(ZONES)],
        "partition": {"column": f"made_{number}_at"},
        "checks": CHECKS if number % 20 else [*CHECKS, "profile"],
        "tier": number % 3 + 1,
        "owners": [f"team{number // 10}@example.com"],
        "upstream": list(map(name, upstream(number))),
        "check_every": "1d",
    }


def build(folder: Path, tables: int) -> Path:
    """Returns the configuration. The schema `pr` has copies of the first five tables."""
    source = {"type": "duckdb", "path": "data.duckdb"}
    auth = {"tokens": {"bench": TOKEN}, "posts_per_minute": 100_000}
    settings = {"auth": auth, "alerts": {"group_wait": 0}, "state": "state.db"}
    config = configure(folder, source, list(map(entry, range(tables))), **settings)
    with duckdb.connect(folder / "data.duckdb") as connection:
        connection.execute(
            ";".join(["BEGIN", *creation_sql(tables), *creation_sql(5, "pr"), "END"])
        )
    return config


def write_dbt_project(folder: Path, tables: int) -> None:
    """The same tables as dbt's models, with two tests each."""
    nodes = []
    for number in range(tables):
        model = f"model.bench.t{number}"
        parents = {"nodes": [f"model.bench.t{parent}" for parent in upstream(number)]}
        nodes.append(
            {"unique_id": model, "resource_type": "model", "name": f"t{number}"}
            | {"database": "data", "schema": "prod", "depends_on": parents}
            | {"config": {"materialized": "table"}}
        )
        for test in ("unique", "not_null"):
            call = {"name": test, "kwargs": {"column_name": f"id_{number}"}}
            nodes.append(
                {"unique_id": f"test.bench.{test}_{number}", "resource_type": "test"}
                | {"name": f"{test}_{number}", "test_metadata": call}
                | {"attached_node": model, "depends_on": {"nodes": [model]}}
            )
    metadata = {"dbt_schema_version": "/manifest/v12.json", "adapter_type": "duckdb"}
    outputs = {"prod": {"type": "duckdb", "path": "../data.duckdb"}}
    (folder / "target").mkdir(parents=True)
    for path, document in {
        "dbt_project.yml": {"name": "bench", "profile": "bench"},
        "profiles.yml": {"bench": {"target": "prod", "outputs": outputs}},
        "target/manifest.json": {"metadata": metadata, "nodes": {n["unique_id"]: n for n in nodes}},
    }.items():
        (folder / path).write_text(json.dumps(document))


def add_acceptances(folder: Path, tables: int) -> None:
    with closing(Store(str(folder / "state.db"))) as store:
        gaps = [
            accepted.Acceptance(f"bench:{name(n)}", f"2020-01-0{day}", "", "a holiday", NOW)
            for n in range(tables)
            for day in range(1, 6)
        ]
        accepted.add(store, *gaps)


def add_past(folder: Path, tables: int) -> None:
    """Closed incidents, grades and silences, for a store on which the daemon has run."""
    with closing(Store(str(folder / "state.db"))) as store:
        _add_closed_incidents(store, tables)
        _add_grades(store, tables)
        for number in range(5, tables, 10):
            silences.add(store, f"*.t{number}", "a backfill", NOW + timedelta(days=1))


def _add_closed_incidents(store: Store, tables: int) -> None:
    ledger, incidents = Ledger(store), tables * INCIDENTS_A_TABLE
    for number in range(incidents):
        opened = NOW - timedelta(days=364 - 363 * number / incidents)
        incident = ledger.new_incident(name(number * 7 % tables), opened, of_source=False)
        fault = Fault("row_count", Status.FAIL, opened, "0 rows", (f"{opened:%F}",))
        incident.severity, incident.findings = Status.FAIL, {fault.check: fault}
        incident.closed_at = incident.clear_since = opened + timedelta(hours=2)
        ledger.keep(incident)
    ledger.save()


def _add_grades(store: Store, tables: int) -> None:
    chance, first_point = random.Random(0), int((NOW - timedelta(days=366)).timestamp())
    with store.write() as connection:
        connection.execute(schema.graded_days.delete())
        connection.execute(schema.graded_tables.update().values(first_point=first_point))
        for age in range(365):
            day = NOW.date() - timedelta(age)
            grades = enumerate(chance.choices([Grade.GOOD, Grade.LATE], [99, 1], k=tables))
            tallies.add(connection, (tallies.Grading(day, n, None, grade) for n, grade in grades))
