from datetime import timedelta
from unittest.mock import Mock

import pytest

from tablewatch.monitor.config import loader
from tablewatch.monitor.config.loader import ConfigError
from tablewatch.monitor.daemon.reloader import Reloader
from tablewatch.monitor.dbt.manifest_reader import ManifestReader
from tests.dbt_manifests import generic, model

EPHEMERAL = {"materialized": "ephemeral"}


def test_lineage_and_exposures_run_through_models_that_are_not_watched(shop):
    shop.publish(
        model("raw", kind="source", identifier="raw_orders"),
        model("codes", kind="seed"),
        model("staged", "source.shop.raw", "seed.shop.codes", config=EPHEMERAL),
        model("scratch", "staged", meta={"tablewatch": False}),
        model("tmp_a", "scratch"),
        model("orders", "tmp_a", alias="fct_orders"),
        model("sales", "orders", kind="exposure", type="dashboard", label="Sales"),
    )
    tables = shop.watch(dbt=[{"manifest": "manifest.json", "exclude": "*.tmp_*"}]).tables()
    assert tables.keys() == {"raw_orders", "codes", "fct_orders"}
    assert tables["fct_orders"].upstream == ("main.raw_orders", "main.codes")
    assert {table.exposures for table in tables.values()} == {("Sales (dashboard)",)}


def test_owners_groups_tags_and_sensitive_columns_carry_over(shop):
    columns = {"a": {"meta": {"contains_pii": True}}, "b": {"config": {"tags": ["PII"]}}, "c": {}}
    shop.publish(
        model("orders", config={"group": "finance"}, tags=["daily"], columns=columns),
        model("customers", config={"group": "finance", "meta": {"owner": "ana, bo"}}, tags=["pii"]),
        groups={"g": {"name": "finance", "owner": {"name": "Finance", "email": "f@example.com"}}},
    )
    orders, customers = shop.watch({"name": "orders", "hide_values": ["d"]}).tables().values()
    assert (orders.owners, orders.tags) == (("f@example.com",), ("daily", "finance"))
    assert (orders.hide_values, customers.hide_values) == (("d", "a", "b"), True)
    assert customers.owners == ("ana", "bo")


@pytest.mark.parametrize(
    ("config", "partition"),
    [
        ({"partition_by": {"field": "at", "granularity": "hour"}}, ("at", "hour")),
        ({"partition_by": {"field": "n", "data_type": "int64"}}, None),
        ({"partition_by": ["country", "event_date"]}, ("event_date", "day")),
        ({"partition_by": "toYYYYMM(at)"}, None),
        ({"event_time": "at", "batch_size": "month"}, ("at", "month")),
    ],
)
def test_partitions(shop, config, partition):
    found = shop.publish(model("orders", config=config)).tables()["orders"].partition
    assert (found and (found.column, found.every)) == partition


def test_a_snapshots_key_is_unique_only_among_current_rows(shop):
    shop.run("CREATE TABLE past AS FROM (VALUES (1, now()), (1, NULL)) t(id, dbt_valid_to)")
    shop.publish(model("past", kind="snapshot", config={"unique_key": "id"}))
    assert shop.check()["duplicates"]["status"] == "pass"
    shop.run("INSERT INTO past VALUES (1, NULL)")
    assert shop.check()["duplicates"]["status"] == "fail"


def test_source_freshness_warns_and_then_fails(shop):
    shop.run("CREATE TABLE raw AS SELECT TIMESTAMP '2026-07-01 09:00' AS synced")
    limits = {"warn_after": {"count": 2, "period": "hour"}, "error_after": {"count": 1}}
    limits["error_after"]["period"] = "day"
    shop.publish(model("raw", kind="source", loaded_at_field="synced", freshness=limits))
    report = shop.check()
    assert (report["freshness"]["status"], report["freshness_warn"]["status"]) == ("pass", "warn")
    assert shop.check(at="2026-07-02T10:00Z")["freshness"]["status"] == "fail"


def test_our_entry_wins_over_meta_which_wins_over_defaults(shop):
    meta = {"tablewatch": {"tier": 2, "owners": "bo", "partition": {"lookback": 3}}}
    keys = {"meta": meta, "config": {"event_time": "day"}}
    shop.publish(*(model(n, **keys) for n in ("orders", "o2", "x")), generic("t", "unique", "id"))
    own = [
        {"name": "orders", "tier": 1, "more_checks": [{"type": "late_growth", "max_ratio": 1}]},
        {"name": "o*", "tier": 4},
    ]
    tables = shop.watch(*own, defaults={"tier": 3, "partition": None, "lag": "1h"}).tables()
    assert [tables[name].tier for name in ("orders", "o2", "x")] == [1, 4, 2]
    for table in (tables["orders"], tables["x"]):
        assert (table.owners, table.lag) == (("bo",), timedelta(hours=1))
        assert (table.partition.column, table.partition.lookback) == ("day", 3)
    assert {"t", "late_growth", "zero_rows"} <= {check.name for check in tables["orders"].checks}


