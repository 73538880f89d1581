"""The speed of a dbt project: against `dbt test`, at 5,000 models, and with 200 `sql` checks.

    python -m benchmarks.dbt_speed [tests] [manifest] [sql]

dbt comes from .ci/install-servers. Its time is kept in the work folder, so it is taken only once.
"""

import json
import os
import sys
from pathlib import Path

import duckdb
import yaml

from benchmarks.timing import TABLEWATCH, WORK, Timing, check, configure, print_table, timed

SERVERS = Path(os.environ.get("TABLEWATCH_SERVERS", Path(__file__).parents[1] / ".servers"))
PROJECT = WORK / "dbt"
MODELS, ROWS = 200, 10_000
ROWS_SQL = """
    SELECT i AS id, i % 1000 AS parent_id, ['new', 'paid', 'lost'][i % 3 + 1] AS status,
        i % 500 AS amount, TIMESTAMP '2026-07-01 11:00' - to_seconds(i * {step}) AS created_at
    FROM range({rows}) AS t(i)
"""


def dbt(*arguments) -> Timing:
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    return timed(SERVERS / "dbt/bin/dbt", *arguments, cwd=PROJECT, env=quiet, allowed=(0,))


def five_tests(number: int) -> dict:
    parent = {"to": f"ref('m{number // 2}')", "field": "id"}
    columns = {
        "id": ["unique", "not_null"],
        "parent_id": [{"relationships": {"arguments": parent}}],
        "status": [{"accepted_values": {"arguments": {"values": ["new", "paid", "lost"]}}}],
        "amount": ["not_null"],
    }
    return {"name": f"m{number}", "columns": [{"name": c, "tests": t} for c, t in columns.items()]}


def dbt_test() -> Timing:
    """Builds the project, and times `dbt test` on it, already parsed."""
    kept = PROJECT / "timing.json"
    if not kept.exists():
        (PROJECT / "models").mkdir(parents=True, exist_ok=True)
        output = {"type": "duckdb", "path": "bench.duckdb", "threads": 4}
        flags = {"require_generic_test_arguments_property": True}
        for name, document in {
            "dbt_project.yml": {"name": "bench", "profile": "bench", "flags": flags},
            "profiles.yml": {"bench": {"target": "prod", "outputs": {"prod": output}}},
            "models/schema.yml": {"models": list(map(five_tests, range(MODELS)))},
        }.items():
            (PROJECT / name).write_text(yaml.safe_dump(document))
        rows = ROWS_SQL.format(rows=ROWS, step=300)
        with duckdb.connect(PROJECT / "bench.duckdb") as connection:
            for number in range(MODELS):
                (PROJECT / f"models/m{number}.sql").write_text(rows)
                connection.execute(f"CREATE OR REPLACE TABLE m{number} AS {rows}")
        dbt("parse")
        kept.write_text(json.dumps(vars(dbt("--quiet", "test"))))
    return Timing(**json.loads(kept.read_text()))


def watch(folder: Path, **settings) -> Path:
    source = {"type": "duckdb", "path": str(PROJECT / "bench.duckdb")}
    return configure(folder, source, [], **settings)


def tests():
    yield "`dbt test`: 200 models, 1,000 tests", dbt_test()
    entry = [{"manifest": str(PROJECT / "target/manifest.json")}]
    only_tests = {"checks": ["zero_rows"], "partition": None}
    yield "The same tests", check(watch(PROJECT / "tests_only", dbt=entry, defaults=only_tests))
    config = watch(PROJECT / "everything", dbt=entry)
    yield "With inference and the default checks", check(config)
    yield "Again, with nothing changed", check(config, fresh=False)


def manifest():
    """dbt's own manifest, with every model and test in it 25 times."""
    dbt_test()
    document = json.loads((PROJECT / "target/manifest.json").read_text())
    nodes = json.dumps(document["nodes"])
    document["nodes"] = {}
    for copy in range(25):
        renamed = nodes.replace(".bench.", f".bench{copy}.").replace('"main"', f'"s{copy}"')
        document["nodes"] |= json.loads(renamed)
    path = PROJECT / "large.json"
    path.write_text(json.dumps(document))
    config = watch(PROJECT / "large", dbt=[{"manifest": str(path)}])
    label = f"`validate`: 5,000 models, 25,000 tests, {path.stat().st_size / 2**20:.0f} MB"
    yield label, timed(TABLEWATCH, "validate", "-c", config, allowed=(0,))


def sql():
    folder = WORK / "sql_checks"
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(folder / "bench.duckdb") as connection:
        rows = ROWS_SQL.format(rows=1_000_000, step=1)
        connection.execute(f"CREATE TABLE IF NOT EXISTS orders AS {rows}")
    for label, query in {
        "filters": "SELECT id FROM {{ table }} WHERE amount > %d",
        "groupings": "SELECT status FROM {{ table }} GROUP BY 1 HAVING max(amount) > %d",
    }.items():
        checks = [{"type": "sql", "name": f"s{n}", "query": query % (500 + n)} for n in range(200)]
        table = {"name": "orders", "partition": {"column": "created_at"}, "checks": checks}
        config = configure(folder, {"type": "duckdb", "path": "bench.duckdb"}, [table])
        yield f"200 `sql` {label} on 7 partitions", check(config)


if __name__ == "__main__":
    parts = {"sql": sql, "tests": tests, "manifest": manifest}
    timings = [each for name in sys.argv[1:] or parts for each in parts[name]()]
    rows = [[label, str(timing), f"{timing.cpu_seconds:.2f} s"] for label, timing in timings]
    print_table([["Case", "Time and memory", "CPU"], *rows])
