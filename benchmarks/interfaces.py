"""The CPU time of commands, pages, endpoints and checks, at three sizes that are tenfold apart.

    python -m benchmarks.interfaces [--scales 1 10 100] [--parts estate postgres checks]

At a scale of 10 there are 200 tables, of which 20 have stopped, with 1,000 closed incidents, 1,000
acceptances and 20 silences. A command's time includes its start-up, and a request's is the real
daemon's. The last rows are of one table: a first pass, and then the next day's.
PostgreSQL comes from `make servers`.
"""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from statistics import median

import duckdb
import psycopg
import requests

from benchmarks import estate
from benchmarks.estate import NOW, name
from benchmarks.timing import (
    AT,
    TABLEWATCH,
    WORK,
    check,
    configure,
    cpu_seconds,
    print_table,
    timed,
)
from tests.daemon import daemon
from tests.integration.servers import serve

Figures = Iterator[tuple[str, str]]
TABLES = 20
"""At a scale of 1."""
DAY = f"{NOW - timedelta(days=3):%F}"
STOPPED = name(9)


def command(folder: Path, line: str, expected: str, label: str = "") -> tuple[str, str]:
    timing = timed(TABLEWATCH, *line.split(), cwd=folder)
    assert expected in timing.output, (line, timing.output[:2_000])
    return label or f"`{line}`", timing.cpu


def commands(folder: Path, tables: int) -> Figures:
    closed = tables * estate.INCIDENTS_A_TABLE
    for line, expected in {
        "check --format junit": f'failures="{tables // 10 * 3}"',
        "check --format markdown": STOPPED,
        "check prod.t1": "1 table",
        "check --schema prod=pr": "skipped",
        "coverage": f"{tables:,} tables",
        "profile prod.t0": "amount_0",
        "backtest prod.t0 --check profile": "0 fail",
        "incidents --all": STOPPED,
        "report --since 365d": f"{closed + tables // 10:,} incidents",
        "report --format html": STOPPED,
        "ack 1": "is acknowledged",
        "note 1 looking": "ncident 1",
        "recheck 1": "ncident 1",
        "accept prod.t4 2021-01-01 --reason shut": "Accepted",
        "silence prod.t1 --for 1h --reason backfill": "mutes 1 table",
        "silence --list": "backfill",
    }.items():
        yield command(folder, line, expected)
    for call in ("check(tables='prod.t1')", f"wait('tablewatch.yaml', 'prod.t1', '{DAY}')"):
        program = f"import tablewatch; assert tablewatch.{call}.ok"
        timing = timed(sys.executable, "-c", program, cwd=folder, allowed=[0])
        yield f"`tablewatch.{call.partition('(')[0]}()`, of one table", timing.cpu


class Client:
    """A caller of the daemon, which counts the daemon's CPU time."""

    def __init__(self, process) -> None:
        self._process, self._session = process, requests.Session()
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {estate.TOKEN}"

    def cpu_seconds(self) -> float:
        return cpu_seconds(self._process.pid)

    def send(self, path: str, body: dict | None = None, expected: str = "") -> float:
        """A POST if it has a body."""
        started, url = self.cpu_seconds(), f"http://{self._process.address}{path}"
        content = {"json" if path.startswith("/api") else "data": body}
        response = self._session.request("GET" if body is None else "POST", url, **content)
        assert response.ok or "such table" in expected, (path, response.text[:2_000])
        assert expected in response.text, (path, response.text[:4_000])
        return self.cpu_seconds() - started

    def await_rest(self) -> None:
        """The daemon reads its inbox once a second, and starts a requested pass a second later."""
        while True:
            started = self.cpu_seconds()
            time.sleep(2.5)
            if self.cpu_seconds() - started < 0.1:
                return


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f} ms"


def pages(client: Client, tables: int) -> Figures:
    for path, expected in {
        "/": f"{tables // 10:,} open incidents",
        "/?q=t*9&tier=1": "0 rows in",
        "/table?name=prod.t0": "amount_0",
        "/table?name=prod.t12": "prod.t2",
        "/table?name=prdo.t12": "such table",
        "/incidents": "row_count",
        "/incidents?q=t19": "row_count",
        "/incidents/1": "Acknowledge",
        "/alerts": "zero_rows",
        "/coverage": "prod.t1",
        "/reliability?since=365d": "@example.com",
        "/api/incidents?all=true": STOPPED,
    }.items():
        seconds = median(client.send(path, None, expected) for _ in range(3))
        yield f"`GET {path}`", milliseconds(seconds)
    looks = [f"/api/ready?table={name(number)}&partition={DAY}" for number in range(1, 4)]
    yield "`GET /api/ready`", milliseconds(median(client.send(x, None, "true") for x in looks))


def event(number: int, tables: int) -> dict:
    """The end of a run that has read one table and written another."""
    read, written = (
        [{"namespace": "duckdb://data.duckdb", "name": f"data.{name(each % tables)}"}]
        for each in (0, number)
    )
    run = {"run": {"runId": f"run-{number}"}, "job": {"namespace": "dags", "name": f"j{number}"}}
    when = {"eventType": "COMPLETE", "eventTime": NOW.isoformat()}
    return run | when | {"inputs": read, "outputs": written}