@pytest.mark.parametrize("meta", [{"teir": 1}, {"source": "other"}, "yes", {"where": "1 +"}])
def test_bad_meta_is_listed_and_its_table_is_still_watched(shop, meta):
    assert "orders" in shop.publish(model("orders", meta={"tablewatch": meta})).tables()
    assert list(shop.left_out()) == ["meta.tablewatch of model.shop.orders"]


def test_what_dbt_does_not_say_is_inferred(shop):
    shop.run(
        "CREATE TABLE orders AS SELECT i AS id, TIMESTAMP '2026-06-30 23:00' - to_hours(i)"
        " AS created_at FROM range(1000) t(i)"
    )
    shop.publish(model("orders"), model("gone"), generic("t", "not_null", "id"))
    report = shop.watch(defaults={"partition": {"due_after": 0}}).check()
    assert report["main.orders", "row_count"]["value"] == 24
    assert report["t"]["status"] == "pass"
    assert report["main.gone", "row_count"]["status"] == "error"


def test_a_table_in_another_database_needs_a_source_there(shop):
    shop.publish(model("orders", "source.shop.raw"), model("raw", kind="source", database="lake"))
    assert '"lake": add a source' in shop.left_out()["source.shop.raw"]
    sources = {"main": shop.source, "lake": {"type": "duckdb", "path": "lake.duckdb"}}
    shop.watch(sources=sources, dbt=[{"manifest": "manifest.json", "source": "main"}])
    assert shop.tables()["orders"].upstream == ("lake:main.raw",)


def test_an_old_manifest_and_another_file_are_refused(shop):
    with pytest.raises(ConfigError, match=r"dbt\[0\]: no manifest at"):
        shop.tables()
    with pytest.raises(ConfigError, match=r"from dbt 1\.6\.0: write it with 1\.7 or later"):
        shop.publish(model("orders"), version=10).tables()
    (shop.folder / "manifest.json").write_text("[]")
    with pytest.raises(ConfigError, match="is not a dbt manifest"):
        shop.tables()


def test_the_daemon_follows_the_manifest_but_not_a_half_written_one(shop):
    reloader, path = Reloader(shop.publish(model("a")).path, None), shop.folder / "manifest.json"

    def follow():
        for _ in range(2):
            reloader.follow(Mock(), forced=False)
        return reloader.config

    first = reloader.config
    assert follow() is first
    path.write_text(path.read_text()[:-20])
    assert follow() is first
    assert "half-written" in reloader.errors[0]
    shop.publish(model("a"), model("b"))
    assert (len(follow().tables), reloader.errors) == (2, [])


def test_a_command_waits_a_moment_for_dbt_to_finish_the_manifest(shop):
    path, pauses = shop.publish(model("a")).folder / "manifest.json", []
    whole = path.read_text()
    path.write_text(whole[:-20])
    with pytest.raises(ConfigError, match="half-written"):
        loader.load(shop.path, manifests=ManifestReader(pauses.append))
    assert 5 <= sum(pauses) < 6
    reader = ManifestReader(lambda _: path.write_text(whole))
    assert len(loader.load(shop.path, manifests=reader).tables) == 1


@pytest.mark.parametrize(
    ("changed", "change", "is_kept"),
    [
        ("a", {"raw_code": "select 2"}, True),
        ("a", {"relation_name": "shop.main.renamed"}, False),
        ("e", {"raw_code": "select 2"}, False),
        ("t", {"raw_code": "select 2"}, False),
    ],
)
def test_the_daemon_keeps_an_unchanged_tests_sql_through_dbt_run(shop, changed, change, is_kept):
    nodes = {"a": model("a"), "e": model("e", "a", config=EPHEMERAL)}
    nodes["t"] = model("t", "e", kind="test", compiled_code="select * from main.a")
    reloader = Reloader(shop.publish(*nodes.values()).path, None)
    del nodes["t"]["compiled_code"]
    nodes[changed] |= change
    shop.publish(*nodes.values())
    for _ in range(2):
        reloader.follow(Mock(), forced=True)
    assert [c.name for c in reloader.config.tables[0].more_checks] == (["t"] if is_kept else [])


def test_a_model_may_read_as_a_source_a_table_that_is_built_from_it(shop):
    yesterday = model("old", kind="source", identifier="c")
    shop.publish(yesterday, model("a", "source.shop.old"), model("b", "a"), model("c", "b"))
    upstream = {name: table.upstream for name, table in shop.tables().items()}
    assert upstream == {"a": (), "b": ("main.a",), "c": ("main.b",)}


