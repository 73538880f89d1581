"""What every engine does. A subclass states only how it differs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from tablewatch.checks.periods import Span
from tablewatch.checks.table import Table
from tablewatch.monitor.engines.billing import Billing
from tablewatch.monitor.engines.layout import Layout
from tablewatch.monitor.engines.scan import Scan, ScanResult
from tablewatch.monitor.engines.source import EngineState, Source
from tablewatch.monitor.model.errors import SourceError
from tablewatch.monitor.model.runs import Cost

if TYPE_CHECKING:
    from tablewatch.monitor.sql.table_sql import TableSql

S = TypeVar("S", bound=Source)
T = TypeVar("T")
Row = Sequence[Any]
Layouts = dict[str, Layout | SourceError]
Costs = dict[str, Cost]
Advance = Callable[[float], None]


class Engine(ABC, Generic[S]):
    """What reads one source. Methods raise only `SourceError`, and any thread may call them."""

    in_process: ClassVar[bool] = False
    """Whether it computes in this process's memory, so that large work must be cut up."""
    sees_flags: ClassVar[bool] = False
    """Whether its layouts say which partitions have their `ready_flag`."""

    def __init__(self, source: S, state: EngineState) -> None:
        self.source, self.state = source, state
        self.billing = Billing()

    @abstractmethod
    def names(self, glob: str = "*") -> list[str]:
        """The source's tables. Those that cannot match `glob` may be left out."""

    @abstractmethod
    def describe(
        self, tables: Sequence[Table], at: datetime, costs: Costs | None = None
    ) -> Layouts:
        """Each table's layout, or why it has none.

        Billed metadata is added to `costs`. Without `costs` it is free, and pieces may say less.
        """

    @abstractmethod
    def measure(self, scans: Sequence[Scan], advance: Advance) -> list[ScanResult]:
        """A result for each scan, usually from `read_scans`. `advance` hears of tables done."""

    @abstractmethod
    def execute(self, sql: str, cost: Cost, at: datetime) -> Sequence[Row]:
        """Runs a statement within the source's timeout, and adds its bill to `cost`."""

    @abstractmethod
    def cancel(self) -> None:
        """Stops the running statements for good: the engine is not used again."""

    def forecast(self, tables: Sequence[Table], at: datetime) -> Layouts:
        """Free layouts for estimates, which may assume that every partition is loaded."""
        return self.describe(tables, at)

    def poll(self, tables: Sequence[Table], at: datetime, costs: Costs) -> Layouts:
        """Layouts for a turn of the daemon, whose fingerprints may be a stated time behind."""
        return self.describe(tables, at, costs)

    def relation(self, layout: Layout, spans: Sequence[Span]) -> str:
        """A relation that has at least the table's rows in `spans`."""
        return layout.relation

    def widened(self, layout: Layout, spans: Sequence[Span]) -> Layout:
        """With types that hold every number in `spans`, where files may differ in theirs."""
        return layout

    def kept_open(self) -> AbstractContextManager[object]:
        """Surrounds a pass. What is opened within may stay open until its end."""
        return nullcontext()

    def connected(self) -> AbstractContextManager[object]:
        """Surrounds calls of `relation` and `execute`."""
        return self.kept_open()

    def undisturbed(self, work: Callable[[], T]) -> T:
        """Does some reading, and does it over if a writer came in the middle of it."""
        return work()

    def table_sql(self, table: Table, layout: Layout) -> "TableSql":
        from tablewatch.monitor.sql.table_sql import TableSql  # it imports sqlglot

        return TableSql.of(table, self.source.dialect, layout.facts.schema, layout.condition)


def without_values(message: str) -> str:
    """An engine's complaint about a row, less whatever it quotes of that row."""
    first_line = message.strip().partition("\n")[0]
    unquoted = re.sub(r"""["'`].*["'`]|["'`].*""", "(a value)", first_line)
    return re.sub(r"(?<![A-Za-z\d])-?\d[\d.:e+-]*", "(a number)", unquoted)