def posts(client: Client, tables: int) -> Figures:
    why = {"reason": "a backfill"}
    for path, body in {
        "/api/incidents/2/ack": {},
        "/api/incidents/2/note": {"text": "looking"},
        "/incidents/2/note": {"text": "still looking"},
        "/api/incidents/2/recheck": {},
        "/api/incidents/2/silence": {"for": "1h", **why},
        "/api/incidents/2/accept": why,
        "/api/silences": {"table": "prod.t1*", "for": "1h", **why},
        "/api/accept": {"table": "prod.t3", "partitions": [DAY], **why},
        "/api/check": {"tables": ["prod.t3"]},
    }.items():
        yield f"`POST {path}`", milliseconds(client.send(path, body))
    client.await_rest()
    for label, (path, bodies) in {
        "of all tables": ("/api/check", [{"tables": ["prod.*"]}]),
        "for each table": ("/api/v1/lineage", [event(n, tables) for n in range(tables)]),
    }.items():
        started = client.cpu_seconds()
        for body in bodies:
            client.send(path, body)
        client.await_rest()
        yield f"`POST {path}` {label}, with the passes", f"{client.cpu_seconds() - started:.2f} s"
    client.send("/table?name=prod.t3", None, "prod.t0")


def on_estate(folder: Path, scale: int) -> Figures:
    tables = TABLES * scale
    config = estate.build(folder, tables)
    estate.add_acceptances(folder, tables)
    yield command(folder, "check", f"{tables:,} tables", "`check`, the first pass")
    with daemon(config) as process:
        Client(process).await_rest()
        assert process.metric("tablewatch_open_incidents") == tables // 10, process.output
    estate.add_past(folder, tables)
    yield from commands(folder, tables)
    with daemon(config) as process:
        client = Client(process)
        client.await_rest()
        yield from pages(client, tables)
        yield from posts(client, tables)
    yield command(folder, "accept prod.* 2021-01-02 --reason shut", f"{tables:,} tables")
    dbt = folder / "dbt"
    estate.write_dbt_project(dbt, tables)
    yield command(dbt, "init .", f"{tables:,} tables", "`init`, on a dbt project")
    yield command(dbt, "init .", "Nothing to add", "`init`, on that project again")


def on_postgres(folder: Path, scale: int) -> Figures:
    tables = TABLES * scale
    folder.mkdir(parents=True)
    with serve("postgres") as server:
        url = server.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            for statement in [*estate.creation_sql(tables), "ANALYZE"]:
                connection.execute(statement)
        yield command(folder, f"init {url}", f"{tables:,} tables", "`init`, on PostgreSQL")
        yield command(folder, f"init {url}", "Nothing to add", "`init`, on that database again")


def one_table(folder: Path, checks: list, columns=1, days=60, segments=1, every="day") -> str:
    """A first pass, and the next day's, on 96 rows a day for each segment."""
    shutil.rmtree(folder, ignore_errors=True)
    partition = {"column": "made_at", "every": every, "due_after": 0}
    table = {"name": "events", "partition": partition, "checks": checks}
    config = configure(folder, {"type": "duckdb", "path": "data.duckdb"}, [table])
    amounts = ", ".join(f"(i + 96 + {n}) % 4 AS amount{n}" for n in range(columns))
    rows = f"""SELECT TIMESTAMP '{AT[:16]}' - to_minutes(15 * i) AS made_at, 'shop ' || s AS shop,
        {amounts} FROM range({days * 96}, -96, -1) AS r(i), range({segments}) AS shops(s)"""
    timings = []
    for statement, at in {
        f"CREATE TABLE events AS {rows} WHERE i > 0": AT,
        f"INSERT INTO events {rows} WHERE i <= 0": AT.replace("01T", "02T"),
    }.items():
        with duckdb.connect(folder / "data.duckdb") as connection:
            connection.execute("CREATE OR REPLACE TABLE parents AS FROM range(4) AS r(id)")
            connection.execute(statement)
        timings.append(check(config, fresh=False, at=at))
        results = timings[-1].json["results"]
        assert {each["status"] for each in results} == {"pass"}, json.dumps(results)[:2_000]
    return f"{timings[0].cpu}; then {timings[1].cpu_seconds:.2f} s"


def checks(folder: Path, scale: int) -> Figures:
    by_shop = [
        {"type": "row_count", "by": "shop"},
        {"type": "freshness", "by": "shop", "max_age": "1d"},
        {"type": "metric", "name": "sales", "expression": "sum(amount0)", "by": "shop"},
    ]
    metrics = [
        {"type": "metric", "name": f"m{n}", "expression": f"sum(amount{n})"}
        for n in range(2 * scale)
    ]
    references = [
        {"type": "references", "name": f"r{n}", "column": f"amount{n}"}
        | {"table": "parents", "to": "id"}
        for n in range(scale)
    ]
    for label, (listed, shape) in {
        "`profile`: 4, 40 and 400 columns": (["profile"], {"columns": 4 * scale}),
        "`profile`: 8, 80 and 800 days of hours": (
            ["profile"],
            {"columns": 10, "days": 8 * scale, "every": "hour"},
        ),
        "Three checks `by` 5, 50 and 500 segments": (by_shop, {"segments": 5 * scale}),
        "2, 20 and 200 of `metric`": (metrics, {"columns": 2 * scale}),
        "1, 10 and 100 of `references`": (references, {"columns": scale}),
        "`lost_rows`: 40, 400 and 4,000 days": (["lost_rows"], {"days": 40 * scale}),
    }.items():
        yield label, one_table(folder, listed, **shape)


PARTS = {"estate": on_estate, "postgres": on_postgres, "checks": checks}


def main() -> None:
    parser = argparse.ArgumentParser(description=sys.modules[__name__].__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    rows: dict[str, list[str]] = {}
    for part in options.parts:
        for scale in options.scales:
            folder = WORK / f"interfaces-{part}-{scale}"
            shutil.rmtree(folder, ignore_errors=True)
            for label, figure in PARTS[part](folder, scale):
                print(f"{label}, at {scale}: {figure}", file=sys.stderr)
                rows.setdefault(label, [label]).append(figure)
    print_table([["", *(f"{TABLES * n:,} tables" for n in options.scales)], *rows.values()])


if __name__ == "__main__":
    main()
