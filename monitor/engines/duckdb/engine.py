"""The DuckDB engine.

Nothing in a DuckDB file says which table an UPDATE touched, so all its tables share one
fingerprint: that of the file and its write-ahead log.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tablewatch.checks import names
from tablewatch.checks.evidence import Facts
from tablewatch.checks.table import Table
from tablewatch.checks.wording import duration
from tablewatch.monitor.engines.duckdb.catalog import TABLES, VIEWS, Catalog, Entry
from tablewatch.monitor.engines.duckdb.marks import fingerprint, marks_of
from tablewatch.monitor.engines.duckdb.settings import DuckDBSource
from tablewatch.monitor.engines.embedded.engine import Connection, EmbeddedEngine, all_rows
from tablewatch.monitor.engines.engine import Costs, Layouts
from tablewatch.monitor.engines.layout import Layout, Piece
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.engines.spelling import SpellingHints
from tablewatch.monitor.engines.views import ShowsViews
from tablewatch.monitor.model.errors import Busy, Overlapped, SourceError, Unreachable, UserError
from tablewatch.monitor.sql import schemas
from tablewatch.monitor.sql.dialects.duckdb import identifier

if TYPE_CHECKING:
    from tablewatch.monitor.engines.duckdb.unlocked import FileVersion

T = TypeVar("T")

_ATTEMPTS = 3
_RETRY_SECONDS = 0.1
_CATALOG_BYTES_PER_TABLE = 20_000
_STORED_CATALOG = "catalog/1"


class DuckDBEngine(EmbeddedEngine[DuckDBSource], ShowsViews):
    """The engine for one DuckDB file, which it reads only while no writer has it."""

    def __init__(self, source: DuckDBSource, state: EngineState) -> None:
        super().__init__(source, state)
        self._catalog = Catalog("", [])
        self._version: FileVersion | None = None
        """What the connection reads."""
        self._overlaps = 0
        self._spelling = SpellingHints(self.names)

    def connect(self, config: dict[str, Any]) -> Connection:
        import duckdb

        from tablewatch.monitor.engines.duckdb.unlocked import FileVersion

        path = self.source.path
        deadline = time.monotonic() + self.source.lock_wait.total_seconds()
        while True:
            try:
                with _opening(path):
                    version = FileVersion(path)
                    connection = version.connect(_catalog_name(path), config)
                if connection:
                    self._version = version
                    return connection.execute("SET GLOBAL file_search_path = ?", [str(path.parent)])
            except duckdb.Error as error:
                _raise_interrupt(error)
                reason = str(error).replace(f"{FileVersion.protocol}://", "")
                raise Unreachable(f"cannot open {path}: {reason}") from None
            if self._cancelled or time.monotonic() >= deadline:
                waited = duration(self.source.lock_wait)
                raise Busy(f'a writer has held {path} for over {waited} ("lock_wait")')
            time.sleep(_RETRY_SECONDS)

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        if self._is_disturbed():
            self.disconnect()
        with super().connected() as connection:
            yield connection

    def undisturbed(self, work: Callable[[], T]) -> T:
        """Counts overlaps, since `work` may catch their errors or turn them into others."""
        for _ in range(_ATTEMPTS):
            before = self._overlaps
            try:
                result = work()
                if self._overlaps == before:
                    return result
            except (SourceError, UserError):
                if self._overlaps == before:
                    raise
        raise self._overlapped()

    def allow(self, threads: int, memory: int) -> None:
        with suppress(Overlapped):  # so that only the tables that are still to be read fail
            super().allow(threads, memory)

    def fetch(self, sql: str, read: Callable[[Connection, str], Any] = all_rows) -> Any:
        """Once DuckDB has been refused a block, nothing that it says is believed."""
        if not self._is_disturbed():
            try:
                result = super().fetch(sql, read)
            except SourceError:
                if not self._is_disturbed():
                    raise
            else:
                if not self._is_disturbed():
                    return result
        raise self._overlapped()

    def names(self, glob: str = "*") -> list[str]:
        self.undisturbed(self._refresh)
        return sorted(names.join(*path) for path in self._catalog.entries)

    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        self.undisturbed(self._refresh)
        # Opening the file is slow, so views share one opening. Tables need none.
        has_views = any((entry := self._entry(t.name)) and entry.size is None for t in tables)
        with self.connected() if has_views else nullcontext():
            return super().describe(tables, at, costs)

    @property
    def database(self) -> str:
        return _catalog_name(self.source.path)

    def view_definitions(self, views: Sequence[str]) -> dict[str, str]:
        self.undisturbed(self._refresh)
        paths = {view: entry.path for view in views if (entry := self._entry(view))}
        if not paths:
            return {}
        definitions = self.undisturbed(self._read_views)
        return {view: definitions[path] for view, path in paths.items() if path in definitions}

    def layout(self, table: Table, at: datetime) -> Layout:
        catalog = self._catalog
        entry = self._entry(table.name)
        if entry is None:
            hint = self._spelling.hint(table.name, at)
            raise SourceError(f'no table "{table.name}" in {self.source.path.name}{hint}')
        relation = identifier(*entry.path)
        if entry.size is not None:
            pieces = [Piece(fingerprint=catalog.fingerprint)]
            return Layout(relation, Facts(entry.schema), pieces, size=entry.size)
        # A view may read other files or the clock, and its stored columns may be out of date.
        with self.connected():
            columns = tuple(row[:2] for row in self.fetch(f"DESCRIBE {relation}"))
        return Layout(relation, Facts(schemas.schema_of(columns, "duckdb")), kind="view")

    def _explain(self, error: Exception) -> SourceError:
        _raise_interrupt(error)
        return super()._explain(error)

    def _lean_memory(self) -> int:
        """A large catalog, which DuckDB's limit leaves out, takes its share."""
        whole = super()._lean_memory()
        return max(whole - _CATALOG_BYTES_PER_TABLE * len(self._catalog.entries), whole // 3)

    def _entry(self, table: str) -> Entry | None:
        parts = names.split(table)
        *catalog, schema, name = parts if len(parts) > 1 else ("main", *parts)
        if [part.casefold() for part in catalog] not in ([], [self.source.path.stem.casefold()]):
            return None
        return self._catalog.find(schema, name)

    def _is_disturbed(self) -> bool:
        return self._version is not None and self._version.disturbed

    def _overlapped(self) -> Overlapped:
        self._overlaps += 1
        return Overlapped(f"a writer opened {self.source.path} while it was being read")

    def _refresh(self) -> None:
        """The catalog is also stored, so that a new process need not open an unchanged file."""
        with _opening(self.source.path):
            path = self.source.path.resolve()
            current = fingerprint(path, marks_of(path))
        if current == self._catalog.fingerprint:
            return
        self.disconnect()  # an open connection is to an older version
        stored = {} if self._catalog.fingerprint else self.state.get([_STORED_CATALOG])
        version, rows = stored.get(_STORED_CATALOG, ("", []))
        if version != current:
            with self.connected():
                assert self._version
                version, rows = self._version.fingerprint, self.fetch(TABLES)
            self.state.put({_STORED_CATALOG: [version, rows]})
        self._catalog = Catalog(version, rows)

    def _read_views(self) -> dict[tuple[str, str], str]:
        with self.connected():
            return {(schema, name): sql for schema, name, sql in self.fetch(VIEWS)}


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unreachable(f"cannot open {error.filename or path}: {error.strerror}") from None


def _raise_interrupt(error: Exception) -> None:
    """Ctrl-C while Python reads a block for DuckDB comes back as the text of a traceback."""
    message = str(error).strip()
    if message.startswith("Traceback") and message.endswith("\nKeyboardInterrupt:"):
        raise KeyboardInterrupt from None


def _catalog_name(path: Path) -> str:
    """What DuckDB called the database when its views were written."""
    name = path.name.lstrip(".").partition(".")[0]
    return f"{name}_db" if name.casefold() in ("main", "system", "temp") else name
