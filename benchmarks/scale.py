"""Runs the real daemon on many tables with the default checks, and times its other commands.

    python -m benchmarks.scale [--tables 10000] [--every 60]

Checking every 60 s packs a round ten times tighter than the default of 10 minutes does.
"""

import argparse
import re
import shutil
import signal
import sys
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from benchmarks.timing import TABLEWATCH, WORK, configure, cpu_seconds, print_table, timed
from tests.daemon import daemon

KEPT_NAMES = {
    "id": "i",
    "created_at": "$now - to_minutes(30 * i)",
    "_loaded_at": "$now - to_minutes(30 * i - 1)",
}
OWN_NAMES = {
    **{f"kind{n}": f"'kind_' || hash(i, {n}) % {3 + n}" for n in range(6)},
    **{f"amount{n}": f"(hash(i, -1 - {n}) % 10000 / 100)::DECIMAL(6, 2)" for n in range(9)},
    "note": "left(md5(i::TEXT), 8)",
    "flag": "hash(i, 99) % 2 = 0",
}
PAGES = ("/metrics", "/api/results", "/", "/table?name=s0.t0", "/coverage")


def generate(folder: Path, tables: int) -> None:
    """Ninety days that end now, since the daemon runs on the real clock.

    No two tables have the same columns, so none can borrow another's SQL.
    """
    folder.mkdir(parents=True)
    values = ", ".join(f"{sql} AS {name}" for name, sql in (KEPT_NAMES | OWN_NAMES).items())
    with duckdb.connect(folder / "data.duckdb") as connection:
        connection.execute(
            f"CREATE TEMP TABLE events AS SELECT {values} FROM range(90 * 48, 0, -1) AS r(i)",
            {"now": datetime.now(UTC).replace(tzinfo=None)},
        )
        connection.execute("BEGIN")
        for number in range(tables):
            columns = ", ".join([*KEPT_NAMES, *(f"{n} AS {n}_{number}" for n in OWN_NAMES)])
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS s{number // 50}")
            connection.execute(
                f"CREATE TABLE s{number // 50}.t{number} AS SELECT {columns} FROM events"
            )
        connection.execute("COMMIT")


def peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def delays(page: str) -> Counter[float]:
    """Runs that started within each bound."""
    found = re.findall(r'schedule_delay_seconds_bucket{.*le="(.+?)".*} (\S+)', page)
    return Counter({float(bound): float(runs) for bound, runs in found})


def seconds_of(action) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def await_results(process, tables: int, pause: float) -> None:
    while f"<b>{tables:,}</b>passing" not in process.get("/"):
        time.sleep(pause)


def first_pass(config: Path, tables: int) -> dict[str, str]:
    with daemon(config) as process:
        await_results(process, tables, pause=3)
        return {
            "The first pass, with inference, CPU": f"{cpu_seconds(process.pid):,.0f} s",
            "Its peak memory": f"{peak_megabytes(process.pid):,.0f} MB",
        }


def restart(config: Path, tables: int, every: int) -> dict[str, str]:
    started = time.perf_counter()
    with daemon(config) as process:
        figures = {"Ready after a restart": f"{time.perf_counter() - started:.1f} s"}
        await_results(process, tables, pause=0.5)
        figures["All results back"] = f"{time.perf_counter() - started:.1f} s"
        time.sleep(5)
        before, cpu = delays(process.get("/metrics")), cpu_seconds(process.pid)
        time.sleep(every)
        figures["An idle round, CPU"] = f"{cpu_seconds(process.pid) - cpu:.1f} s"
        within = delays(process.get("/metrics")) - before
        runs = within[float("inf")]
        assert runs >= 0.95 * tables
        bound = min(bound for bound in within if within[bound] >= 0.99 * runs)
        figures["Schedule delay, 99th percentile"] = f"under {bound:g} s"
        for path in PAGES:
            slowest = max(seconds_of(lambda path=path: process.get(path)) for _ in range(3))
            figures[f"`GET {path}`, slowest of 3"] = f"{slowest:.2f} s"
        process.send_signal(signal.SIGHUP)
        reload = seconds_of(lambda: process.wait_until(lambda: "reloaded" in process.output))
        figures["Reload"] = f"{reload:.1f} s"
        figures["Peak memory"] = f"{peak_megabytes(process.pid):,.0f} MB"
    return figures


def commands(config: Path) -> dict[str, str]:
    yesterday = datetime.fromtimestamp(time.time() - 86_400, UTC).date()
    lines = {
        "--help": [],
        "validate": [],
        "check": ["--format", "json"],
        "plan": [],
        "coverage": [],
        "profile": ["s0.t0"],
        "wait": ["s0.t0", "--partition", yesterday, "--timeout", "1s"],
        "backtest": ["s0.t0"],
        "diff": ["s0.t0", "s0.t0"],
        "dashboards": ["--out", "grafana"],
        "init": ["data.duckdb", "-c", "proposed.yaml", "--force"],
    }
    figures = {}
    for name, arguments in lines.items():
        runs = [timed(TABLEWATCH, name, *arguments, cwd=config.parent, allowed=[0])]
        while len(runs) < 5 and runs[0].seconds < 1:
            runs.append(timed(TABLEWATCH, name, *arguments, cwd=config.parent, allowed=[0]))
        figures[f"`{name}`"] = f"{sorted(run.seconds for run in runs)[len(runs) // 2]:.2f} s"
    return figures


def measure(tables: int, every: int) -> dict[str, str]:
    folder = WORK / f"scale-{tables}"
    shutil.rmtree(folder, ignore_errors=True)
    generate(folder, tables)
    source = {"type": "duckdb", "path": "data.duckdb"}
    config = configure(folder, source, [{"name": "*", "check_every": f"{every}s"}])
    return first_pass(config, tables) | restart(config, tables, every) | commands(config)


def main() -> None:
    parser = argparse.ArgumentParser(description=sys.modules[__name__].__doc__)
    parser.add_argument("--tables", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=60, help="seconds between rounds")
    options = parser.parse_args()
    small, large = measure(10, 5), measure(options.tables, options.every)
    head = ["", "10 tables", f"{options.tables:,} tables"]
    print_table([head, *([label, small[label], large[label]] for label in large)])


if __name__ == "__main__":
    main()
