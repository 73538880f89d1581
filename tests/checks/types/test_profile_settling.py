"""`profile` on orders that are shipped and delivered in the days after they are placed."""

import pytest

from tests.checks.types.test_profile import Shop
from tests.shop import orders

LIFE = """if(age < to_ship, 'placed', if(age < to_ship + 2, 'shipped', 'delivered')) AS status,
    if(age >= to_ship, day + to_ship, NULL) AS shipped_at,
    if(age >= to_ship, channel, NULL) AS carrier,
    if(age >= to_ship + 2, to_ship + 2, NULL) AS days_taken,
    age >= to_ship AS is_shipped"""
WITHIN_A_DAY = "(hash(id) % 100 < 60)::INT"
WITHIN_FOUR = "(hash(id) % 5)::INT"
ON_WEEKDAYS = "(hash(id) % 2)::INT + [0, 0, 0, 0, 3, 2, 1][isodow(day)]"


class Depot(Shop):
    def __init__(self, folder, rows=400):
        super().__init__(folder, orders(days=45, rows=rows))
        self.run("ALTER TABLE orders RENAME TO source")

    def findings(self, day, columns=LIFE, to_ship=WITHIN_FOUR, then="SELECT 1", hour=12):
        """Of the table as it is once that day of June is over."""
        self.run(f"""CREATE OR REPLACE TABLE orders AS SELECT day, country, {columns} FROM (
            SELECT * EXCLUDE (status), DATE '2026-06-{day}' - day AS age, {to_ship} AS to_ship
            FROM source WHERE age >= 0); {then}""")
        found = self.profile(at=f"2026-06-{day + 1}T{hour}:00Z")["details"]["findings"]
        return [(int(f["partition"][-2:]), f["column"], f["metric"]) for f in found]


@pytest.mark.parametrize(
    ("rows", "to_ship"), [(400, WITHIN_A_DAY), (70, WITHIN_FOUR), (2_000, ON_WEEKDAYS)]
)
def test_a_healthy_table_is_quiet_from_its_first_pass_on(tmp_path, rows, to_ship):
    depot = Depot(tmp_path, rows)
    columns = LIFE.replace("days_taken", "completed_in")
    assert [f for day in range(18, 28) for f in depot.findings(day, columns, to_ship)] == []


def test_a_ramp_needs_no_telling_name(tmp_path):
    columns = "if(age >= to_ship, amount, NULL) AS x, if(age < to_ship, 'a', 'b') AS y"
    assert Depot(tmp_path).findings(20, columns) == []


@pytest.mark.parametrize(
    ("fault", "column", "metric"),
    [
        ("country = NULL", "country", "null_share"),
        ("status = NULL", "status", "null_share"),
        ("status = 'on_hold'", "status", "share"),
    ],
)
def test_a_fault_in_a_young_partition_is_still_found(tmp_path, fault, column, metric):
    spoil = f"UPDATE orders SET {fault} WHERE day = '2026-06-20' AND hash(rowid) % 100 < 40"
    assert Depot(tmp_path).findings(20, then=spoil) == [(20, column, metric)]


def test_a_column_that_was_always_filled_at_once_is_not_presumed_to_settle(tmp_path):
    depot, columns = Depot(tmp_path), "if(day < '2026-06-24', day, NULL) AS paid_at"
    found = [f for day in range(20, 25) for f in depot.findings(day, columns)]
    assert found == [(24, "paid_at", "null_share")]


def test_a_column_that_is_no_longer_filled_in_is_found_after_five_days(tmp_path):
    depot = Depot(tmp_path)
    columns = "if(age >= to_ship AND day < '2026-06-22', day, NULL) AS shipped_at"
    found = [depot.findings(day, columns) for day in range(21, 28)]
    assert found == [[]] * 6 + [[(22, "shipped_at", "null_share")]]


def test_the_five_days_end_on_time_though_nothing_else_has_changed(tmp_path):
    depot = Depot(tmp_path)
    columns = "if(age >= to_ship AND day < '2026-06-22', day, NULL) AS shipped_at"
    for day in range(21, 27):
        depot.findings(day, columns)
    assert depot.findings(27, columns, hour=10) == []
    statuses = [depot.profile(at=f"2026-06-28T{hour}:00Z")["status"] for hour in (11, 12)]
    assert statuses == ["pass", "warn"]
