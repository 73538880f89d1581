"""Runs the real daemon on many tables with four checks each, and times its other commands.

    python -m benchmarks.scale [--tables 10000] [--every 60]

Checking every 60 s packs a round ten times tighter than the default of 10 minutes does.
"""

import argparse
import os
import re
import shutil
import signal
import sys
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from benchmarks import workloads
from benchmarks.timing import TABLEWATCH, WORK, configure, print_table, timed
from tests.daemon import daemon


def generate(folder: Path, tables: int) -> None:
    """Thirty days that end now, since the daemon runs on the real clock."""
    folder.mkdir(parents=True)
    with duckdb.connect(folder / "data.duckdb") as connection:
        connection.execute(
            "CREATE TEMP TABLE pings AS "
            "SELECT ?::TIMESTAMP - to_hours(range) AS submission_timestamp,"
            " submission_timestamp::DATE AS submission_date, range AS document_id FROM range(720)",
            [datetime.now(UTC).replace(tzinfo=None)],
        )
        connection.execute("BEGIN")
        for number in range(tables):
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS s{number // 50}")
            connection.execute(f"CREATE TABLE s{number // 50}.t{number} AS FROM pings")
        connection.execute("COMMIT")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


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


def watch(config: Path, tables: int, every: int) -> dict[str, str]:
    started = time.perf_counter()
    with daemon(config) as process:
        figures = {"Ready": f"{time.perf_counter() - started:.1f} s"}
        while len(results := process.results()) < 4 * tables:
            time.sleep(2)
        figures["First pass done, to 2 s"] = f"{time.perf_counter() - started:.0f} s"
        assert {result["status"] for result in results.values()} == {"pass"}
        time.sleep(5)
        before, cpu = delays(process.get("/metrics")), cpu_seconds(process.pid)
        time.sleep(every)
        figures["An idle round, CPU"] = f"{cpu_seconds(process.pid) - cpu:.1f} s"
        within = delays(process.get("/metrics")) - before
        runs = within[float("inf")]
        assert runs >= 0.95 * tables
        bound = min(bound for bound in within if within[bound] >= 0.99 * runs)
        figures["Schedule delay, 99th percentile"] = f"under {bound:g} s"
        for path in ("/metrics", "/api/results", "/", "/table?name=s0.t0"):
            slowest = max(seconds_of(lambda path=path: process.get(path)) for _ in range(3))
            figures[f"`GET {path}`, slowest of 3"] = f"{slowest:.2f} s"
        process.send_signal(signal.SIGHUP)
        reload = seconds_of(lambda: process.wait_until(lambda: "reloaded" in process.output))
        figures["Reload"] = f"{reload:.1f} s"
        figures["Peak memory"] = f"{peak_megabytes(process.pid):.0f} MB"
    return figures


def commands(config: Path) -> dict[str, str]:
    yesterday = datetime.fromtimestamp(time.time() - 86_400, UTC).date()
    lines = {
        "--help": [],
        "validate": [],
        "check": ["--format", "json"],
        "plan": [],
        "wait": ["s0.t0", "--partition", yesterday, "--timeout", "1s"],
        "backtest": ["s0.t0"],
        "diff": ["s0.t0", "s0.t1"],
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
    settings = {
        "check_every": f"{every}s",
        "partition": {"column": "submission_date"},
        "checks": workloads.checks(1),
    }
    listed = [{"name": f"s{number // 50}.t{number}", **settings} for number in range(tables)]
    config = configure(folder, {"type": "duckdb", "path": "data.duckdb"}, listed)
    return watch(config, tables, every) | commands(config)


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
