"""Times a first pass on awkward tables, beside one plain GROUP BY written by hand.

Both run in a fresh process and are timed after their imports. Their answers must agree.
"""

import argparse
import json
import shutil
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks import workloads
from benchmarks.timing import AT, WORK, configure, print_table, timed

ID = "md5(n::TEXT)::UUID::TEXT"


@dataclass(frozen=True)
class Shape:
    rows: int = 10_000_000
    tables: int = 1
    every: str = "day"
    partitions: int = 30
    position: str = "n / {rows}"
    """Where row `n` lies in the time that the partitions cover, from 0 to 1."""
    columns: str = f"{ID} AS document_id"
    key: tuple[str, ...] = ("document_id",)
    files_each: int = 0
    """Of a partition. If any, the table is Parquet."""
    memory_limit: str = "2GiB"
    due_after: int | str = 0

    @property
    def column(self) -> str:
        """The partition column."""
        if self.every == "day":
            return "submission_date"
        return "submission_hour" if self.files_each else "submission_timestamp"


SHAPES = {
    "plain": Shape(),
    "plain, a tenth of the size": Shape(rows=1_000_000),
    "2,000 tiny tables": Shape(rows=300, tables=2_000),
    "2,000 tiny tables, learning arrival": Shape(rows=300, tables=2_000, due_after="auto"),
    "a year of hourly partitions": Shape(every="hour", partitions=8_760),
    "rows not in partition order": Shape(position="hash(n) % 1000000 / 1000000"),
    "one partition has 90% of the rows": Shape(position="least(n * 10 / {rows}, 0.999)"),
    "composite key": Shape(columns="n % 1000 AS a, (n // 1000)::TEXT AS b", key=("a", "b")),
    "integer key": Shape(columns="n * 7919 AS document_id"),
    "nested key": Shape(columns=f"{{'id': {ID}, 'n': n}} AS meta", key=("meta.id",)),
    "500 columns": Shape(
        rows=600_000,
        columns=f"{ID} AS document_id, " + ", ".join(f"n % 7 AS c{n}" for n in range(497)),
    ),
    "3,000 small Parquet files": Shape(rows=3_000_000, files_each=100),
    "20,000 hourly Parquet folders": Shape(
        rows=2_000_000, every="hour", partitions=20_000, files_each=1
    ),
    "half of all rows duplicated": Shape(columns="md5((n // 2)::TEXT)::UUID::TEXT AS document_id"),
    "keys larger than memory": Shape(
        partitions=1, columns="md5((n // 2)::TEXT)::UUID::TEXT AS document_id", memory_limit="200MB"
    ),
}


def generate(shape: Shape, folder: Path) -> None:
    import duckdb

    seconds = shape.partitions * (3_600 if shape.every == "hour" else 86_400)
    end = "TIMESTAMP '2026-07-01 12:00'" if shape.every == "hour" else "TIMESTAMP '2026-07-01'"
    offset = f"floor(({shape.position.format(rows=shape.rows)} - 1) * {seconds})"
    rows = f"""
        SELECT {end} + to_seconds({offset}) AS submission_timestamp,
            submission_timestamp::DATE AS submission_date, {shape.columns}
        FROM range({shape.rows}) r(n)"""
    with duckdb.connect(folder / "data.duckdb") as connection:
        connection.execute("BEGIN")
        for number in range(shape.tables):
            connection.execute(f"CREATE TABLE t{number} AS {rows}")
        connection.execute("COMMIT")
        if shape.files_each:
            (folder / "lake").mkdir()
            hour = "strftime(submission_timestamp, '%Y-%m-%d-%H') AS submission_hour"
            added = hour if shape.every == "hour" else f"rowid % {shape.files_each} AS shard"
            folders = "submission_hour" if shape.every == "hour" else "submission_date, shard"
            connection.execute(
                f"COPY (SELECT *, {added} FROM t0)"
                f" TO '{folder}/lake/t0' (FORMAT parquet, PARTITION_BY ({folders}))"
            )


def by_hand(shape: Shape, folder: Path) -> tuple[float, int]:
    import duckdb

    started, surplus = time.perf_counter(), 0
    period = shape.column
    if period == "submission_timestamp":
        period = f"date_trunc('hour', {period})"
    with duckdb.connect(folder / "data.duckdb", read_only=True) as connection:
        connection.execute(f"SET memory_limit = '{shape.memory_limit}'")
        for number in range(shape.tables):
            table = f"'{folder}/lake/t0/**/*.parquet'" if shape.files_each else f"t{number}"
            rows = connection.execute(
                f"SELECT {period}, max(submission_timestamp), count(*),"
                f" count(DISTINCT ({', '.join(shape.key)})) FROM {table} GROUP BY 1"
            ).fetchall()
            surplus += sum(row[2] - row[3] for row in rows)
    return time.perf_counter() - started, surplus


def by_tablewatch(shape: Shape, folder: Path) -> tuple[float, int]:
    import gc

    import duckdb  # noqa: F401
    import numpy  # noqa: F401
    import sqlglot.dialects.duckdb  # noqa: F401

    import tablewatch.monitor.engines.embedded.batches
    import tablewatch.monitor.runner.checking  # noqa: F401
    from tablewatch.monitor.cli.main import YOUNG_OBJECTS
    from tablewatch.monitor.commands.session import open_session

    gc.set_threshold(YOUNG_OBJECTS)
    shutil.rmtree(folder / ".tablewatch", ignore_errors=True)
    at = datetime.fromisoformat(AT)
    with open_session(folder / "tablewatch.yaml", at) as session:
        started = time.perf_counter()
        runs = session.runner.run(session.select([]), at)
        seconds = time.perf_counter() - started
    assert all(run.status != "error" and run.results[2].status == "pass" for run in runs), runs[0]
    return seconds, sum(run.results[3].value for run in runs)


def measure(label: str) -> list[str]:
    shape, folder = SHAPES[label], WORK / "shapes" / "-".join(label.split())
    if not (folder / "tablewatch.yaml").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        timed(sys.executable, "-m", __spec__.name, label, "--step", "generate", allowed=[0])
    source = {"type": "duckdb", "path": "data.duckdb", "memory_limit": shape.memory_limit}
    source |= {"type": "parquet", "path": "lake"} if shape.files_each else {}
    partition = {"column": shape.column, "every": shape.every, "lookback": shape.partitions}
    partition["due_after"] = shape.due_after
    if shape.column == "submission_hour":
        partition["format"] = "%Y-%m-%d-%H"
    defaults = {"partition": partition, "checks": workloads.checks(1, shape.key)}
    configure(folder, source, [{"name": f"t{n}"} for n in range(shape.tables)], defaults=defaults)
    cells, answers = [label], set()
    for step in ("by_hand", "by_tablewatch"):
        command = [sys.executable, "-m", __spec__.name, label, "--step", step]
        best = min((timed(*command, allowed=[0]) for _ in range(3)), key=lambda run: run.json[0])
        cells.append(f"{best.json[0]:.2f} s, {best.megabytes:,.0f} MB")
        answers.add(best.json[1])
    if len(answers) > 1:
        sys.exit(f"{label}: the answers differ: {answers}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="only the shapes with these words")
    parser.add_argument("--step", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        folder = WORK / "shapes" / "-".join(options.words.split())
        print(json.dumps(globals()[options.step](SHAPES[options.words], folder)))
    else:
        rows = [measure(label) for label in SHAPES if options.words in label]
        print_table([["Shape", "One `GROUP BY`", "tablewatch"], *rows])


if __name__ == "__main__":
    main()
