import json
import os
from pathlib import Path

import pytest
import yaml

from tablewatch.monitor.config import loader
from tablewatch.monitor.model.errors import UserError
from tests.dbt_manifests import manifest, model
from tests.project import Project

LOGIN = {"host": "db.example.com", "user": "ana@acme", "password": "hunter2"}
SNOWFLAKE = {"account": "acme-prod", "user": "ana", "database": "SHOP", "warehouse": "XS"}
DATABRICKS = {"host": "dbc.example.com", "http_path": "/sql/1.0/warehouses/1", "catalog": "shop"}
PASSWORD = {"password": "${DBT_PASSWORD}"}
TARGETS = [
    ("duckdb", {"path": "data/shop.duckdb"}, {"path": "shop/data/shop.duckdb"}),
    ("duckdb", {"path": "{{ env_var('F', 'a.duckdb') }}"}, {"path": "shop/${F:-a.duckdb}"}),
    (
        "postgres",
        {**LOGIN, "port": "{{ env_var('P', 6432) | int }}", "dbname": "a b", "sslmode": "require"},
        {"url": "postgresql://ana%40acme@db.example.com:${P:-6432}/a%20b?sslmode=require"}
        | PASSWORD,
    ),
    (
        "mysql",
        {"server": "h", "username": "u", "password": "{{env_var('PW', 'hunter2')}}", "schema": "s"},
        {"url": "mysql://u@h:3306/s", "password": "${PW}"},
    ),
    (
        "clickhouse",
        {**LOGIN, "secure": True, "port": 9440, "schema": "shop"},
        {"url": "https://ana%40acme@db.example.com:8443/shop", **PASSWORD},
    ),
    (
        "bigquery",
        {"project": "acme", "location": "EU", "keyfile_json": {"private_key": "hunter2"}},
        {"project": "acme", "location": "EU"},
    ),
    ("trino", {**LOGIN, "database": "hive"}, {**LOGIN, "catalog": "hive", **PASSWORD}),
    (
        "snowflake",
        {**SNOWFLAKE, "password": "hunter2"},
        {**SNOWFLAKE, "token": "${SNOWFLAKE_TOKEN}"},
    ),
    (
        "snowflake",
        {**SNOWFLAKE, "private_key_path": "/k.p8", "private_key_passphrase": "hunter2"},
        {**SNOWFLAKE, "private_key_file": "/k.p8"}
        | {"private_key_passphrase": "${DBT_KEY_PASSPHRASE}"},
    ),
    ("databricks", {**DATABRICKS, "token": "hunter2"}, {**DATABRICKS, "token": "${DBT_TOKEN}"}),
]


def init(folder, output):
    (folder / "shop/target").mkdir(parents=True, exist_ok=True)
    (folder / "shop/dbt_project.yml").write_text("profile: shop")
    profiles = {"shop": {"target": "{{ env_var('WHICH', 'prod') }}", "outputs": {"prod": output}}}
    (folder / "shop/profiles.yml").write_text(yaml.safe_dump(profiles))
    (folder / "shop/target/manifest.json").write_text(json.dumps(manifest(model("orders"))))
    return Project(folder, None).invoke("init", str(folder / "shop"))


@pytest.mark.parametrize(("adapter", "output", "source"), TARGETS)
def test_a_target_becomes_a_source_with_no_secret_in_it(tmp_path, adapter, output, source):
    before = dict(os.environ)
    done = init(tmp_path, {"type": adapter, **output})
    assert done.exit_code == 0, done.output
    text = (tmp_path / "tablewatch.yaml").read_text()
    assert yaml.safe_load(text) == {
        "sources": {"warehouse": {"type": adapter, **source}},
        "dbt": [{"manifest": "shop/target/manifest.json", "source": "warehouse"}],
    }
    assert "hunter2" not in text + done.output
    assert ("\nSet " in done.output) == (adapter != "duckdb")
    assert os.environ == before
    assert "Nothing to add" in init(tmp_path, {"type": adapter, **output}).output


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ({"type": "oracle"}, 'is of type "oracle"'),
        ({"type": "duckdb"}, "is not a DuckDB file"),
        ({"type": "postgres", "host": "{{ var('h') }}"}, 'more Jinja in "host"'),
        ({"type": "postgres", "host": "{{ env_var('NO_SUCH') }}"}, "set the variable NO_SUCH"),
    ],
)
def test_a_target_that_cannot_be_read_writes_nothing(tmp_path, output, complaint):
    assert complaint in init(tmp_path, output).output
    assert not (tmp_path / "tablewatch.yaml").exists()


DUCKDB = {"type": "duckdb", "path": "{{ env_var('SHOP_DB', 'shop.duckdb') }}"}


@pytest.fixture
def inside(tmp_path, monkeypatch):
    """A dbt project with no configuration yet, as the working folder."""
    init(tmp_path, DUCKDB)
    (tmp_path / "tablewatch.yaml").unlink()
    (tmp_path / "shop/models").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    return Project(tmp_path / "shop", None)


def test_a_variable_with_a_relative_default_may_hold_an_absolute_path(inside, monkeypatch):
    inside.invoke("init", ".")
    monkeypatch.setenv("SHOP_DB", "/data/shop.duckdb")
    assert str(loader.load(inside.path).sources["warehouse"].path) == "/data/shop.duckdb"


def test_a_manifest_of_another_adapter_is_refused(inside):
    written = manifest(model("orders"))
    written["metadata"]["adapter_type"] = "postgres"
    (inside.folder / "target/manifest.json").write_text(json.dumps(written))
    assert 'for postgres, but the target "prod" is duckdb' in inside.invoke("init", ".").stderr
    assert not inside.path.exists()


def test_the_wrong_folder_gets_the_right_one_named(inside, monkeypatch):
    assert f"run: tablewatch init {inside.folder} " in inside.invoke("init", "models").stderr
    inside.invoke("init", ".")
    with pytest.raises(UserError, match=f"are dbt's: name the file, as in -c {inside.path}$"):
        loader.load(inside.folder)
    monkeypatch.chdir("models")
    with pytest.raises(UserError, match=f"did you mean -c {inside.path}"):
        loader.load(Path("tablewatch.yaml"))


def test_an_error_spells_out_a_folder_that_is_named_as_a_variable_is(inside, monkeypatch):
    inside.invoke("init", ".")
    monkeypatch.setenv("SHOP_DB", "shop")
    (lost := inside.folder / "target/manifest.json").unlink()
    assert f"no manifest at {lost}:" in inside.invoke("check").stderr