def test_a_tests_name_does_not_displace_a_default_check(shop):
    shop.publish(model("orders"), generic("freshness", "not_null", "id"))
    assert {"freshness", "not_null"} <= {check.type for check in shop.tables()["orders"].checks}


@pytest.mark.parametrize("limits", [None, {"error_after": {"count": 2, "period": "day"}}])
def test_a_loaded_at_field_may_be_a_date(shop, limits):
    shop.run("CREATE TABLE raw AS SELECT DATE '2026-07-01' AS synced")
    shop.publish(model("raw", kind="source", loaded_at_field="synced", freshness=limits))
    assert shop.check()["freshness"]["status"] == "pass"


def test_a_test_with_no_ref_goes_to_the_table_that_it_names(shop):
    shop.run("CREATE TABLE a AS SELECT 1 AS id")
    shop.publish(model("a"), model("t", kind="test", compiled_code='select * from shop."main".A'))
    assert shop.check()["t"]["status"] == "fail"


def test_check_says_that_a_test_was_left_out(shop):
    shop.run("CREATE TABLE a AS SELECT 1 AS id")
    shop.publish(model("a"), model("t", "a", kind="test"))
    assert "Left out 1 part of dbt's project" in shop.invoke("check").stderr


def test_a_pull_requests_custom_schema_is_checked_and_dbts_sql_reads_it(shop):
    for schema, id in {"prod": 1, "prod_marts": 1, "pr": 2, "pr_marts": 1}.items():
        shop.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.a AS SELECT {id} AS id")
    staged = model("staged", schema="prod", alias="a", relation_name="shop.prod.a")
    mart = model("mart", "staged", schema="prod_marts", alias="a")
    mart["relation_name"] = "shop.prod_marts.a"
    sql = 'select id from shop.prod_marts.a except select id from "shop"."prod"."a"'
    shop.publish(staged, mart, model("t", "staged", "mart", kind="test", compiled_code=sql))
    assert shop.check()["t"]["status"] == "pass"
    result = shop.check("--schema", "prod=pr")["t"]
    assert (result["table"], result["status"]) == ("pr_marts.a", "fail")


@pytest.mark.parametrize(("prod", "pr"), [("prod", "pr"), ("prod", "prod_ci"), ("dw_live", "dw")])
@pytest.mark.parametrize("is_built_for_pr", [True, False])
def test_a_pull_request_is_held_to_production_by_either_manifest(shop, prod, pr, is_built_for_pr):
    for schema, rows in {f"{prod}_marts": 100, f"{pr}_marts": 10}.items():
        shop.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.a AS FROM range({rows})")
    shop.publish(model("a", schema=f"{pr if is_built_for_pr else prod}_marts"))
    result = shop.check("--schema", f"{prod}={pr}")["lost_rows"]
    assert (result["table"], result["value"]) == (f"{pr}_marts.a", 90)


def test_a_model_that_is_new_in_a_pull_request_is_checked(shop):
    shop.run("CREATE SCHEMA prod; CREATE SCHEMA pr; CREATE TABLE pr.a AS SELECT NULL::INT AS id")
    shop.publish(model("a", schema="pr"), generic("t", "not_null", "id", on="a", also="a"))
    report = shop.check("--schema", "prod=pr")
    assert (report["t"]["status"], report["zero_rows"]["status"]) == ("fail", "pass")


def test_the_daemon_does_not_follow_a_manifest_to_another_target(shop):
    def watched_after(**schemas):
        shop.publish(*(model(name, schema=schema) for name, schema in schemas.items()))
        reloader.follow(Mock(), forced=True)
        return {table.name for table in reloader.config.tables}

    shop.publish(model("a", schema="prod"), model("b", schema="prod"))
    reloader = Reloader(shop.path, None)
    assert watched_after(a="dev", b="dev") == {"prod.a", "prod.b"}
    assert "another target, with shop.dev in place of shop.prod" in reloader.errors[0]
    assert watched_after(a="prod", b="marts") == {"prod.a", "marts.b"}
    assert not reloader.errors


def test_a_model_may_be_named_without_its_schema_unless_it_has_a_namesake(shop):
    shop.run("CREATE SCHEMA marts; CREATE TABLE marts.a AS SELECT 1 AS id")
    twins = [model(f"{schema}_b", schema=schema, alias="b") for schema in ("raw", "marts")]
    shop.publish(model("a", schema="marts"), *twins)
    assert {result["table"] for result in shop.check("a").results} == {"marts.a"}
    assert shop.invoke("silence", "a", "--for", "1h", "--reason", "backfill").exit_code == 0
    assert "marts.a" in shop.invoke("silence", "--list").stdout
    assert "name one of raw.b and marts.b" in shop.invoke("check", "b").stderr
