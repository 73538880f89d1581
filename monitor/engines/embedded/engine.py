"""The engines that compute in this process, on DuckDB.

DuckDB and sqlglot are imported only where they are used: unchanged tables need neither.
"""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from weakref import WeakSet

from tablewatch.checks.table import Table
from tablewatch.monitor.engines.embedded.limits import Limits, spill_share
from tablewatch.monitor.engines.embedded.narrowings import Narrowings
from tablewatch.monitor.engines.embedded.settings import EmbeddedSource
from tablewatch.monitor.engines.engine import Advance, Costs, Engine, Layouts, Row, without_values
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.parallel import side_by_side, stop_when_unreachable
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.source import EngineState
from tablewatch.monitor.model.errors import BadQuery, SourceError
from tablewatch.monitor.model.runs import Cost
from tablewatch.monitor.sql.dialects.duckdb import quoted

if TYPE_CHECKING:
    import duckdb

S = TypeVar("S", bound=EmbeddedSource)
T = TypeVar("T")
R = TypeVar("R")
Connection: TypeAlias = "duckdb.DuckDBPyConnection"

_LEAN_MEMORY_PER_CORE = 128 * 2**20
_ENGINES: WeakSet[object] = WeakSet()
"""They all spill to one disk."""


def all_rows(cursor: Connection, sql: str) -> Sequence[Row]:
    return cursor.execute(sql).fetchall()


class EmbeddedEngine(Engine[S]):
    """An engine that runs its statements on a DuckDB connection of its own."""

    in_process = True

    def __init__(self, source: S, state: EngineState) -> None:
        super().__init__(source, state)
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._opened, self._depth = ExitStack(), 0
        self.limits = self._allowed = Limits(1, source.memory_limit)
        """The most that it may use. Known once it has connected."""
        self.narrowings = Narrowings()
        self._keepers: set[object] = set()
        self._running: set[Connection] = set()
        self._cancelled = False
        _ENGINES.add(self)

    @abstractmethod
    def connect(self, config: dict[str, Any]) -> Connection: ...

    @abstractmethod
    def layout(self, table: Table, at: datetime) -> Layout: ...

    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        attempt = stop_when_unreachable(partial(self.layout, at=at), 1)
        return {table.name: attempt(table) for table in tables}

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Opening a database takes longer than checking a few small tables in it."""
        keeper = object()
        self._keepers.add(keeper)
        try:
            yield
        finally:
            self._keepers.discard(keeper)
            if self._connection and not self._keepers:
                self.disconnect()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        """Holds the database open, for one thread and its workers at a time."""
        with self._lock, self.kept_open():
            connection = self._connection or self._open()
            self._depth += 1
            try:
                if self._depth == 1:
                    self.allow(*self.limits)
                yield connection
            finally:
                self._depth -= 1

    def disconnect(self) -> None:
        """Closes the database, unless this thread is using it."""
        with self._lock:
            if not self._depth:
                self._connection = None
                self._opened.close()
                self.narrowings = Narrowings()

    def _open(self) -> Connection:
        with ExitStack() as opened:
            spill = opened.enter_context(TemporaryDirectory(prefix="tablewatch-"))
            connection = opened.enter_context(self.connect({"autoinstall_known_extensions": False}))
            self.limits = Limits.of(connection, self.source.memory_limit)
            connection.execute(
                "SET GLOBAL TimeZone = 'UTC'; SET preserve_insertion_order = false;"
                " SET enable_external_file_cache = false; SET enable_progress_bar = false;"
                f" SET temp_directory = {quoted(spill)}"
            )
            self._connection, self._opened = connection, opened.pop_all()
        return connection

    def allow(self, threads: int, memory: int) -> None:
        self._allowed = Limits(threads, memory)
        settings = f"SET threads = {threads}; SET memory_limit = '{memory}B'"
        if (spill := spill_share(len(_ENGINES))) is not None:
            settings += f"; SET max_temp_directory_size = '{spill}B'"
        self.fetch(settings)

    def execute(self, sql: str, cost: Cost, at: datetime) -> Sequence[Row]:
        rows: list[Row] = self.fetch(sql)
        return rows

    def fetch(self, sql: str, read: Callable[[Connection, str], Any] = all_rows) -> Any:
        import duckdb

        assert self._connection, "called outside connected()"
        threads, memory = self._allowed
        with self._connection.cursor() as cursor:
            timer = threading.Timer(self.source.timeout.total_seconds(), cursor.interrupt)
            self._running.add(cursor)
            timer.start()
            try:
                if self._cancelled:
                    raise duckdb.InterruptException
                return read(cursor, sql)
            except duckdb.Error as error:
                starved = isinstance(error, duckdb.OutOfMemoryException)
                if not starved or memory >= self.limits.memory:
                    raise self._explain(error) from None
            finally:
                timer.cancel()
                self._running.discard(cursor)
        self.allow(threads, self.limits.memory)  # it was not as lean as it looked
        return self.fetch(sql, read)

    def cancel(self) -> None:
        self._cancelled = True
        for cursor in list(self._running):
            cursor.interrupt()

    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        from tablewatch.monitor.engines.embedded.batches import measure_in_batches

        with self.connected():
            return measure_in_batches(self, scans, advance)

    def spread(self, work: Callable[[T], R], items: list[T], lean: bool = False) -> list[R]:
        """Works on items side by side: statements on a core each beat one on every core.

        Work that streams should be `lean`, since DuckDB keeps what it read while memory lasts.
        """
        if not items:
            return []
        cores, limit = self.limits
        workers = min(len(items), cores)
        memory = min(limit, self._lean_memory()) if lean else limit
        self.allow(cores if workers < cores else 1, memory)
        return side_by_side(work, items, workers, self.cancel)

    def _lean_memory(self) -> int:
        return _LEAN_MEMORY_PER_CORE * self.limits.threads

    def _explain(self, error: Exception) -> SourceError:
        import duckdb

        message = str(error)
        if isinstance(error, duckdb.InterruptException):
            return SourceError(self.source.timeout_message)
        if isinstance(error, duckdb.OutOfMemoryException):
            return BadQuery('out of memory or of temporary space: raise "memory_limit"')
        about_rows = duckdb.DataError, duckdb.InvalidInputException, duckdb.NotImplementedException
        if isinstance(error, about_rows):
            if in_file := re.match(r"""[\w ]+: [\w ]*[Ff]ile (['"]).*?\1""", message):
                return BadQuery(in_file[0])  # the rest may be a value
            cause = ": ".join(without_values(message).split(": ")[:2])  # the rest may be a value
            return BadQuery(f'{cause}; check "format" and "where"')
        return BadQuery(" ".join(message.partition("\n\nLINE")[0].split()))
