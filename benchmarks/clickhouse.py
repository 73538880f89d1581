"""Times four checks on ClickHouse beside hand-written SQL, in CPU seconds of client and server.

It needs the servers that `make servers` installs.
"""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import timing
from tablewatch.monitor.commands.session import open_session
from tests.contract import DAILY, FOUR_CHECKS, NOW
from tests.integration.clickhouse import ClickHouseWarehouse
from tests.integration.servers import serve
from tests.project import Project

SHAPES = {"many": (100, 21_000), "big": (1, 6_000_000)}
BY_HAND = (
    "SELECT day, count(), max(ts), count() - uniqExact(id) FROM {}"
    " WHERE day >= '2026-06-24' AND day < '2026-07-01' GROUP BY day"
)


def cpu_seconds(work: Callable[[], object], server: int) -> float:
    """The least of three tries."""

    def used() -> float:
        return time.process_time() + timing.cpu_seconds(server)

    def once() -> float:
        start = used()
        work()
        return used() - start

    return min(once() for _ in range(3))


def compare(shape: str, warehouse: ClickHouseWarehouse, server: int, folder: Path) -> None:
    count, rows = SHAPES[shape]
    names = [f"t{number}" for number in range(count)]
    for name in names:
        warehouse.create(name)
        warehouse.run(
            f"INSERT INTO {name} SELECT toDate('2026-06-24') + number % 7 AS day,"
            f" toDateTime(day, 'UTC') + 43200, toString(number), 1 FROM numbers({rows})"
        )
    project = Project(folder, warehouse.source)
    project.configure({"name": "t*", "partition": DAILY, "checks": FOUR_CHECKS})
    assert project.check().exit_code == 0
    by_hand = cpu_seconds(lambda: warehouse.run(*map(BY_HAND.format, names)), server)
    with open_session(project.path, NOW) as session:
        tables = session.select([])
        first = cpu_seconds(lambda: session.runner.run(tables, NOW, rescan=True), server)
        idle = cpu_seconds(lambda: session.runner.run(tables, NOW), server)
    print(f"{shape}: by hand {by_hand:.2f} s, a full pass {first:.2f} s, unchanged {idle:.2f} s")


def main() -> None:
    with serve("clickhouse") as server:
        for shape in SHAPES:
            with TemporaryDirectory() as folder:
                compare(shape, ClickHouseWarehouse(server), server.pid, Path(folder))


if __name__ == "__main__":
    main()
