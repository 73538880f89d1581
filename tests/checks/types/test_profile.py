"""`profile`, through the command line, on a table of orders in DuckDB."""

import sqlite3
from unittest.mock import patch

import duckdb
import pytest

from tablewatch.checks.disclosure import digest
from tablewatch.checks.profile.signals import signals
from tablewatch.checks.profile.summaries import NumberSummary, TextCells, TextSummary
from tablewatch.monitor.runner.batch import Batch
from tablewatch.monitor.store import records
from tests.project import AT, Project
from tests.shop import orders

LAST = "day = '2026-06-30'"
SOME = f"{LAST} AND hash(id) % 100 <"
DAILY = {"name": "orders", "partition": {"column": "day"}}


class Shop(Project):
    def __init__(self, folder, rows):
        super().__init__(folder, {"type": "duckdb", "path": "shop.duckdb"})
        self.run("CREATE TABLE orders AS FROM made", made=rows)
        self.watch()

    def run(self, sql, **tables):
        with duckdb.connect(self.folder / "shop.duckdb") as connection:
            for name, rows in tables.items():
                connection.register(name, rows)
            connection.execute(sql)

    def watch(self, table=DAILY, check=None, **keys):
        self.configure({**table, "checks": [{"type": "profile", **(check or {})}], **keys})

    def profile(self, **options):
        return self.check(**options)["profile"]

    def stored(self):
        (path,) = self.folder.glob(".tablewatch/*.db")
        with sqlite3.connect(path) as connection:
            return "\n".join(connection.iterdump())


@pytest.fixture(scope="module")
def month():
    return orders()


@pytest.fixture
def shop(tmp_path, month):
    return Shop(tmp_path, month)


def test_a_table_that_lists_no_checks_is_profiled_and_passes(shop):
    report = shop.configure(DAILY).check()
    assert report["profile"]["message"].startswith("nothing unusual in 8 columns")
    assert report["profile"]["status"] == report["schema"]["status"] == "pass"
    assert shop.check().cost["queries"] == 0


@pytest.mark.parametrize(
    ("fault", "column", "metric", "words"),
    [
        ("SET amount = amount * 100 WHERE {last}", "amount", "magnitude", "about 100 times its"),
        ("SET amount = amount / 100 WHERE {last}", "amount", "magnitude", "about 1/100 of its"),
        ("SET amount = 'nan' WHERE {some} 40", "amount", "null_share", "amount is NULL in"),
        ("SET amount = 0 WHERE {some} 40", "amount", "zero_share", "amount is 0 in"),
        ("SET amount = -amount WHERE {last}", "amount", "negative_share", "negative in 100%"),
        ("SET items = -1 WHERE {some} 40", "items", "minus_one_share", "items is -1 in"),
        ("SET items = 1 WHERE {last}", "items", "stuck", "items is stuck on one value"),
        ("SET country = NULL WHERE {some} 40", "country", "null_share", "it is usually 0%"),
        ("SET status = ' ' WHERE {some} 40", "status", "blank_share", "status is blank in"),
        ("SET status = upper(status) WHERE {last}", "status", "upper_case_share", "in 100% of"),
        ("SET status = 'paid' WHERE {last}", "status", "share", "status is paid in every row"),
        ("SET status = 'on_hold' WHERE {some} 10", "status", "share", "a new value, on_hold, in"),
        ("SET country = 'UK' WHERE {last} AND country = 'GB'", "country", "share", "value, UK,"),
        ("SET id = 'o' || right(id, 3) WHERE {last}", "id", "length", "id is 4 characters long"),
        ("SET is_gift = true WHERE {last}", "is_gift", "share", "is_gift is true in every row"),
    ],
)
def test_one_fault_is_one_finding(shop, fault, column, metric, words):
    shop.run(f"UPDATE orders {fault.format(last=LAST, some=SOME)}")
    result = shop.profile()
    assert (result["status"], result["partitions"]) == ("warn", ["2026-06-30"])
    assert [(f["column"], f["metric"]) for f in result["details"]["findings"]] == [(column, metric)]
    assert words in result["message"]


def test_a_vanished_category_is_named_and_explains_what_moved_with_it(shop):
    shop.run(
        "ALTER TABLE orders ADD tax_id TEXT; UPDATE orders SET tax_id = id WHERE country = 'BR'"
    )
    shop.run(f"DELETE FROM orders WHERE {LAST} AND country = 'BR'")
    result = shop.profile()
    assert result["message"].startswith("country BR has no rows in 2026-06-30; it is usually ")
    (finding,) = result["details"]["findings"]
    assert (finding["segment"], finding["value"]) == ("BR", 0)
    assert 0.04 < finding["low"] < 0.06 < finding["high"] < 0.08


