"""Tables of 30 daily partitions, some with planted faults, and what a monitor should find."""

import json
import random
import sys
from datetime import date, timedelta
from pathlib import Path

DAYS = [str(date(2026, 6, 1) + timedelta(days=n)) for n in range(30)]
SIZES = {"many": (200, 30_000), "big": (1, 30_000_000)}
"""Tables, and rows in each."""


def checks(min_rows: int, key=("document_id",)) -> list[dict]:
    return [
        {"type": "row_count", "min": min_rows},
        {"type": "freshness", "column": "submission_timestamp", "max_age": "36h"},
        {"type": "zero_rows"},
        {"type": "duplicates", "key": list(key)},
    ]


def rows(salt: str, day: str, count: int, repeated: int) -> str:
    """One day's pings, of which the first `repeated` come again at the end."""
    return f"""
        SELECT '{day}'::DATE AS submission_date,
            '{day}'::TIMESTAMP + to_microseconds(86400000000 // {count} * n)
                AS submission_timestamp,
            md5(concat_ws('/', '{salt}', '{day}', n % {count - repeated}))::UUID::TEXT
                AS document_id,
            md5(concat('{salt}', noise % {count // 3 + 1}))::UUID::TEXT AS client_id,
            (noise % 100)::INT AS sample_id,
            ['Android', 'Darwin', 'Linux', 'Windows'][(noise >> 8) % 4 + 1] AS os,
            (noise >> 10) % 1000000 / 1000 AS value
        FROM (SELECT range AS n, (hash(range, '{salt}{day}') >> 1)::BIGINT AS noise
            FROM range({count}))
    """


def plant(rng: random.Random, tables: int) -> dict[str, dict]:
    """For each table, its missing days and its surplus rows by day."""
    if tables == 1:
        hole, doubled = rng.sample(DAYS[:-2], 2)
        return {"events": {"missing": [hole], "surplus": {doubled: 300}}}
    faults = {f"t{number:03}": {"missing": [], "surplus": {}} for number in range(tables)}
    for number, name in enumerate(rng.sample(list(faults), tables // 10)):
        if number % 3 == 0:
            faults[name]["surplus"] = {rng.choice(DAYS): rng.randint(1, 5)}
        else:
            faults[name]["missing"] = DAYS[-2:] if number % 3 == 1 else [rng.choice(DAYS[:-2])]
    return faults


def expected(faults: dict[str, dict]) -> list[str]:
    """The failures, as "table.check". A table is short when its newest partition is."""
    found = []
    for name, fault in faults.items():
        stopped = DAYS[-1] in fault["missing"]
        found += [f"{name}.short", f"{name}.stale"] * stopped
        found += [f"{name}.missing"] * bool(fault["missing"])
        found += [f"{name}.duplicates"] * bool(fault["surplus"])
    return sorted(found)


def generate(folder: Path, workload: str, seed: int) -> None:
    import duckdb

    tables, size = SIZES[workload]
    faults, per_day = plant(random.Random(seed), tables), size // len(DAYS)
    database = folder / f"{workload}.duckdb"
    database.unlink(missing_ok=True)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        # The oldest peer reads only this format.
        connection.execute(f"ATTACH '{database}' AS d (STORAGE_VERSION 'v1.0.0'); USE d")
        for name, fault in faults.items():
            connection.execute(f"CREATE TABLE {name} AS {rows('', DAYS[0], 1, 0)} LIMIT 0")
            for day in sorted(set(DAYS).difference(fault["missing"])):
                query = rows(f"{seed}{name}", day, per_day, fault["surplus"].get(day, 0))
                connection.execute(f"INSERT INTO {name} {query}")
                if workload == "big":
                    partition = folder / f"lake/{name}/submission_date={day}"
                    partition.mkdir(parents=True, exist_ok=True)
                    connection.execute(
                        f"COPY (SELECT * EXCLUDE submission_date FROM {name}"
                        f" WHERE submission_date = '{day}') TO '{partition}/part-0.parquet'"
                    )
        connection.execute("CHECKPOINT d")
    truth = {"faults": faults, "min_rows": per_day // 2}
    (folder / f"{workload}.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    generate(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
