"""The store: SQLite by default, PostgreSQL by URL."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from tablewatch.monitor.model.errors import UserError, missing_extra
from tablewatch.monitor.store import schema

MIGRATIONS = Path(__file__).parent / "migrations"
_SETUP_LOCK = 0x7461626C
# A frozen replica must not keep its locks, and a dead server must not hang its clients.
_POSTGRES = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "options": "-c idle_in_transaction_session_timeout=10s -c statement_timeout=60s",
}
_compact = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class StoreError(UserError):
    """The store cannot be used. It is left as it is."""


class Store:
    """The SQLite or PostgreSQL database that holds all that outlasts a restart."""

    def __init__(self, state: str) -> None:
        """Opens the store at a path or URL, creating or migrating it as needed."""
        self.path = None if "://" in state else Path(state)
        self.failures = 0
        self._engine = _sqlite(self.path) if self.path else _postgres(state)
        self.name = str(self.path or self._engine.url.set("postgresql", query={}))
        try:
            self._prepare()
            if self.path:  # only now is the file known to be ours
                _make_private(self.path)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, fenced: bool = True) -> Iterator[sa.Connection]:
        """One transaction. `fenced` matters only to a `FencedStore`."""
        with self._explained(), self._engine.begin() as connection:
            if self.path:  # taking the lock later could fail at once, with no wait
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _prepare(self) -> None:
        with self.read() as connection:
            if self._version(connection) == schema.VERSION:
                return
            if self.path:  # lets `check` and the status page read while the daemon writes
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            if not self.path:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))
            found = self._version(connection)
            if found is None:  # the same tables as the migrations make, without importing Alembic
                schema.metadata.create_all(connection, checkfirst=False)
                schema.version.create(connection)
                connection.execute(schema.version.insert().values(version_num=schema.VERSION))
            elif found != schema.VERSION:
                migrate(connection)

    def _version(self, connection: sa.Connection) -> str | None:
        tables = sa.inspect(connection).get_table_names()
        if schema.VERSION_TABLE not in tables:
            if tables and self.path:
                raise StoreError(f'{self.name} is another program\'s database: change "state"')
            return None
        found = str(connection.scalar(sa.select(schema.version)))
        if found > schema.VERSION:
            raise StoreError(
                f"{self.name} was written by a newer tablewatch (format {found}, and this one"
                f' reads up to {schema.VERSION}): upgrade, or change "state"'
            )
        return found

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as error:
            self.failures += 1
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            if "malformed" in cause or "not a database" in cause:
                cause += "; restore it from a backup, or move it aside to start afresh"
            elif "readonly" in cause or "unable to open" in cause:
                cause += "; make the file and its folder writable"
            elif "disk" in cause:
                cause += "; check that its disk has room"
            raise StoreError(f"cannot use the store {self.name}: {cause}") from None


def upsert(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[Mapping[str, Any]],
    adding: bool = False,
) -> None:
    """Inserts rows. Where one exists, replaces its values or, if `adding`, adds to them."""
    if rows:
        insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
        values = {
            column.name: column + insert.excluded[column.name]
            if adding
            else insert.excluded[column.name]
            for column in table.columns
            if not column.primary_key
        }
        keys = list(table.primary_key)
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=values), rows)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _sqlite(path: Path) -> sa.Engine:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"cannot create the state folder {path.parent}: {error.strerror}"
        ) from None
    with suppress(OSError):  # it exists, or SQLite will say what is wrong
        path.touch(0o600, exist_ok=False)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 30, "isolation_level": None},
        json_serializer=_compact,
        max_overflow=-1,
    )
    sa.event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = NORMAL"))
    return engine


def _make_private(path: Path) -> None:
    """SQLite gives a new log the database's mode, but one may be there already."""
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):  # it is absent, or another user's
            file = Path(f"{path.resolve()}{suffix}")
            file.chmod(file.stat().st_mode & 0o700)


def _postgres(state: str) -> sa.Engine:
    try:
        url = sa.make_url(state).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise StoreError('"state" is not a valid postgresql:// URL') from None
    settings = {key: value for key, value in _POSTGRES.items() if key not in url.query}
    with missing_extra("postgres", StoreError):
        return sa.create_engine(
            url,
            connect_args=settings,
            json_serializer=_compact,
            pool_pre_ping=True,
            max_overflow=30,
        )