def test_two_faults_are_two_findings_and_a_swap_is_one(shop):
    shop.run(
        f"UPDATE orders SET amount = amount * 100, status = country, country = status WHERE {LAST}"
    )
    columns = [{f["column"], *f.get("also", ())} for f in shop.profile()["details"]["findings"]]
    assert sorted(columns, key=len) == [{"amount"}, {"status", "country"}]


def test_nested_fields_are_profiled_and_can_be_chosen(shop):
    shop.run(f"""CREATE OR REPLACE TABLE orders AS SELECT day, items, [id] AS ids,
        {{'net': if({LAST}, amount * 60, amount), 'geo': {{'country': country}}}} AS cart
        FROM orders""")
    assert shop.profile()["message"].startswith("cart.net is about 60 times")
    shop.watch(check={"exclude": ["cart"]})
    assert shop.profile()["message"].startswith("nothing unusual in 2 columns")
    shop.watch(check={"columns": ["*.country"]})
    assert shop.profile()["message"].startswith("nothing unusual in 1 column ")
    shop.watch(check={"columns": ["itmes"]})
    assert shop.profile()["message"] == 'no column "itmes" (did you mean "items"?)'


def test_sensitivity_and_severity(shop):
    shop.run(f"UPDATE orders SET amount = amount * 2 WHERE {LAST}")
    shop.watch(check={"severity": "fail"})
    assert shop.profile()["status"] == "fail"
    shop.watch(check={"sensitivity": "low"})
    assert shop.profile()["status"] == "pass"


def test_it_is_skipped_while_it_learns(shop):
    shop.run("DELETE FROM orders WHERE day < '2026-06-25'")
    assert shop.profile()["status"] == "skipped"


def test_columns_that_follow_the_calendar_are_no_fault(shop):
    shop.run("""CREATE OR REPLACE TABLE orders AS SELECT * REPLACE (day + 1 AS day),
        day(day + 1) AS order_day, monthname(day + 1) AS month,
        strftime(day + 1, '%Y-%m') AS period, 'load_' || dayofyear(day) AS batch FROM orders""")
    assert shop.profile(at="2026-07-02T12:00Z")["status"] == "pass"


def test_a_lasting_change_is_the_new_level_after_four_days(tmp_path):
    shop = Shop(tmp_path, orders(days=45, rows=200))
    shop.run("UPDATE orders SET amount = amount * 100 WHERE day >= '2026-06-24'")
    assert shop.profile()["partitions"] == [f"2026-06-{day}" for day in (24, 25, 26, 27)]


def test_a_rewrite_is_held_to_what_was_seen_before(shop):
    assert shop.profile()["status"] == "pass"
    shop.run("UPDATE orders SET amount = amount * 100")
    assert len(shop.profile()["partitions"]) == 7


def test_accepting_a_finding_leaves_the_column_watched(shop):
    shop.run("UPDATE orders SET amount = amount * 100 WHERE day >= '2026-06-28'")
    assert shop.profile(at="2026-06-30T12:00Z")["partitions"] == ["2026-06-28", "2026-06-29"]
    accept = ("accept", "orders", "2026-06-29", "--reason", "cents from now on", "--column")
    assert 'did you mean "amount"' in shop.invoke(*accept, "amuont").output
    assert shop.invoke(*accept, "amount").exit_code == 0
    assert "column amount, as of 2026-06-29" in shop.invoke("accept", "--list").output
    assert shop.profile()["status"] == "pass"
    shop.run(f"UPDATE orders SET amount = amount * 100 WHERE {LAST}")
    assert shop.profile()["partitions"] == ["2026-06-30"]


def test_a_table_with_no_partitions_learns_from_its_observations(shop):
    shop.run("ALTER TABLE orders RENAME TO source")
    shop.watch({"name": "orders"})
    rebuild = "CREATE OR REPLACE TABLE orders AS FROM source WHERE day = '2026-06-{:02}'"
    statuses = []
    for day in range(1, 14):
        shop.run(rebuild.format(day))
        statuses.append(shop.profile(at=f"2026-06-{day:02}T12:00Z")["status"])
    assert statuses == ["skipped"] * 11 + ["pass"] * 2
    shop.run(rebuild.format(15) + " AND country <> 'DE'")
    assert shop.profile(at="2026-06-14T12:00Z")["message"].startswith("country DE has no rows; it")
    shop.run(rebuild.format(15))
    assert shop.profile(at="2026-06-14T13:00Z")["status"] == "pass"


