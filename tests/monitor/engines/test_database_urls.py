"""The URLs of PostgreSQL and MySQL, in a configuration and as the source of `init`."""

import os

import pytest

from tablewatch.monitor.commands.init.database_url import database_settings
from tests.project import Project


@pytest.mark.parametrize(
    ("type_", "url", "says"),
    [
        ("postgres", "host=db password=hunter2", "write it as postgresql://"),
        ("postgres", "postgresql://me:hunter@2@db/shop", "percent-encode"),
        ("postgres", "postgresql://me:hunter/2@db/shop", "percent-encode"),
        ("mysql", "mysql://me:hunter#2@db/shop", "percent-encode"),
        ("mysql", "mysql://me:hunter2@db:x/shop", "port"),
        ("mysql", "mysql://me:hunter2@db/shop?sslmode=REQUIRED", 'did you mean "ssl-mode"'),
        ("mysql", "mysql://me:hunter2@db/shop?ssl-mode=verify", "VERIFY_IDENTITY"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(tmp_path, type_, url, says):
    done = Project(tmp_path, {"type": type_, "url": url}).configure("t").invoke("validate")
    assert done.exit_code == 2
    assert says in done.output
    assert "hunter" not in done.output


def test_init_does_not_repeat_the_password_of_a_string_that_is_no_url(tmp_path):
    done = Project(tmp_path, None).invoke("init", "dbname=shop password=hunter2")
    assert done.exit_code == 2
    assert "postgresql://" in done.output
    assert "hunter" not in done.output


@pytest.mark.parametrize(
    ("given", "written", "password"),
    [
        ("me@db:5432/shop", "me@db:5432/shop", None),
        ("db:5432/shop?user=me@home", "db:5432/shop?user=me@home", None),
        ("me:a%40b@db:5432/shop?sslmode=require", "me@db:5432/shop?sslmode=require", "a@b"),
        ("me:a@b/c#d@db/shop", "me@db/shop", "a@b/c#d"),
        ("me:1234@db/shop", "me@db/shop", "1234"),
        ("me@db/shop?password=a@b&sslmode=require", "me@db/shop?sslmode=require", "a@b"),
        ("me@db/shop?sslmode=require&password=a", "me@db/shop?sslmode=require", "a"),
    ],
)
def test_init_moves_a_password_to_a_variable(monkeypatch, given, written, password):
    monkeypatch.setattr(os, "environ", {})
    settings = database_settings("postgres", f"postgresql://{given}")
    assert settings["url"] == f"postgresql://{written}"
    assert settings.get("password") == (password and "${PGPASSWORD}")
    assert os.environ.get("PGPASSWORD") == password


@pytest.mark.parametrize("is_a_credential", [False, True])
def test_init_uses_a_password_that_is_already_set(tmp_path, monkeypatch, is_a_credential):
    (tmp_path / "PGPASSWORD").write_text("hunter2")
    environment = (
        {"CREDENTIALS_DIRECTORY": str(tmp_path)} if is_a_credential else {"PGPASSWORD": "hunter2"}
    )
    monkeypatch.setattr(os, "environ", environment)
    assert database_settings("postgres", "postgresql://me@db/shop")["password"] == "${PGPASSWORD}"
