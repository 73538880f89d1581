"""The job by hand, as fast as we know how, with no configuration and no store."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import duckdb

job = json.loads(sys.argv[1])
tables, days = job["tables"], job["days"]
database = duckdb.connect(job["database"], read_only=True, config={"threads": 1})
TOTALS = "count(*), max(submission_timestamp) >= '2026-06-30'"
SURPLUS = "count(*) - count(DISTINCT document_id)"


def small_tables(names):
    """(table, day, rows, is fresh, might repeat) for each day of a few tables."""
    selects = (
        f"SELECT '{name}', submission_date::TEXT, {TOTALS},"
        f" count(DISTINCT hash(document_id)) < count(*) FROM {name} GROUP BY submission_date"
        for name in names
    )
    return database.cursor().execute(" UNION ALL ".join(selects)).fetchall()


def large_partition(table_and_day):
    name, day = table_and_day
    cursor, rows = database.cursor(), f"FROM {name} WHERE submission_date = '{day}'"
    hashes = cursor.sql(f"SELECT hash(document_id) AS h {rows}").fetchnumpy()["h"]
    hashes.sort()
    totals = cursor.execute(f"SELECT {TOTALS} {rows}").fetchone()
    return [(name, day, *totals, (hashes[:-1] == hashes[1:]).any())]


with ThreadPoolExecutor(2) as pool:
    if len(tables) > 1:
        parts = pool.map(small_tables, (tables[n : n + 10] for n in range(0, len(tables), 10)))
    else:
        parts = pool.map(large_partition, product(tables, days))
    seen = {(name, day): numbers for part in parts for name, day, *numbers in part}

failures = []
for name in tables:
    counts, fresh, suspect = zip(
        *(seen.get((name, day), (0, None, False)) for day in days), strict=True
    )
    exact = (
        database.execute(
            f"SELECT {SURPLUS} FROM {name} WHERE submission_date = '{day}'"
        ).fetchone()[0]
        for day, might in zip(days, suspect, strict=True)
        if might
    )
    verdicts = {
        "short": counts[-1] < job["min_rows"],
        "stale": not any(fresh),
        "missing": 0 in counts,
        "duplicates": any(exact),
    }
    failures += (f"{name}.{check}" for check, failed in verdicts.items() if failed)
print(json.dumps(failures))