@pytest.mark.parametrize(
    ("column", "value", "keys"),
    [
        ("region", "'Zembla' || country", {"hide_values": ["region"]}),
        ("region", "'Zembla' || country", {"hide_values": True}),
        ("last_name", "'Zembla' || country", {}),
        ("via", "'Zembla@' || country", {}),
        ("region", "'Zembla' || if(country = 'DE', 'DE', (hash(id) % 500)::TEXT)", {}),
    ],
)
def test_a_value_that_may_not_be_shown_is_not_stored_but_is_missed(shop, column, value, keys):
    shop.run(f"CREATE OR REPLACE TABLE orders AS SELECT day, {value} AS {column} FROM orders")
    shop.run(f"DELETE FROM orders WHERE {LAST} AND {column} LIKE '%DE'")
    shop.watch(**keys)
    result = shop.profile()
    assert [(f["column"], f["segment"]) for f in result["details"]["findings"]] == [(column, None)]
    assert "Zembla" not in str(result) + shop.stored()


def test_a_rare_value_is_not_stored(shop):
    shop.run(f"UPDATE orders SET status = 'Zembla' WHERE {SOME} 2")
    shop.profile()
    assert "returned" in shop.stored()
    assert "Zembla" not in shop.stored()


def test_hiding_a_column_erases_what_was_stored(shop):
    shop.profile()
    shop.watch(hide_values=["status"], check={"exclude": ["status"]})
    assert shop.profile()["status"] == "pass"
    assert "returned" not in shop.stored()
    assert "SPRING" in shop.stored()


def test_no_type_or_extreme_value_is_an_error(shop):
    shop.run("""CREATE TYPE mood AS ENUM ('up', 'down');
        CREATE OR REPLACE TABLE orders AS SELECT day, uuid() AS "a.b", 'up'::mood AS "it's *",
            (-9223372036854775807 - 1)::BIGINT AS least, (2::HUGEINT ** 100)::HUGEINT AS huge,
            255::UTINYINT AS unsigned, 1e308 * items AS endless, 5e-324 AS tiny,
            amount::DECIMAL(38, 30) AS exact, '{}'::JSON AS document, 'x'::BLOB AS bytes,
            MAP {1: 2} AS map, INTERVAL 1 DAY AS wait, NULL::TEXT AS nothing, NULL::INT AS none,
            chr(0) || repeat('é', 500) AS long, TIME '12:00' AS noon, '1'::BIT AS b FROM orders""")
    assert shop.profile()["message"].startswith("nothing unusual in 17 columns")


@pytest.mark.parametrize(
    ("keys", "step", "label"),
    [
        ({"partition": {"column": "ts", "every": "hour"}}, "12 HOUR", "2026-06-29T12"),
        ({"partition": {"column": "ts", "every": "week"}}, "7 DAY", "2026-06-22"),
        ({"partition": {"column": "ts"}, "kind": "live"}, "12 HOUR", "2026-06-29T11:30"),
    ],
)
def test_other_periods(shop, keys, step, label):
    last = "2026-06-22" if step == "7 DAY" else "2026-06-29 12:00"
    shop.run(f"""CREATE OR REPLACE TABLE orders AS SELECT if(day = '2026-06-30', NULL, status) AS s,
        TIMESTAMP '{last}' - (DATE '2026-06-30' - day) * INTERVAL {step} AS ts FROM orders""")
    shop.watch({"name": "orders", **keys, "partition": keys["partition"] | {"due_after": "0s"}})
    assert shop.profile(at="2026-06-29T13:00Z")["partitions"] == [label]


def test_a_table_too_wide_for_one_select(shop):
    columns = ", ".join(f"items + {n} AS n{n}" for n in range(210))
    texts = ", ".join(f"status AS s{n}" for n in range(10))
    shop.run(f"CREATE OR REPLACE TABLE orders AS SELECT day, {columns}, {texts} FROM orders")
    shop.run(f"UPDATE orders SET n209 = NULL WHERE {LAST} AND n0 > 3")
    assert shop.profile()["message"].startswith("n209 is NULL in ")


def test_backtest_replays_a_finding(shop):
    shop.run("UPDATE orders SET amount = amount * 100 WHERE day = '2026-06-20'")
    done = shop.invoke("backtest", "orders", "--check", "profile", "--at", "2026-07-01T12:00Z")
    assert "amount is about 100 times its usual size" in done.output


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("UPDATE orders SET store_id = 9 WHERE {last} AND store_id = 3", "a new value, 9, has"),
        ("DELETE FROM orders WHERE {last} AND store_id = 3", "store_id 3 has no rows"),
        ("UPDATE orders SET store_id = NULL WHERE {some} 40", "store_id is NULL in"),
    ],
)
def test_integers_that_are_codes_are_categories(shop, fault, words):
    shop.run("""CREATE OR REPLACE TABLE orders AS
        SELECT day, id, items AS store_id, 9990 + rowid AS order_id FROM orders""")
    assert shop.profile()["message"].startswith("nothing unusual in 3 columns")
    shop.run(fault.format(last=LAST, some=SOME))
    result = shop.profile()
    assert len(result["details"]["findings"]) == 1
    assert words in result["message"]


