"""The status page, and the alerts behind it, with 10,000 tables and a year of incidents."""

import gc
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from tablewatch.checks.results import Result, Status
from tablewatch.checks.table import Table
from tablewatch.monitor.alerts.incident import Fault
from tablewatch.monitor.alerts.ledger import Ledger
from tablewatch.monitor.alerts.service import Alerts
from tablewatch.monitor.alerts.settings import AlertSettings
from tablewatch.monitor.auth.settings import AuthSettings
from tablewatch.monitor.cli.main import YOUNG_OBJECTS
from tablewatch.monitor.model.runs import Cost, Run
from tablewatch.monitor.model.status import DaemonStatus
from tablewatch.monitor.runner.runner import BATCH
from tablewatch.monitor.store.database import Store
from tablewatch.monitor.web.app import create_app

TABLES = 10_000
CLOSED = 36_500
"""A hundred a day, for a year."""
AT = datetime(2026, 7, 1, 12, tzinfo=UTC)
PATHS = {
    "overview": "/",
    "last page": "/?page=200",
    "search": "/?q=derived*7&tier=1",
    "table": "/table?name=derived_0.table_0_v1",
    "misspelt table": "/table?name=derivd_3.tabel_345_v1",
    "incident": f"/incidents/{CLOSED + 1}",
    "incidents": "/incidents",
    "oldest incidents": "/incidents?closed=99999",
    "incident search": "/incidents?q=table_7",
    "coverage": "/coverage",
    "alerts": "/alerts",
}


def name(number: int) -> str:
    return f"derived_{number // 100}.table_{number}_v1"


def table(number: int) -> Table:
    """In families of ten."""
    settings = {
        "name": name(number),
        "source": "prod",
        "partition": {"column": "day"},
        "checks": ["freshness", "row_count", "zero_rows"],
        "tier": number % 3 + 1,
        "owners": [f"team{number % 200}@example.com"],
        "upstream": [name(number - 1)] if number % 10 else [],
    }
    return Table.model_validate(settings)


def run(table: Table, status: Status) -> Run:
    labels = ("2026-06-30",) if status is Status.FAIL else ()
    results = (
        Result(table.source, table.name, c.name, c.type, status, 0, labels, "", {})
        for c in table.checks
    )
    return Run(table, AT, tuple(results), Cost())


def seconds(work: Callable[[], object], times: int = 1) -> float:
    """The median CPU time."""
    taken = []
    for _ in range(times):
        started = time.process_time()
        work()
        taken.append(time.process_time() - started)
    return median(taken)


def add_closed_incidents(store: Store) -> None:
    ledger = Ledger(store)
    for number in range(CLOSED):
        opened = AT - timedelta(days=366) + timedelta(days=365) * (number / CLOSED)
        incident = ledger.new_incident(name(number * 7 % TABLES), opened, of_source=False)
        fault = Fault("row_count", Status.FAIL, opened, "0 rows", (f"{opened:%Y-%m-%d}",))
        incident.severity, incident.findings = Status.FAIL, {fault.check: fault}
        incident.closed_at = incident.clear_since = opened + timedelta(hours=2)
        ledger.keep(incident)
    ledger.save()


def measure(folder: Path, tables: list[Table], failing: int, incidents: int) -> None:
    runs = [run(t, Status.FAIL if n < failing else Status.PASS) for n, t in enumerate(tables)]
    daemon = DaemonStatus(
        {t.name: t for t in tables}, {each.table.name: each for each in runs}, leader=True
    )
    with closing(Store(str(folder / f"{incidents}.db"))) as store:
        add_closed_incidents(store)
        alerts = Alerts(store, lambda *_: None)
        alerts.configure(AlertSettings(), daemon.tables)

        def observe() -> None:
            for start in range(0, TABLES, BATCH):
                alerts.observe(runs[start : start + BATCH], AT)

        tick = partial(alerts.tick, AT + timedelta(minutes=1))
        first, announcing = seconds(observe), seconds(tick)
        alerts.drain(600)
        assert alerts.status().open_incidents == {"fail": incidents}
        again, idle = seconds(observe, 3) / TABLES, seconds(tick, 1_000)
        print(f"{TABLES:,} tables, {failing:,} failing, in {incidents:,} incidents")
        print(f"  opening the incidents {first:.2f} s, announcing them {announcing:.2f} s")
        print(
            f"  a run that changes nothing {again * 1e6:.1f} µs, an idle tick {idle * 1e6:.1f} µs"
        )

        service = SimpleNamespace(
            status=lambda: daemon, store=store, clock=lambda: AT, auth=AuthSettings
        )
        client, figures = create_app(service).test_client(), []
        print(f"  the first view {seconds(partial(client.get, '/')) * 1e3:.0f} ms")
        assert f"{incidents:,} open incident" in client.get("/").text
        for label, path in PATHS.items():
            assert client.get(path).status_code == (404 if "misspelt" in label else 200)
            figures.append(f"{label} {seconds(partial(client.get, path), 9) * 1e3:.0f} ms")
        print(f"  {', '.join(figures)}")


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)  # as the daemon does
    tables = [table(number) for number in range(TABLES)]
    with TemporaryDirectory() as folder:
        measure(Path(folder), tables, failing=300, incidents=30)
        measure(Path(folder), tables, failing=TABLES, incidents=TABLES // 10)
        fed_by_one = [each.model_copy(update={"upstream": (name(0),)}) for each in tables[1:]]
        measure(Path(folder), [tables[0], *fed_by_one], failing=TABLES, incidents=1)


if __name__ == "__main__":
    main()
