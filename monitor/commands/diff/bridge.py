"""Lets one embedded engine read a table of another, so that it can compare the two."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tablewatch.checks.periods import Span
from tablewatch.monitor.commands.diff.sides import Side
from tablewatch.monitor.engines.embedded.engine import EmbeddedEngine
from tablewatch.monitor.engines.engine import Engine
from tablewatch.monitor.model.errors import UserError
from tablewatch.monitor.sql import terms

_DATABASE = '"tablewatch.bridge"'
_TABLE = f"{_DATABASE}.main.copied"


def require_embedded(*engines: Engine[Any]) -> None:
    for engine in engines:
        if not engine.in_process:
            raise UserError(
                f"a source of type {engine.source.type} cannot be compared with another:"
                " one source must reach both tables, unless both are DuckDB files or lakes"
            )


@contextmanager
def within_reach(host: Engine[Any], side: Side, reach: Span) -> Iterator[Side]:
    """The side as the connected `host` can read it.

    Each engine has its own credentials and its own guard against writers, so the rows go through
    a private temporary database, which keeps their types exactly.
    """
    if side.engine is host:
        yield side
        return
    assert isinstance(host, EmbeddedEngine)
    assert isinstance(side.engine, EmbeddedEngine)
    with TemporaryDirectory(prefix="tablewatch-") as folder:
        path = terms.text(host.source.dialect, str(Path(folder, "bridge.duckdb")))
        with side.engine.connected(), _attached(side.engine, path):
            side.engine.fetch(f"CREATE TABLE {_TABLE} AS SELECT * FROM {side.relation(reach)}")
        with _attached(host, path):
            yield side._replace(copy=_TABLE)


@contextmanager
def _attached(engine: EmbeddedEngine[Any], path: str) -> Iterator[None]:
    with engine.connected() as connection:
        engine.fetch(f"ATTACH {path} AS {_DATABASE}")
        try:
            yield
        finally:
            connection.execute(f"DETACH {_DATABASE}")
