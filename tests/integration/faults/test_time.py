import json
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.daemon import daemon
from tests.integration.faults.rig import SOAK, runs, subjects, wait_for_runs
from tests.warehouses import DuckDBWarehouse

DAY = 86_400


def last_run(process):
    return datetime.fromisoformat(json.loads(process.get("/api/results"))["at"])


def test_the_clock_jumps_either_way(lake, slack, clock):
    lake.write("daily", rows=0)
    config = lake.watch("t", {"name": "daily", "check_every": "1d"}, slack=slack)
    with daemon(config, env=clock.env) as process:
        process.wait_until(lambda: slack.threads)
        before = runs(process, "daily")
        clock.jump(30 * DAY)
        process.wait_until(lambda: "the clock jumped by +" in process.output)
        wait_for_runs(process, 2, "t")
        assert runs(process, "daily") == before + 1

        clock.jump(-60 * DAY)
        process.wait_until(lambda: "the clock jumped by -" in process.output)
        wait_for_runs(process, 2, "t")
        lake.write("t", rows=0)
        process.wait_until(lambda: len(slack.threads) == 2, timeout=60)
        assert subjects(slack) == ["daily", "t"]
        assert process.get("/healthz") == "ok\n"


@pytest.mark.parametrize("midnight", ["2026-03-08T05:00Z", "2026-11-01T04:00Z"])
def test_daily_cron_lines_run_once_on_the_night_that_the_clocks_change(lake, clock, midnight):
    zone = {"timezone": "America/New_York"}
    tables = [{"name": f"at{hour}", "check_every": f"30 {hour} * * *", **zone} for hour in (1, 2)]
    for table in tables:
        lake.write(table["name"])
    start = datetime.fromisoformat(midnight).astimezone(UTC) + timedelta(minutes=45)
    clock.set(start)
    with daemon(lake.watch("t", *tables), env=clock.env) as process:
        process.wait_until(lambda: len(process.results()) == 3)
        for hours in range(1, 5):
            clock.set(moment := start + timedelta(hours=hours))
            process.wait_until(lambda moment=moment: last_run(process) >= moment)
        wait_for_runs(process, 1, "t")
        assert [runs(process, table["name"]) for table in tables] == [2, 2]  # one at the start


def usage(process):
    """Resident MiB, threads and file handles: the least of a few looks, since work is going on."""
    folder, looks = Path(f"/proc/{process.pid}"), []

    def look():
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        handles = len(list((folder / "fd").iterdir()))
        looks.append((int(status["VmRSS"]) // 1_024, int(status["Threads"]), handles))
        return len(looks) == 20

    process.wait_until(look)
    return [min(figures) for figures in zip(*looks, strict=True)]


def test_many_runs_leave_memory_threads_and_handles_flat(lake, slack, clock):
    """Of 1,000 tables, 50 always fail, 90 are missing, 10 raise in a query and 10 keep changing."""
    rounds, warehouse = 100 if SOAK else 10, DuckDBWarehouse(lake.folder)
    with warehouse.connect() as connection:
        for n in range(890):
            connection.execute(f"CREATE TABLE d{n} AS FROM range({int(n >= 50)})")
        for n in range(890, 900):
            connection.execute(f"CREATE VIEW d{n} AS FROM range(1) WHERE error('no' || range)")
    changing = [f"p{n}" for n in range(10)]
    hourly = [*(f"d{n}" for n in range(900)), *(f"missing{n}" for n in range(90))]
    tables = [
        *changing,
        *({"name": n, "source": "duck", "check_every": "0 * * * *"} for n in hourly),
    ]
    for name in changing:
        lake.write(name)
    sources = {"main": lake.source, "duck": warehouse.source}
    alerts = {"group_wait": "0s", "slack": slack.bot}
    clock.set(start := datetime(2026, 7, 1, 0, 10, tzinfo=UTC))
    with daemon(lake.watch(*tables, sources=sources, alerts=alerts), env=clock.env) as process:

        def run_through(hours):
            for hour in hours:
                for name in changing:
                    lake.write(name, rows=hour)
                clock.set(start + timedelta(hours=hour))
                wait_for_round(hour)
            return usage(process)

        def wait_for_round(number):
            # The source has one worker, which takes the groups in order.
            process.wait_until(lambda: time.sleep(0.3) or runs(process, hourly[-1]) > number)

        wait_for_round(0)
        middle = max(rounds // 4, 5)
        warm, end = run_through(range(1, middle)), run_through(range(middle, rounds + 1))
        total = int(runs(process))
        statuses = list(process.statuses().values())
    print(f"\nMiB, threads and handles: {warm} when warm, {end} after {total:,} runs")
    assert total >= 1_000 * rounds
    assert [statuses.count(status) for status in ("pass", "fail", "error")] == [850, 50, 100]
    assert end[0] < warm[0] * 1.15
    assert end[1] <= warm[1] + 4
    assert end[2] <= warm[2] + 8  # the store's pool keeps up to 5 connections
