"""The source that each dbt adapter's connection comes to. No secret is copied."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tablewatch.monitor.dbt.profile import Target, only_variable, rendered
from tablewatch.monitor.model.errors import UserError

Settings = dict[str, Any]


class Connection:
    """A target's keys, as they are to be written in a configuration in `folder`."""

    def __init__(
        self, target: Target, project: Path, folder: Path, spell: Callable[[object], str]
    ) -> None:
        """`spell` says what becomes of each `env_var`."""
        self._spell = spell
        self._target, self._project, self._folder = target, project, folder
        self.secrets: dict[str, str] = {}
        """The variables that hold secrets, each with what it is to hold."""

    def source(self) -> Settings:
        adapter = rendered(self._target.keys.get("type"))
        if adapter not in _ADAPTERS:
            raise self.refusal(f'is of type "{adapter}", and not one of {", ".join(_ADAPTERS)}')
        return {key: value for key, value in _ADAPTERS[adapter](self).items() if value is not None}

    def refusal(self, fault: str) -> UserError:
        advice = 'write the source by hand, and a "dbt" entry that names it'
        return UserError(f'{self._target.path}: the target "{self._target.name}" {fault}: {advice}')

    def has(self, *spellings: str) -> bool:
        return self._key(spellings) is not None

    def text(self, *spellings: str) -> str | None:
        if (key := self._key(spellings)) is None:
            return None
        text = self._spell(self._target.keys[key])
        if "{{" in text or "{%" in text:
            raise self.refusal(f'has more Jinja in "{key}" than env_var()')
        return text

    def is_true(self, key: str, default: bool = False) -> bool:
        return rendered(self._target.keys.get(key, default)).lower() == "true"

    def path(self, key: str) -> str | None:
        """dbt runs in the project's folder."""
        text = self.text(key)
        if text is None or "${" in text:
            # The variable may hold an absolute path another day, which a prefix would spoil.
            project = self._from_folder(".")
            needs_prefix = text and project != "." and not self._is_absolute(key)
            return f"{project}/{text}" if needs_prefix else text
        return text if text.startswith(("/", "~")) else self._from_folder(text)

    def secret(self, variable: str, *spellings: str) -> str | None:
        """Its own variable, less any default, or else `variable`."""
        if (key := self._key(spellings)) is None:
            return None
        variable = only_variable(self._target.keys[key]) or variable
        return self.asked_for(variable, f'"{key}" in {self._target.path}')

    def asked_for(self, variable: str, content: str) -> str:
        self.secrets[variable] = content
        return f"${{{variable}}}"

    def url(self, scheme: str, port: int, database: str | None) -> str:
        user = self.text("user", "username")
        login = f"{_in_url(user)}@" if user else ""
        host = self.text("host", "server") or "localhost"
        if host.startswith("/"):  # a socket's folder
            host = _in_url(host)
        return f"{scheme}://{login}{host}:{self.text('port') or port}/{_in_url(database or '')}"

    def query(self, **options: str | None) -> str:
        given = "&".join(f"{key}={_in_url(value)}" for key, value in options.items() if value)
        return given and f"?{given}"

    def _key(self, spellings: tuple[str, ...]) -> str | None:
        return next((k for k in spellings if self._target.keys.get(k) not in (None, "")), None)

    def _is_absolute(self, key: str) -> bool:
        return rendered(self._target.keys[key]).startswith(("/", "~"))

    def _from_folder(self, path: str) -> str:
        return os.path.relpath(self._project / path, self._folder)


def _in_url(text: str) -> str:
    return text if "${" in text else quote(text, safe="")


def _duckdb(c: Connection) -> Settings:
    if (c.text("path") or ":memory:").startswith((":memory:", "md:", "motherduck:", "ducklake:")):
        raise c.refusal("is not a DuckDB file")
    return {"type": "duckdb", "path": c.path("path")}


def _postgres(c: Connection) -> Settings:
    tls = {key: c.text(key) for key in ("sslmode", "sslrootcert", "sslcert", "sslkey")}
    role = c.text("role")
    url = c.url("postgresql", 5432, c.text("dbname", "database"))
    url += c.query(**tls, options=role and f"-crole={role}")
    return {"type": "postgres", "url": url, "password": _password(c)}


def _mysql(c: Connection) -> Settings:
    url = c.url("mysql", 3306, c.text("schema", "database"))
    return {"type": "mysql", "url": url, "password": _password(c)}


def _clickhouse(c: Connection) -> Settings:
    scheme, port = ("https", 8443) if c.is_true("secure") else ("http", 8123)
    url = c.url(scheme, port, c.text("schema"))
    if c.text("driver") == "native" or c.text("port") in ("9000", "9440"):  # we speak only HTTP
        url = url.replace(f":{c.text('port')}/", f":{port}/")
    return {"type": "clickhouse", "url": url, "password": _password(c)}


def _bigquery(c: Connection) -> Settings:
    if c.has("keyfile", "keyfile_json"):
        c.asked_for("GOOGLE_APPLICATION_CREDENTIALS", "the path of the service account's key")
    return {
        "type": "bigquery",
        "project": c.text("project", "database"),
        "location": c.text("location"),
        "billing_project": c.text("execution_project"),
    }


def _trino(c: Connection) -> Settings:
    files = {"file": c.path("client_certificate"), "key_file": c.path("client_private_key")}
    names = {"service": c.text("service_name") or "trino", "principal": c.text("principal")}
    is_kerberos = c.text("method") == "kerberos"
    return {
        "type": "trino",
        "host": c.text("host"),
        "port": c.text("port"),
        "user": c.text("user"),
        "catalog": c.text("database", "catalog"),
        "tls": c.text("http_scheme") == "https" or None,
        "password": None if is_kerberos else _password(c),
        "token": c.secret("DBT_TOKEN", "jwt_token"),
        "certificate": files if files["file"] else None,
        "kerberos": {key: name for key, name in names.items() if name} if is_kerberos else None,
    }


def _snowflake(c: Connection) -> Settings:
    settings: Settings = {"type": "snowflake"}
    settings |= {key: c.text(key) for key in ("account", "user", "database", "warehouse", "role")}
    if not c.has("private_key_path", "private_key"):
        token = c.asked_for("SNOWFLAKE_TOKEN", "a programmatic access token of that user")
        return settings | {"token": token}
    file = c.path("private_key_path") or c.asked_for("SNOWFLAKE_KEY_FILE", "the private key's path")
    passphrase = c.secret("DBT_KEY_PASSPHRASE", "private_key_passphrase")
    return settings | {"private_key_file": file, "private_key_passphrase": passphrase}


def _databricks(c: Connection) -> Settings:
    settings: Settings = {"type": "databricks", "catalog": c.text("catalog", "database")}
    settings |= {key: c.text(key) for key in ("host", "http_path")}
    if secret := c.secret("DBT_CLIENT_SECRET", "client_secret"):
        return settings | {"client_id": c.text("client_id"), "client_secret": secret}
    return settings | {"token": c.secret("DBT_TOKEN", "token")}


def _password(c: Connection) -> str | None:
    return c.secret("DBT_PASSWORD", "password", "pass")


_ADAPTERS: dict[str, Callable[[Connection], Settings]] = {
    "bigquery": _bigquery,
    "clickhouse": _clickhouse,
    "databricks": _databricks,
    "duckdb": _duckdb,
    "mariadb": _mysql,
    "mysql": _mysql,
    "postgres": _postgres,
    "snowflake": _snowflake,
    "trino": _trino,
}