def test_no_digest_could_confirm_a_guess_at_a_person():
    def keys(rows):
        cells = TextCells(rows=sum(rows.values()), distinct=len(rows))
        return TextCells(*TextSummary("note").with_values(cells, rows, [])).keys

    assert keys({"paid": 50, "Zebulon Pike": 1}) == [digest("paid")]
    people = dict.fromkeys(["John Roe", "Mary Doe", "Ana Lima", "Zebulon Pike"], 8)
    assert keys(people) == [-1, -2, -3, -4]


def test_many_tables_share_one_listing_but_are_loaded_a_few_at_a_time(shop, monkeypatch):
    shop.run("".join(f"CREATE TABLE t{n} AS SELECT day, amount FROM orders;" for n in range(5)))
    shop.run(f"UPDATE t3 SET amount = NULL WHERE {LAST}")
    shop.configure(*({**DAILY, "name": f"t{n}", "checks": ["profile"]} for n in range(5)))
    monkeypatch.setattr("tablewatch.monitor.runner.runner.LARGE_AT_ONCE", 2)
    with (
        patch.object(records, "load", wraps=records.load) as load,
        patch.object(Batch, "describe", autospec=True, side_effect=Batch.describe) as describe,
    ):
        statuses = [result["status"] for result in shop.check().results]
    assert statuses == ["pass", "pass", "pass", "warn", "pass"]
    assert [len(call.args[1]) for call in load.call_args_list] == [2, 2, 1]
    assert describe.call_count == 1
    assert shop.check().cost["queries"] == 0


def summary_table(folder, revenue, countries=1, **keys):
    """A row for each country on each of 60 days. `n` counts the days back."""
    shop = Shop(folder, orders())
    shop.run(f"""
        CREATE OR REPLACE TABLE orders AS SELECT DATE '2026-06-30' - n::INT AS day,
        {revenue} AS revenue FROM range(60) days(n), range({countries})
    """)
    shop.watch(**keys)
    return shop


STEADY = "(41234 + 977 * (n % 5))"


@pytest.mark.parametrize("countries", [1, 6])
@pytest.mark.parametrize(("factor", "words"), [(100, "100 times"), (0.01, "1/100 of")])
def test_a_summary_shows_a_change_of_unit_but_not_its_size(tmp_path, countries, factor, words):
    shop = summary_table(tmp_path, f"{STEADY} * if(n = 0, {factor}, 1)", countries)
    result = shop.profile()
    assert result["message"] == f"revenue is about {words} its usual size in 2026-06-30"
    (finding,) = result["details"]["findings"]
    assert (finding["metric"], finding["value"], finding["low"]) == ("magnitude", factor, 1)
    assert "relative size" in shop.invoke("profile", "orders", "--at", AT).output
    assert "[1,0,0,0,0,null,null,9]".replace("[1", f"[{countries}") in shop.stored()


@pytest.mark.parametrize(
    "revenue",
    [
        f"{STEADY} * if(n = 0, 5, 1)",
        f"{STEADY} * if(n % 7 = 2, 0.01, 1)",
        "exp(hash(n) % 1000 / 150)",
        "if(n % 2 = 0, 1770, 1790)",
    ],
    ids=["a good day", "quiet Sundays", "wild", "either side of a rounding"],
)
def test_a_summary_that_only_swings_is_left_alone(tmp_path, revenue):
    assert summary_table(tmp_path, revenue).profile()["status"] == "pass"


def test_hiding_a_column_of_a_summary_erases_its_rough_sizes(tmp_path):
    shop = summary_table(tmp_path, STEADY)
    shop.profile()
    assert "null,null,9]" in shop.stored()
    shop.watch(hide_values=["revenue"])
    shop.profile()
    assert "null,null,9]" not in shop.stored()


def test_summaries_that_were_stored_without_a_rough_size_are_still_read():
    old, new = [20, 0, 0, 0, 0, 2.0, 0], [20, 0, 0, 0, 0, 3.0, 0, None]
    found = {each.metric: each for each in signals(NumberSummary("amount"), [old, new])}
    assert found["magnitude"].values.round(1).tolist() == [7.4, 20.1]


def test_so_is_an_empty_one():
    assert NumberSummary("amount").is_empty([0, 0, 0, 0, 0, None, None])
    assert not NumberSummary("amount").is_empty([1, 1, 0, 0, 0, None, None])


def test_a_hidden_columns_size_is_told_only_as_a_multiple_of_the_usual_one(shop):
    shop.run("UPDATE orders SET amount = amount * 100 WHERE day = '2026-06-30'")
    shop.watch(hide_values=["amount"])
    (finding,) = shop.profile()["details"]["findings"]
    assert finding["value"] == pytest.approx(100, rel=0.2)
    assert finding["low"] <= 1 <= finding["high"] < 2
